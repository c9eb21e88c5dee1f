"""What one run is asked to do, from the command's options or from `snakemake --config`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from seatrial import workloads
from seatrial.analysis import published
from seatrial.campaign import hosts, load, suites
from seatrial.campaign.config import Config
from seatrial.campaign.load import Campaign
from seatrial.campaign.plan import Task
from seatrial.campaign.source import Source, read_yaml
from seatrial.campaign.standing import standing, why_due
from seatrial.campaign.store import Store
from seatrial.model.base import InputError, suggest
from seatrial.model.system import System
from seatrial.pipeline.single import ONE_OFF
from seatrial.report.wording import some

_USUAL_PLACES = (Path("config.yaml"), Path("config/config.yaml"))


@dataclass(frozen=True)
class Step:
    """One attempt that a run is to make."""

    task: Task
    why: str


@dataclass(frozen=True)
class Request:
    campaign: Campaign
    results: Path
    only: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    again: bool = False
    measure: bool = True
    """False judges what is stored, on the campaign's last probes."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "only", suites.among(self.only, self.campaign.workloads))
        for kind, chosen, known in (
            ("workload", self.only, self.campaign.workloads),
            ("node", self.nodes, list(self.campaign.nodes)),
        ):
            for name in set(chosen) - set(known):
                raise InputError(f"{self.campaign.source.name} has no {kind} '{name}'. {suggest(name, known)}")
        if self.campaign.source.folder == load.PRESETS.absolute():
            self._keep_demands()

    def _keep_demands(self) -> None:
        """A preset must not pass a campaign that an edited copy of it has held to more."""
        config, latest = self.campaign.config, {}
        with suppress(InputError):  # a damaged version is published afresh
            latest = published.manifest(self.results / config.campaign / "latest")
        own, earlier = config.model_dump(mode="json", exclude_defaults=True), latest.get("config", {})
        # An upgrade may change a preset's workloads, which is no reason to refuse it after a pass.
        names = ("nodes", "limits", "reference", *(() if latest.get("verdict") == "pass" else ("workloads", "devices")))
        if lost := [name for name in names if name in earlier and earlier[name] != own.get(name)]:
            raise InputError(
                f"The campaign '{config.campaign}' in {self.results} has its own {some(lost)}, which the "
                "preset lacks. Name its config file, or write one with `seatrial init`."
            )

    def steps(self, tasks: Iterable[Task], systems: Mapping[str, System], store: Store) -> Iterator[Step]:
        now = datetime.now(UTC)
        for task in tasks if self.measure else ():
            job = task.job
            if (not self.only or job.workload in self.only) and (not self.nodes or set(job.nodes) <= set(self.nodes)):
                state = standing(task, store, systems, now)
                if count := task.repeats if self.again else state.due:
                    earlier = (each for each in store.similar(job) if each.conditions.get("condition") != ONE_OFF)
                    yield from [Step(task, why_due(state, earlier))] * count


def split_names(listed: object) -> tuple[str, ...]:
    """Names from 'a,b' or 'gpu[01-04]', or from a list of such."""
    parts = listed if isinstance(listed, list | tuple) else [listed or ""]
    try:
        return tuple(name for part in parts for name in hosts.expand(str(part)))
    except ValueError as error:
        raise InputError(str(error)) from None


def _by_name(name: str, usual: Path | None) -> Path | None:
    """The usual config if its campaign has this name, as an edited copy of a preset has; or else the preset."""
    try:
        settings = read_yaml(usual)[0] if usual else None
    except InputError as error:
        raise InputError(f"{error} Mend or move the file: it may be the config of '{name}'.") from None
    unnamed = Config.model_fields["campaign"].default
    if isinstance(settings, dict) and "workloads" in settings and settings.get("campaign", unnamed) == name:
        return usual
    return preset if (preset := load.PRESETS / f"{name}.yaml").exists() else None


def find_campaign(config: Path | None, only: tuple[str, ...], overrides: Mapping[str, object]) -> Campaign:
    """The named file, campaign or preset; else the config in the usual place; else the default one.

    With no config named, `only` may ask for workloads that the usual one lacks. They then make a campaign of their
    own, under a name of its own, so that it cannot pass for the other.
    """
    usual = next((path for path in _USUAL_PLACES if path.exists()), None)
    if config:
        is_name = len(config.parts) == 1 and not config.is_file()
        if (
            (found := _by_name(config.name, usual) if is_name else None)
            or config.stem != str(config)
            or config.exists()
        ):
            return load.load(found or config, overrides)
        name, presets = config.name, [path.stem for path in load.PRESETS.glob("*.yaml")]
        hint = f"For the workload, use `seatrial run --only {name}`." if name in workloads.names() else None
        raise InputError(f"There is no config file or preset '{name}'. {hint or suggest(name, presets)}")
    campaign = load.load(usual or load.PRESETS / "default.yaml", overrides)
    if all(suites.is_among(name, campaign.workloads) for name in only):
        return campaign
    return load.build(
        {"workloads": list(only), "campaign": "-".join(("only", *only))[:100], **overrides}, Source("--only")
    )
