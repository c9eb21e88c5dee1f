"""Turns a config into a campaign: checked, with its sweeps spelt out."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from seatrial import workloads
from seatrial.campaign import commands, hosts
from seatrial.campaign.config import Config, Handling, Node
from seatrial.campaign.limits import Bound, bound_of
from seatrial.campaign.nodes import expand_nodes
from seatrial.campaign.source import Place, Source, read_yaml
from seatrial.model.base import InputError, suggest
from seatrial.workloads import _command
from seatrial.workloads.contract import Options, Workload

MOST_JOBS = 100_000
PRESETS = Path(__file__).with_name("presets")


@dataclass(frozen=True)
class Point:
    """One combination of a workload's options, before any device has resolved it."""

    workload: Workload[Any]
    options: Options
    handling: Handling
    place: Place
    nodes: tuple[str, ...]
    across: bool
    """One job spans `nodes`. Otherwise each has its own."""
    command: commands.Entry | None = None

    @property
    def duration(self) -> float:
        """How long it is asked to last, if it is. A command's options are only text."""
        return 0 if self.command else getattr(self.options, "duration", 0)


@dataclass(frozen=True)
class Group:
    """The points of one workload that span the same nodes."""

    name: str
    workload: str
    nodes: tuple[str, ...]
    points: tuple[Point, ...]


@dataclass(frozen=True)
class Campaign:
    config: Config
    source: Source
    nodes: Mapping[str, Node]
    points: tuple[Point, ...]
    bounds: tuple[Bound, ...]

    @property
    def workloads(self) -> list[str]:
        return list(self.config.workloads)

    @property
    def installed(self) -> list[str]:
        """The workloads that are not commands."""
        return list(dict.fromkeys(point.workload.name for point in self.points if not point.command))

    @cached_property
    def subjects(self) -> list[str]:
        """What to ask a probe for."""
        own = (commands.subjects(point.command, dict(point.options)) for point in self.points if point.command)
        return [*self.installed, *sorted(set().union(*own))]

    @cached_property
    def _own_points(self) -> dict[str, list[Point]]:
        found: dict[str, list[Point]] = {node: [] for node in self.nodes}
        for point in self.points:
            for node in () if point.across else point.nodes:
                found[node].append(point)
        return found

    def points_on(self, node: str) -> list[Point]:
        """Those that the node runs by itself."""
        return self._own_points[node]

    @cached_property
    def groups(self) -> dict[str, Group]:
        """In the config's order, under names that no node can have."""
        points: dict[tuple[str, tuple[str, ...]], list[Point]] = {}
        for point in self.points:
            if point.across:
                points.setdefault((point.workload.name, point.nodes), []).append(point)
        groups = (Group(f"across+{n}", *key, tuple(own)) for n, (key, own) in enumerate(points.items(), 1))
        return {group.name: group for group in groups}

    def known_seconds(self, node: str) -> float:
        """What a node's own jobs take at least, from the config alone."""
        return sum(
            (point.handling.timeout or point.duration or self.config.sampling.budget)
            * (point.handling.repeats or self.config.repeats)
            for point in self.points_on(node)
        )


@dataclass(frozen=True)
class _Sweep:
    workload: Workload[Any]
    handling: Handling
    values: dict[str, list[Any]]
    place: Place
    nodes: tuple[str, ...]
    across: bool
    command: commands.Entry | None


def _nodes_of(handling: Handling, known: Collection[str], place: Place, source: Source) -> tuple[str, ...]:
    if handling.nodes is None:
        return tuple(known)
    try:
        names = hosts.expand(handling.nodes if isinstance(handling.nodes, str) else ",".join(handling.nodes))
    except ValueError as error:
        raise source.error((*place, "nodes"), str(error)) from None
    for name in set(names or [""]).difference(known):
        raise source.error((*place, "nodes"), f"the campaign has no node '{name}'. {suggest(name, known)}")
    return tuple(dict.fromkeys(names))


def _workload(name: str, entry: Any, source: Source) -> tuple[Workload[Any], commands.Entry | None, Any]:
    """With the command that it is, if any, and what is left of its entry."""
    if commands.is_entry(name, entry):
        command, rest = commands.read(name, entry, source)
        return _command.workload(name, commands.bare(command)), command, rest
    try:
        return workloads.load(name), None, entry
    except InputError as error:
        own = " A benchmark of your own needs a `command`." * (isinstance(entry, dict) and "metrics" in entry)
        raise source.error(("workloads", name), f"{error}{own}") from None


