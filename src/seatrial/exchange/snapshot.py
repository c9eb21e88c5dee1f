"""What a version was judged from, kept in its folder, so that it can be rebuilt at any time and at any site."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AwareDatetime, ConfigDict, Field, model_validator

from seatrial.analysis.findings import Finding
from seatrial.analysis.judge import Judgement
from seatrial.campaign import store
from seatrial.campaign.config import Config, Expect, Name
from seatrial.campaign.limits import Bound
from seatrial.campaign.store import Store, Waiver
from seatrial.exchange import materials
from seatrial.model.base import Frozen, InputError, Scalar
from seatrial.model.record import Format, Record
from seatrial.model.system import Obstacle, System
from seatrial.node import software
from seatrial.workloads.contract import Workload

SNAPSHOT = "snapshot.json"
LARGEST_VALUE = 1e100
"""Of a result. Its square is still a number."""
PROBLEM = {"workload", "workload_version", "options"}
Key = Annotated[str, Field(pattern=r"^[0-9a-f]{24}$")]
Counter = Annotated[int, Field(ge=0, lt=2**31)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Traits(Frozen):
    """What tables and charts need to know of a workload, which may not be installed where they are made."""

    name: str
    summary: str
    version: Counter
    unit: str
    apart: tuple[str, ...] = ()
    mpi: bool = False
    health: bool = False

    @classmethod
    def of(cls, workload: Workload[Any]) -> Self:
        return cls(**{name: getattr(workload, name) for name in cls.model_fields})


class NodeEntry(Frozen):
    node: Name
    system: System | None
    devices: tuple[str, ...]
    """Those that the config chose."""
    gaps: tuple[Obstacle, ...] = ()
    labels: dict[str, str] = {}
    price: Annotated[float, Field(gt=0)] | None = None
    expect: Expect = Expect()


class SeatEntry(Frozen):
    node: Name
    device: str
    threads: Counter = 0
    """Kept here because a variable can lower it, and variables do not travel. 0 if it is not known."""


class JobEntry(Frozen):
    key: Key
    workload: str
    workload_version: Counter
    options: dict[str, Scalar]
    seats: tuple[SeatEntry, ...] = Field(min_length=1)
    repeats: int = Field(1, ge=1)
    max_age: float | None = Field(None, gt=0, lt=1e10)


class Snapshot(Frozen):
    """What a version was judged from."""

    model_config = ConfigDict(serialize_by_alias=True)

    format: Format = Field(2, alias="schema")
    config: dict[str, Any]
    """As written, but with each input file named as in `materials`."""
    judged_at: AwareDatetime
    workloads: tuple[Traits, ...]
    nodes: tuple[NodeEntry, ...] = Field(min_length=1)
    jobs: tuple[JobEntry, ...]
    attempts: tuple[tuple[Key, Counter], ...]
    """The key and number of each record that counts: the jobs' own, and those of faults that stay with a device."""
    limits: tuple[Bound, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    objections: tuple[Finding, ...] = ()
    """The findings that kept it from passing. No rebuilt verdict is better than these allow."""
    materials: dict[str, Sha256] = {}
    """Input files, locks, image recipes and node-side code."""
    code: dict[str, str] = {}
    """The digest of each workload's source in `materials`."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        Config.model_validate(self.config)
        devices = {(d.node, d.name) for each in self.nodes if each.system for d in each.system.devices(each.node)}
        nodes, workloads = {each.node for each in self.nodes}, {each.name for each in self.workloads}
        if len(nodes) < len(self.nodes) or len({job.key for job in self.jobs}) < len(self.jobs):
            raise ValueError("a node or job is listed twice")
        for job in self.jobs:
            if job.workload not in workloads or any((seat.node, seat.device) not in devices for seat in job.seats):
                raise ValueError(f"the job {job.key} names a workload or device that is not described")
            if any(each.limit.workload == job.workload and each.options.keys() - job.options for each in self.limits):
                raise ValueError(f"a limit names an option that the job {job.key} does not have")
        if any(each.node and each.node not in nodes for each in self.objections):
            raise ValueError("an objection names a node that is not described")
        return self

    @property
    def campaign(self) -> str:
        return Config.model_validate(self.config).campaign

    @property
    def site(self) -> str:
        return Config.model_validate(self.config).site


@dataclass(frozen=True)
class Contents:
    """A snapshot and its records: all that tables, verdicts and report are made from."""

    snapshot: Snapshot
    records: Sequence[Record]

    def __post_init__(self) -> None:
        if sorted((record.key, record.attempt) for record in self.records) != sorted(set(self.snapshot.attempts)):
            raise InputError("its records are not those that its snapshot lists")
        jobs = {job.key: job for job in self.snapshot.jobs}
        for record in self.records:
            if not _fits(record, jobs.get(record.key)):
                raise InputError(f"the record {record.key}/{record.attempt} does not fit its job")


def _fits(record: Record, job: JobEntry | None) -> bool:
    ranks = range(len(record.participants))
    seats = [(each.node, each.device) for each in record.participants]
    return (
        [each.rank for each in record.participants] == list(ranks)
        and [(each.system.node, each.system.name) for each in record.participants] == seats
        and all(each.participant is None or each.participant in ranks for each in record.metrics + record.telemetry)
        and all(abs(value) < LARGEST_VALUE for each in record.metrics for value in (each.value, *each.samples))
        and (job is None or all(getattr(job, name) == getattr(record, name) for name in PROBLEM))
        and (job is None or [(seat.node, seat.device) for seat in job.seats] == seats)
    )


def _faults(judgement: Judgement, records: Store) -> Iterator[Record]:
    identities = {device.identity for plan in judgement.plans for device in plan.devices}
    for record, each in records.failures():
        if each.fault and (each.system.identity in identities or each.node in judgement.campaign.nodes):
            yield record


def _nodes(judgement: Judgement) -> Iterator[NodeEntry]:
    for plan in judgement.plans:
        node, devices = judgement.campaign.nodes[plan.node], tuple(device.name for device in plan.devices)
        settings = {name: getattr(node, name) for name in ("labels", "price", "expect")}
        yield NodeEntry(node=plan.node, system=plan.system, devices=devices, gaps=plan.gaps, **settings)


def _jobs(judgement: Judgement) -> Iterator[JobEntry]:
    for task in (each.task for each in judgement.standings):
        yield JobEntry(
            key=task.key,
            workload=task.job.workload,
            workload_version=task.job.workload_version,
            options=task.job.options,
            seats=tuple(SeatEntry(node=s.device.node, device=s.device.name, threads=s.threads) for s in task.job.seats),
            repeats=task.repeats,
            max_age=task.max_age,
        )


def keep(judgement: Judgement, records: Store, draft: Path) -> None:
    """Write the snapshot into the draft of a version, and keep its materials in the results."""
    campaign, standings = judgement.campaign, judgement.standings
    counted = [record for each in standings for record in each.counted]
    attempts = {(record.key, record.attempt) for record in (*counted, *_faults(judgement, records))}
    config, files = materials.gather(campaign)
    limits = Config.model_validate(config).limits
    # The time matters only to a pass that has expired. Leaving it out otherwise keeps the same content the same.
    is_timeless = counted and not any(each.expired for each in standings)
    snapshot = Snapshot(
        config=config,
        judged_at=max(record.finished_at for record in counted) if is_timeless else datetime.now(UTC),
        workloads=tuple({point.workload.name: Traits.of(point.workload) for point in campaign.points}.values()),
        nodes=tuple(_nodes(judgement)),
        jobs=tuple(_jobs(judgement)),
        attempts=tuple(sorted(attempts)),
        limits=tuple(replace(bound, limit=limits[bound.index]) for bound in campaign.bounds),
        waivers=tuple(each for each in records.waivers if attempts.intersection(each.attempts)),
        objections=tuple(each for each in judgement.findings if each.verdict != "pass"),
        materials={name: materials.keep(records.results, content) for name, content in files.items()},
        code=software.code(campaign.installed),
    )
    write(snapshot, draft)


def write(snapshot: Snapshot, folder: Path) -> None:
    (folder / SNAPSHOT).write_text(snapshot.model_dump_json() + "\n", encoding="utf-8")


def read(version: Path) -> Snapshot:
    if not (version / SNAPSHOT).is_file():
        raise InputError(f"{version} has no {SNAPSHOT}. Publish the campaign again with `seatrial report`.")
    return store.read(Snapshot, version / SNAPSHOT)


def load(version: Path) -> Contents:
    snapshot, results = read(version), version.resolve().parents[1]
    records = [store.read(Record, store.record_file(results, *each)) for each in snapshot.attempts]
    try:
        return Contents(snapshot, records)
    except InputError as error:
        raise InputError(f"{version} cannot be used: {error}. Restore the store that it was published from.") from None
