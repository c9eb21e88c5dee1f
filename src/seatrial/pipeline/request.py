"""What one run is asked to do, from the command's options or from `snakemake --config`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from seatrial.campaign import hosts, load, suites
from seatrial.campaign.load import Campaign
from seatrial.campaign.plan import Task
from seatrial.campaign.source import Source
from seatrial.campaign.standing import standing, why_due
from seatrial.campaign.store import Store
from seatrial.model.base import InputError, suggest
from seatrial.model.system import System
from seatrial.pipeline.single import ONE_OFF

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


def find_campaign(config: Path | None, only: tuple[str, ...], overrides: Mapping[str, object]) -> Campaign:
    """The named file or preset; else the config in the usual place; else the default one.

    With no config named, `only` may ask for workloads that the usual one lacks. They then make a campaign of their
    own, under a name of its own, so that it cannot pass for the other.
    """
    if config:
        preset = load.PRESETS / f"{config.name}.yaml"
        return load.load(
            preset if len(config.parts) == 1 and not config.is_file() and preset.exists() else config, overrides
        )
    campaign = load.load(
        next((path for path in _USUAL_PLACES if path.exists()), load.PRESETS / "default.yaml"), overrides
    )
    if all(suites.is_among(name, campaign.workloads) for name in only):
        return campaign
    return load.build(
        {"workloads": list(only), "campaign": "-".join(("only", *only))[:100], **overrides}, Source("--only")
    )
