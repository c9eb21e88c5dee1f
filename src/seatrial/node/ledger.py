"""Turns what a job's processes and sensors said into the live view and, at the end, the record."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from seatrial.model.job import Job
from seatrial.model.messages import Lane
from seatrial.model.outcome import Vital
from seatrial.model.record import HEADLINE, Metric, Participant, Record, Series, headline_of, per_watt, pooled_rate
from seatrial.node import health, host
from seatrial.node.account import INTERRUPTED, LONGEST_SILENCE, Account, Outcome
from seatrial.node.events import Event, Sample
from seatrial.node.sensors import UNITS
from seatrial.node.telemetry import Meter, Telemetry
from seatrial.workloads.allowance import shortage
from seatrial.workloads.contract import Workload


def _results(samples: Sequence[Sample], unit: str, rank: int | None) -> Iterator[Metric]:
    if not any(figure.is_headline for figure in samples[0].figures):
        yield Metric.of(HEADLINE, unit, True, rank, [sample.rate for sample in samples])
    for figure in samples[0].figures:
        values = [each.value for sample in samples for each in sample.figures if each.name == figure.name]
        yield Metric.of(figure.name, figure.unit, figure.higher_is_better, rank, values)


def _readings(meter: Meter, rate: Metric | None, rank: int | None) -> Iterator[Metric]:
    readings = (
        ("power", "W", meter.watts),
        ("peak_power", "W", meter.peak.get("power")),
        ("energy", "J", meter.watts and meter.joules),
        ("peak_temperature", "°C", meter.peak.get("temperature")),
    )
    yield from (Metric.of(name, unit, False, rank, [value]) for name, unit, value in readings if value)
    yield from per_watt(rate, meter.watts)


class Ledger:
    def __init__(self, job: Job, workload: Workload[Any], telemetry: Telemetry, absent: Mapping[int, str]) -> None:
        """`absent` gives the reason for each rank that does not take part."""
        self._job, self._workload, self._telemetry, self._absent = job, workload, telemetry, absent
        must_report = workload.health and workload.pace == "once"
        team = Account(must_report)  # MPI ranks succeed or fail as one
        ranks = (rank for rank in range(len(job.seats)) if rank not in absent)
        self.accounts = {rank: team if workload.mpi else Account(must_report) for rank in ranks}
        self.disturbed: dict[int, str] = {}
        """Why a rank's number cannot be trusted, although its work may be right."""
        self._memory_read = 0.0
        # Among MPI ranks a crash cannot be pinned on one device.
        self._is_alone = not workload.mpi or len({seat.device.identity for seat in job.seats}) == 1

    def hear(self, event: Event, now: float) -> None:
        self.accounts[event.rank].hear(event, now)

    def excuse(self, seconds: float) -> None:
        """Nobody was listening for so long, so nobody was silent."""
        for account in {id(each): each for each in self.accounts.values()}.values():
            account.last_heard += seconds

    def tick(self, now: float) -> None:
        silent = [each for each in self.accounts.values() if not each.is_over and now - each.last_heard > 1]
        if silent and now > self._memory_read + 1:
            self._memory_read, short = now, shortage()
            for account in silent:
                account.shortage = short or account.shortage
        for account in self.accounts.values():
            account.given_up |= (
                account.must_report
                and account.is_under_load
                and not account.is_over
                and now - account.last_heard > LONGEST_SILENCE
            )
        running = {rank: each for rank, each in self.accounts.items() if each.stage == "running" and not each.is_over}
        self._telemetry.tick(
            now, {self._job.seats[r].device.identity: now - each.stage_began for r, each in running.items()}
        )

    def _was_wrong(self, rank: int, outcome: Outcome) -> bool:
        """A command that only fails to say that it succeeded may just have a mistyped pattern."""
        return outcome.wrong and bool(self.accounts[rank].wrong or not self._job.command)

    def _broke(self, rank: int, outcome: Outcome) -> bool:
        """On a CPU outside a burn, a hang or crash is far more likely our fault than the device's."""
        return bool(outcome.broke and self._is_alone and (self._workload.health or self._job.seats[rank].device.gpu))

    def lanes(self, now: float) -> tuple[Lane, ...]:
        lanes: dict[tuple[str, str], Lane] = {}
        for rank, account in self.accounts.items():
            device, progress = self._job.seats[rank].device, account.progress
            if (shared := lanes.get((device.node, device.name))) and shared.wrong:
                continue
            outcome = account.outcome(rank, now, interrupted=True)
            lanes[device.node, device.name] = Lane(
                node=device.node,
                device=device.name,
                stage="crashed"
                if account.crash
                else "hung"
                if account.given_up
                else (progress and progress.note) or account.stage,
                rate=account.rate,
                errors=progress and progress.errors,
                wrong=account.check.detail if account.check and self._was_wrong(rank, outcome) else None,
                broke=outcome.reason if self._broke(rank, outcome) else None,
                seconds_left=account.seconds_left(now),
                sensors={name: value for name, value in self._telemetry.now(device.identity).items() if name in UNITS},
            )
        return tuple(lanes.values())

    def _participant(self, rank: int, outcome: Outcome, counters: Sequence[Vital]) -> Participant:
        seat, account = self._job.seats[rank], self.accounts[rank]
        meter = self._telemetry.meters.get(seat.device.identity, Meter())
        status, reason = outcome.status, outcome.reason
        fault = self._was_wrong(rank, outcome) or self._broke(rank, outcome)
        vitals = [*counters, *account.vitals]
        if self._workload.health:
            vitals += health.under_load(meter) if seat.device.gpu else ()
            if account.rates and rank not in self.disturbed:
                vitals.append(health.steadiness(account.rates, self._workload.unit))
        if faults := [vital for vital in vitals if vital.state == "fault"]:
            status = "failed"
            reason = "; ".join(filter(None, [reason, *(f"{vital.name}: {vital.evidence}" for vital in faults)]))
            fault |= any(vital.name in health.LASTING for vital in faults)
        if status != "failed" and rank in self.disturbed and reason != INTERRUPTED:
            status, reason = "error", "; ".join(filter(None, (reason, self.disturbed[rank])))
        return Participant.at(
            rank,
            seat,
            boot_id=host.boot_id(),
            status=status,
            reason=reason,
            check=account.check,
            fault=fault,
            health=vitals,
            throttled={why: round(seconds, 2) for why, seconds in meter.throttled.items()},
            facts=account.facts,
        )

    def _rates(self, participants: Sequence[Participant]) -> list[Metric]:
        owners = {None if self._workload.mpi else rank: account for rank, account in self.accounts.items()}
        metrics = [
            metric
            for rank, account in owners.items()
            if account.check and account.check.passed
            for metric in _results(account.samples, self._workload.unit, rank)
        ]
        return pooled_rate(participants, metrics) + metrics

    def _meters(self) -> dict[int | None, Meter]:
        """Each rank's meter, and the sum where that covers every device of the job."""
        meters, seats = self._telemetry.meters, self._job.seats
        found: dict[int | None, Meter] = {}
        if (len(seats) > 1 or self._workload.mpi) and all(seat.device.identity in meters for seat in seats):
            found[None] = self._telemetry.total
        return found | {
            r: meters[seats[r].device.identity] for r in self.accounts if seats[r].device.identity in meters
        }

    def _series(self) -> Iterator[Series]:
        for rank, meter in self._meters().items():
            yield from (trace.series(name, UNITS[name], rank) for name, trace in sorted(meter.traces.items()))
        for rank, account in self.accounts.items():
            if account.rates and not (self._workload.mpi and rank):
                yield account.trace.series(HEADLINE, self._workload.unit, None if self._workload.mpi else rank)

    def record(self, started: datetime, now: float, interrupted: bool, counters: Mapping[int, list[Vital]]) -> Record:
        participants = [
            Participant.at(rank, seat, status="skipped", reason=self._absent[rank])
            if rank in self._absent
            else self._participant(rank, self.accounts[rank].outcome(rank, now, interrupted), counters.get(rank, ()))
            for rank, seat in enumerate(self._job.seats)
        ]
        metrics = self._rates(participants)
        headline = headline_of(metrics)
        rates = {metric.participant: metric for metric in metrics if metric.name == headline}
        has_slice = any(seat.device.gpu and seat.device.gpu.mig for seat in self._job.seats)
        for rank, meter in self._meters().items():
            gpu = None if rank is None else self._job.seats[rank].device.gpu
            shares_sensor = has_slice if rank is None else gpu and gpu.mig  # a slice's sensors are its whole card's
            metrics += _readings(meter, None if shares_sensor else rates.get(rank), rank)
        return Record.of(self._job, started, participants, metrics, list(self._series()))
