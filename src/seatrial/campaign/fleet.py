"""A campaign's nodes while it runs: each is reached, equipped, probed, measured on and let go, from its own thread."""

import resource
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from seatrial.campaign import launch, routes, slurm
from seatrial.campaign.deploy import Outfitter, Survey
from seatrial.campaign.images import Builder, Recipe
from seatrial.campaign.load import Campaign
from seatrial.campaign.processes import Processes, Unreachable
from seatrial.campaign.runtimes import Runner
from seatrial.campaign.slurm_queue import Queue
from seatrial.model.job import Job
from seatrial.model.record import Record
from seatrial.model.system import Image, System

_SPARE_HOLD = 3600
_FILES_PER_NODE = 10
"""Pipes and logs. The usual limit of 1,024 would end at some hundred nodes."""


class Fleet:
    """Methods raise Unreachable when a node cannot be used."""

    def __init__(self, campaign: Campaign, processes: Processes, logs: Path, say: Callable[[str], None]) -> None:
        self._campaign, self._processes, self._logs, self._say = campaign, processes, logs, say
        self._surveyed: dict[str, tuple[Outfitter, Survey]] = {}
        self._runners: dict[str, Runner] = {}
        self._images: dict[Recipe, Image | Unreachable] = {}
        self._building: dict[Recipe, threading.Lock] = {}
        self._submitting = threading.Lock()
        self._queue: Queue | None = None
        self._listings: dict[str, slurm.Listing] = {}
        self._refused: dict[str, Unreachable] | None = None
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_FILES_PER_NODE * len(campaign.nodes), hard)), hard))

    def _log(self, *parts: str) -> Path:
        path = self._logs.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _submit(self) -> None:
        """Queue for every Slurm node at once."""
        nodes = {name: node for name, node in self._campaign.nodes.items() if node.via == "slurm"}
        self._refused, requests = {}, {}
        try:
            self._listings = known = slurm.listings()
        except Unreachable as error:
            self._refused = dict.fromkeys(nodes, error)
            return
        for name, node in nodes.items():
            try:
                requests[name] = slurm.request([node], known, _SPARE_HOLD + 1.5 * self._campaign.known_seconds(name))
            except Unreachable as error:
                self._refused[name] = error
        if requests:
            self._say(f"Queueing for {len(requests)} Slurm node(s)")
            self._queue = Queue(requests, self._processes, self._log("slurm.log"))

    def _route(self, name: str) -> routes.Route:
        node = self._campaign.nodes[name]
        if node.via != "slurm":
            return routes.ssh(str(node.host)) if node.via == "ssh" else routes.Route()
        with self._submitting:
            if self._refused is None:
                self._submit()
        if self._refused and name in self._refused:
            raise self._refused[name]
        assert self._queue
        return slurm.step(self._queue.wait(name, self._campaign.config.queue_timeout), node, [node], self._listings)

    def reach(self, name: str) -> None:
        node = self._campaign.nodes[name]
        if node.is_plain:
            self._runners[name] = Runner.here(node)
            return
        outfitter = Outfitter(
            node,
            self._route(name),
            self._processes,
            self._log(name, "setup.log"),
            lambda text: self._say(f"{name}: {text}"),
        )
        self._surveyed[name] = (outfitter, outfitter.survey())

    def _image(self, recipe: Recipe) -> Image:
        """Nodes that need the same image wait for one build, and share its failure."""
        with self._building.setdefault(recipe, threading.Lock()):
            if recipe not in self._images:
                log = self._log(f"image-{recipe.runtime}-{recipe.flavour}.log")
                try:
                    self._images[recipe] = Builder(self._processes, log, self._say).obtain(recipe)
                except Unreachable as error:
                    self._images[recipe] = Unreachable(f"there is no image: {error}")
        if isinstance(image := self._images[recipe], Unreachable):
            raise image
        return image

    def equip(self, name: str) -> None:
        if name in self._runners:
            return
        node, settings = self._campaign.nodes[name], self._campaign.config.image
        outfitter, survey = self._surveyed[name]
        flavour = settings.flavour or ("cpu" if node.devices == ["cpu"] else survey.flavour)
        image = (
            self._image(Recipe(node.runtime, flavour, settings)) if node.runtime in ("apptainer", "docker") else None
        )
        self._runners[name] = outfitter.equip(survey, flavour, image)

    def probe(self, name: str, workloads: Sequence[str]) -> System:
        return launch.probe(self._processes, self._runners[name], workloads)

    def measure(self, job: Job, log: Path, show: launch.Show) -> Record:
        return launch.measure(self._processes, self._runners, job, log, show)

    def release(self, name: str) -> None:
        if self._queue:
            self._queue.release(name)

    @contextmanager
    def hold(self, names: Sequence[str], seconds: float) -> Iterator[None]:
        """Have these nodes all at once. Those under Slurm, which were let go after their own work, queue as one job."""
        nodes = {name: self._campaign.nodes[name] for name in names if self._campaign.nodes[name].via == "slurm"}
        if not nodes:
            yield
            return
        self._say(f"Queueing for {len(nodes)} Slurm node(s) together")
        held, known = list(nodes.values()), slurm.listings()
        request = slurm.request(held, known, seconds)
        queue = Queue({"together": request}, self._processes, self._log(f"slurm-{names[0]}.log"))
        try:
            allocation = queue.wait("together", self._campaign.config.queue_timeout)
            for name, node in nodes.items():
                self._runners[name] = replace(self._runners[name], route=slurm.step(allocation, node, held, known))
            yield
        finally:
            queue.close()

    def close(self) -> None:
        if self._queue:
            with suppress(OSError):
                self._queue.close()
