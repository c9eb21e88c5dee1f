"""The record of one attempt at one job. This is what the store keeps, for good."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, ConfigDict, Field, field_validator, model_validator

from seatrial.model import stats
from seatrial.model.base import Frozen, Scalar
from seatrial.model.job import Job, Seat
from seatrial.model.key import digest
from seatrial.model.outcome import Check, Vital
from seatrial.model.system import Device

Format = Annotated[Literal[1, 2], AfterValidator(lambda version: 2)]
"""Of records and snapshots. Version 2 only adds fields, which whatever has been read has from then on."""
HEADLINE = "rate"
THREADS = "numba threads"
"""A participant's fact."""
READINGS = ("power", "peak_power", "energy", "peak_temperature", "rate_per_watt")
"""The metrics that come from sensors."""
Status = Literal["passed", "skipped", "error", "failed"]
_SEVERITY: tuple[Status, ...] = ("passed", "skipped", "error", "failed")
_last_described: dict[tuple[str, str], Device] = {}


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=_SEVERITY.index)


class Metric(Frozen):
    name: str
    unit: str
    higher_is_better: bool
    participant: int | None
    """A rank, or None for the job as a whole."""
    value: float
    ci_low: float | None
    ci_high: float | None
    samples: tuple[float, ...]
    unsteady: bool

    @classmethod
    def of(
        cls, name: str, unit: str, higher_is_better: bool, participant: int | None, samples: Sequence[float]
    ) -> Self:
        value = stats.mean(samples)
        half = stats.half_width(samples) if len(samples) > 1 else None
        return cls(
            name=name,
            unit=unit,
            higher_is_better=higher_is_better,
            participant=participant,
            value=value,
            ci_low=None if half is None else value - half,
            ci_high=None if half is None else value + half,
            samples=tuple(samples),
            unsteady=stats.is_unsteady(samples),
        )


class Series(Frozen):
    """A reading over time, in seconds from the record's `started_at`."""

    name: str
    unit: str
    participant: int | None
    seconds: tuple[float, ...]
    values: tuple[float, ...]


class Participant(Frozen):
    rank: int
    node: str
    device: str
    system: Device
    cores: tuple[int, ...]
    boot_id: str | None = None
    status: Status
    reason: str | None = None
    check: Check | None = None
    fault: bool = False
    """A wrong answer, or a hang or crash under load. It stays with the device until it is waived."""
    health: tuple[Vital, ...] = ()
    throttled: dict[str, float] = {}
    """Seconds for which each reason held the clocks down."""
    facts: dict[str, str] = {}

    @field_validator("system")
    @classmethod
    def _one_copy(cls, device: Device) -> Device:
        """A store describes the same device over and over, which would be half of its size in memory."""
        known = _last_described.get((device.node, device.name))
        _last_described[device.node, device.name] = shared = known if known and known == device else device
        return shared

    @model_validator(mode="after")
    def _no_pass_without_proof(self) -> Self:
        if self.status == "passed" and (self.fault or not (self.check and self.check.passed)):
            raise ValueError("a participant cannot pass without a passed check")
        return self

    @property
    def lacked_openmp(self) -> bool:
        """Numba then takes tens of microseconds to start each loop, which understates a CPU."""
        return not self.system.gpu and self.facts.get(THREADS) == "workqueue"

    @classmethod
    def at(cls, rank: int, seat: Seat, **outcome: object) -> Self:
        device = seat.device
        place = {"rank": rank, "node": device.node, "device": device.name, "system": device, "cores": seat.cores}
        return cls.model_validate(place | outcome)


def headline_of(metrics: Sequence[Metric]) -> str:
    """The name of the main result. A command has its own, and a job that did not pass may have only readings."""
    return next((metric.name for metric in metrics if metric.name not in READINGS), HEADLINE)


