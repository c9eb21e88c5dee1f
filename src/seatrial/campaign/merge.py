"""Joins the records of a job's nodes into one."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from seatrial import workloads
from seatrial.model.job import Job
from seatrial.model.record import Metric, Participant, Record, Series, headline_of, per_watt, pooled_rate
from seatrial.node.account import INTERRUPTED

_POINTS = 800


def _sum_over_time(parts: Sequence[Series]) -> Series:
    """Each node counts from the controller's word to start, so their clocks need not agree."""
    start, end = max(part.seconds[0] for part in parts), min(part.seconds[-1] for part in parts)
    count = min(max(int((end - start) * 10), 1), _POINTS)
    seconds = [round(start + max(end - start, 0) * step / count, 2) for step in range(count + 1)]
    values = (sum(part.values[max(bisect_right(part.seconds, at) - 1, 0)] for part in parts) for at in seconds)
    return Series(name="power", unit="W", participant=None, seconds=tuple(seconds), values=tuple(values))


def _summed_power(job: Job, metrics: list[Metric], telemetry: list[Series]) -> Iterator[Metric | Series]:
    """Over all nodes, each card counted once; and only where every device was metered."""
    ranks = set({seat.device.identity: rank for rank, seat in enumerate(job.seats)}.values())
    traces = [series for series in telemetry if series.name == "power" and series.participant in ranks]
    if len(traces) < len(ranks):
        return
    yield (total := _sum_over_time(traces))
    yield Metric.of("peak_power", "W", False, None, [max(total.values)])
    headline = headline_of(metrics)
    rate = next((metric for metric in metrics if metric.name == headline and metric.participant is None), None)
    for name, unit in (("power", "W"), ("energy", "J")):
        values = [metric.value for metric in metrics if metric.name == name and metric.participant in ranks]
        if len(values) == len(ranks):
            yield Metric.of(name, unit, False, None, [sum(values)])
            if name == "power" and not any(seat.device.gpu and seat.device.gpu.mig for seat in job.seats):
                yield from per_watt(rate, sum(values))


def _as_a_team(participants: list[Participant], first_out: str | None, uses_mpi: bool) -> list[Participant]:
    """Say why the others were stopped. And MPI ranks cannot pass a job that another node did not finish."""
    unfinished = next((each for each in participants if each.status in ("error", "skipped")), None)
    cause = first_out or (unfinished.node if unfinished else None)

    def settle(each: Participant) -> Participant:
        if each.reason == INTERRUPTED and first_out not in (None, each.node):
            return each.model_copy(update={"reason": f"stopped, because {cause} could not go on"})
        if uses_mpi and unfinished and each.status == "passed":
            return each.model_copy(update={"status": "error", "reason": f"{cause} did not finish"})
        return each

    return list(map(settle, participants))


def merge(job: Job, started: datetime, records: Mapping[str, Record], first_out: str | None) -> Record:
    """`first_out` is the node on whose account the others were stopped, if they were."""
    if len(records) == 1:
        return next(iter(records.values()))
    own = [records[seat.device.node].participants[rank] for rank, seat in enumerate(job.seats)]
    participants = _as_a_team(own, first_out, workloads.of(job).mpi)
    # Every node of an MPI job has the same results for the whole, so the first one's serve.
    lead = job.nodes[0]
    metrics = [m for node in job.nodes for m in records[node].metrics if m.participant is not None or node == lead]
    telemetry = [s for node in job.nodes for s in records[node].telemetry if s.participant is not None or node == lead]
    metrics = pooled_rate(participants, metrics) + metrics
    for total in list(_summed_power(job, metrics, telemetry)):
        metrics.append(total) if isinstance(total, Metric) else telemetry.append(total)
    return Record.of(job, started, participants, metrics, telemetry)