def _check_command(sweep: _Sweep, nodes: Mapping[str, Node], source: Source) -> None:
    if not sweep.command:
        return
    if sweep.across and sweep.workload.mpi:
        raise source.error((*sweep.place, "across"), "a command on all GPUs has those of one node. Leave this out.")
    for name in (each for each in sweep.nodes if sweep.command.image and nodes[each].runtime != "native"):
        message = f"one image cannot start another, and {name} runs in one. Give it `runtime: native`."
        raise source.error((*sweep.place, "image"), message)


def _sweeps(config: Config, nodes: Collection[str], source: Source) -> Iterator[_Sweep]:
    for name, written in config.workloads.items():
        workload, command, entry = _workload(name, written, source)
        listed = isinstance(entry, list) and bool(entry)
        for index, settings in enumerate(entry if listed else [entry or {}]):
            place: Place = ("workloads", name, index) if listed else ("workloads", name)
            if not isinstance(settings, dict):
                raise source.error(place, f"expected options of the form 'key: value', not {settings!r:.60}.")
            common = {key: value for key, value in settings.items() if key in Handling.model_fields}
            values = {k: v if isinstance(v, list) else [v] for k, v in settings.items() if k not in common}
            for key in (key for key, choices in values.items() if not choices):
                raise source.error((*place, key), "an empty list would measure nothing. Give a value.")
            handling = source.validate(Handling, common, place)
            own = _nodes_of(handling, nodes, place, source)
            across = len(own) > 1 and (workload.across if handling.across is None else handling.across)
            if across and not command and any(str(library).lower() == "site" for library in values.get("mpi", ())):
                advice = "Leave it out, or start `seatrial hpl --mpi site` with the site's srun or mpiexec."
                raise source.error((*place, "mpi"), f"a campaign spans nodes with the wheel's MPI only. {advice}")
            yield _Sweep(workload, handling, values, place, own, across, command)


def _points(sweep: _Sweep, source: Source) -> Iterator[Point]:
    for combination in product(*sweep.values.values()):
        given = dict(zip(sweep.values, combination, strict=True))
        options = source.validate(sweep.workload.options, given, sweep.place, also=tuple(Handling.model_fields))
        yield Point(sweep.workload, options, sweep.handling, sweep.place, sweep.nodes, sweep.across, sweep.command)


def _with_ready_image(config: Config, nodes: Mapping[str, Node], source: Source) -> Config:
    """A .sif file is named relative to the config."""
    runtimes = {node.runtime for node in nodes.values()} - {"native"}
    if not config.image.ready:
        return config
    if len(runtimes) != 1:
        raise source.error(
            ("image",), "a ready image needs one runtime: say `runtime: apptainer` or `runtime: docker`."
        )
    path = source.folder / Path(config.image.ready).expanduser()
    if runtimes == {"docker"}:
        return config
    if not path.is_file():
        raise source.error(("image",), f"there is no file {path}. Fetch the image with `apptainer pull`.")
    return config.model_copy(update={"image": config.image.model_copy(update={"ready": str(path)})})


def build(data: object, source: Source) -> Campaign:
    if not data:
        raise source.error((), "the config is empty. It needs at least `workloads: [nbody]`.")
    config = source.validate(Config, data)
    nodes = expand_nodes(config, source)
    config = _with_ready_image(config, nodes, source)
    sweeps = list(_sweeps(config, nodes, source))
    for sweep in sweeps:
        _check_command(sweep, nodes, source)
    jobs = sum(
        prod(map(len, each.values.values()))
        * (each.handling.repeats or config.repeats)
        * (each.across or len(each.nodes))
        for each in sweeps
    )
    if jobs > MOST_JOBS:
        raise source.error(("workloads",), f"this makes {jobs:,} jobs, and the limit is {MOST_JOBS:,}. Shorten a list.")
    points = tuple(point for sweep in sweeps for point in _points(sweep, source))
    by_name = {each.workload.name: (each.workload, each.command) for each in sweeps}
    bounds = tuple(bound_of(index, config, by_name, nodes.keys(), source) for index in range(len(config.limits)))
    return Campaign(config, source, nodes, points, bounds)


def load(path: Path, overrides: Mapping[str, object] | None = None) -> Campaign:
    """`overrides` replace the file's top-level settings."""
    data, source = read_yaml(path)
    return build(data | dict(overrides or {}) if isinstance(data, dict) else data, source)