def pooled_rate(participants: Sequence[Participant], metrics: Sequence[Metric]) -> list[Metric]:
    """The sum of several rates, if all passed on like devices: a MIG slice is never pooled with whole cards."""
    name = headline_of(metrics)
    rates = [each for each in metrics if each.name == name and each.participant is not None and each.higher_is_better]
    kinds = {(gpu := participant.system.gpu) and bool(gpu.mig) for participant in participants}
    if len(rates) < 2 or len(kinds) > 1 or any(participant.status != "passed" for participant in participants):
        return []
    return [Metric.of(name, rates[0].unit, True, None, [sum(rate.value for rate in rates)])]


def per_watt(rate: Metric | None, watts: float | None) -> list[Metric]:
    if not (rate and rate.higher_is_better and watts):
        return []
    return [Metric.of("rate_per_watt", f"{rate.unit}/W", True, rate.participant, [rate.value / watts])]


def reason_of(participants: Sequence[Participant]) -> str | None:
    """Why those who did worst did so, and who they are unless it is everyone."""
    status, spans_nodes = worst(each.status for each in participants), len({each.node for each in participants}) > 1
    affected: dict[str, list[str]] = {}
    for each in participants:
        if each.status == status and each.reason:
            affected.setdefault(each.reason, []).append(f"{each.node} {each.device}" if spans_nodes else each.device)
    told = (why if len(who) == len(participants) else f"{', '.join(who)}: {why}" for why, who in affected.items())
    return "; ".join(told) or None


class Provenance(Frozen):
    """Where a record that was not measured here came from."""

    tool: str
    """The program that measured it."""
    file: str | None = None
    sha256: str | None = None
    """Of the imported file."""
    signer: str | None = None
    """The fingerprint of the key that signed its bundle."""
    checked: bool = True
    """False where the tool reports a number and nothing about whether its work was right."""


class Record(Frozen):
    """One attempt at one job."""

    model_config = ConfigDict(serialize_by_alias=True)

    format: Format = Field(2, alias="schema")
    key: str
    attempt: int = 0
    """Counts from 1 within a key; the store assigns it."""
    site: str
    origin: Literal["measured", "bundle", "import"] = "measured"
    source: Provenance | None = None
    self_checked: bool = False
    """A user's own command, whose own word is the only proof."""
    workload: str
    workload_version: int
    options: dict[str, Scalar]
    status: Status
    reason: str | None
    started_at: AwareDatetime
    finished_at: AwareDatetime
    participants: tuple[Participant, ...] = Field(min_length=1)
    metrics: tuple[Metric, ...]
    telemetry: tuple[Series, ...]
    conditions: dict[str, str]

    @model_validator(mode="after")
    def _no_pass_without_work(self) -> Self:
        if self.status != worst(participant.status for participant in self.participants):
            raise ValueError("a record's status is the worst of its participants'")
        if self.status == "passed" and not (self.metrics and self.metrics[0].value > 0):
            raise ValueError("a record cannot pass without a result")
        if (self.origin == "measured") != (self.source is None):
            raise ValueError("a record has a source if, and only if, it was not measured here")
        return self

    @classmethod
    def of(
        cls,
        job: Job,
        started_at: datetime,
        participants: Sequence[Participant],
        metrics: Sequence[Metric] = (),
        telemetry: Sequence[Series] = (),
    ) -> Self:
        status = worst(participant.status for participant in participants)
        return cls(
            self_checked=bool(job.command),
            key=digest(job.conditions),
            site=job.site,
            workload=job.workload,
            workload_version=job.workload_version,
            options=job.options,
            status=status,
            reason=reason_of(participants),
            started_at=started_at,
            finished_at=datetime.now(UTC),
            participants=tuple(participants),
            metrics=tuple(metrics),
            telemetry=tuple(telemetry),
            conditions=job.conditions,
        )

    @classmethod
    def without_result(cls, job: Job, started_at: datetime, status: Status, reason: str) -> Self:
        everyone = [Participant.at(rank, seat, status=status, reason=reason) for rank, seat in enumerate(job.seats)]
        return cls.of(job, started_at, everyone)

    def metric(self, name: str, participant: int | None) -> Metric | None:
        """`rate` stands for the headline, whatever its name."""
        name = headline_of(self.metrics) if name == HEADLINE else name
        return next((m for m in self.metrics if m.name == name and m.participant == participant), None)
