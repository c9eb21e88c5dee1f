"""Stored records as flat rows, which the verdicts on speed, the tables, the terminal and the report all use."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar

from seatrial.analysis.findings import show_options
from seatrial.campaign.standing import Standing, across
from seatrial.model.job import Seat
from seatrial.model.record import Metric, Record, headline_of
from seatrial.workloads.contract import Workload

UNMEASURED = "not measured"
AT_ONCE = " at once"
_MOST_NAMES = 16

Workloads = Mapping[str, Workload[Any]]
"""A campaign's own. Those of other sites and other tools need not be installed."""
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class Problem(NamedTuple):
    """What two results must share before their values may be set against each other."""

    workload: str
    workload_version: int
    options: str
    kind: str

    def __str__(self) -> str:
        return f"{self.workload} {self.options}".strip()


@dataclass(frozen=True, eq=False, slots=True)
class Measurement:
    """One metric. `value` is empty unless the work behind it passed its check and still counts."""

    site: str
    node: str
    device: str
    model: str
    workload: str
    workload_version: int
    options: str
    participants: int
    """How many processes the job had."""
    metric: str | None
    unit: str | None
    higher_is_better: bool | None
    value: float | None
    ci_low: float | None
    ci_high: float | None
    samples: int | None
    unsteady: bool | None
    status: str
    reason: str | None
    measured_at: datetime | None
    reused: bool
    key: str
    attempt: int | None
    headline: bool
    """The job's main result, or the place where that is missing."""
    scope: Literal["device", "job", "sum"]
    """One device's own result, that of ranks which share one, or the sum over devices which each have their own."""
    kind: str
    """cpu, gpu or MIG slice; `gpu at once` for a card that also ran alone; `8 gpus` for several."""
    devices: int
    configuration: str
    """The settings that make a sound device of this model faster or slower."""
    origin: str
    checked: bool
    """False where an imported tool says nothing of whether its work was right."""
    self_checked: bool
    """A user's own command, whose own word is the only proof."""
    repeats: int | None
    repeat_values: Sequence[float]
    sample_values: Sequence[Sequence[float]]
    """A list for each repeat."""

    @property
    def problem(self) -> Problem:
        return Problem(self.workload, self.workload_version, self.options, self.kind)

    def columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in COLUMNS}

    def speed(self, baseline: float, value: float | None = None) -> float:
        """The row's value, or another of its kind, relative to `baseline`. Above 1 is better."""
        value = value or self.value
        assert value
        return value / baseline if self.higher_is_better else baseline / value


COLUMNS = [field.name for field in fields(Measurement)]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def option_words(options: str) -> list[str]:
    """['n=5', 'note=a b'] for 'n=5 note=a b'."""
    return re.split(r" (?=\w+=)", options) if options else []


def _joined(words: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(words))
    return "+".join(distinct if len(distinct) <= _MOST_NAMES else [distinct[0], f"{len(distinct) - 1} more"])


def _settings(seat: Seat, shared: bool) -> str:
    host, gpu = seat.device.host, seat.device.gpu
    if not gpu:
        return f"{seat.threads} threads" if seat.cores else ""
    clock = gpu.clock_setting_mhz
    settings = {
        f"{gpu.power_limit_w or 0:g} W": gpu.power_limit_w,
        f"clock set to {clock} MHz": clock and clock != gpu.max_clock_mhz,
        "no ECC": gpu.ecc is False,
        "vGPU": gpu.virtualisation == "vgpu",
        "unlicensed": gpu.licensed is False,
        f"{seat.threads} threads of {host.cpu or 'the host'}": shared and seat.cores,  # MPI ranks work there too
    }
    return ", ".join(words for words, holds in settings.items() if holds)


def _hardware(seats: Sequence[Seat], shared: bool) -> dict[str, Any]:
    devices = {(seat.device.node, seat.device.name): seat.device for seat in seats}.values()
    kinds = grouped(devices, lambda each: "MIG slice" if each.gpu and each.gpu.mig else "gpu" if each.gpu else "cpu")
    nodes = len({device.node for device in devices})
    kind = " and ".join(name if len(same) == 1 else f"{len(same)} {name}s" for name, same in sorted(kinds.items()))
    return {
        "node": _joined(device.node for device in devices),
        "device": _joined(device.name for device in devices),
        "model": _joined(device.model for device in devices),
        "kind": kind + f" on {nodes} nodes" * (nodes > 1),
        "devices": len(devices),
        "configuration": _joined(sorted({_settings(seat, shared) for seat in seats})),
    }


def _origin(record: Record | None) -> dict[str, Any]:
    source = record and record.source
    return {"origin": record.origin if record else "measured", "checked": source.checked if source else True}


def _outcome(standing: Standing, rank: int | None) -> dict[str, Any]:
    record = standing.newest
    if record is None:
        return {"status": UNMEASURED, "reason": None, "measured_at": None, "attempt": None} | _origin(None)
    outcome = record if rank is None else record.participants[rank]
    is_expired = outcome.status == "passed" and standing.expired
    status, reason = ("expired", standing.expired) if is_expired else (outcome.status, outcome.reason)
    attempt = {"measured_at": record.finished_at, "attempt": record.attempt}
    return {"status": status, "reason": reason, **attempt, **_origin(record)}


def _figures(repeats: Sequence[Metric], passed: bool) -> dict[str, Any]:
    metric, values = across(repeats), [each.value for each in repeats]
    proven = metric if passed else None
    return {
        "metric": metric and metric.name,
        "unit": metric and metric.unit,
        "higher_is_better": metric and metric.higher_is_better,
        "value": proven and proven.value,
        "ci_low": proven and proven.ci_low,
        "ci_high": proven and proven.ci_high,
        "samples": proven and len(proven.samples),
        "unsteady": proven and proven.unsteady,
        "repeats": proven and len(repeats),
        "repeat_values": values if proven else (),
        "sample_values": [each.samples for each in repeats] if proven else (),
    }


def _of_standing(
    site: str, standing: Standing, reused: bool, shared: bool, alone: Collection[object]
) -> Iterator[Measurement]:
    """A row for each metric, and one for whoever should have a result and has none."""
    job, metrics = standing.task.job, standing.newest.metrics if standing.newest else ()
    options, workload = show_options(job.options), job.workload
    headline = headline_of(metrics)
    rated = {each.participant for each in metrics if each.name == headline}
    is_one_device = len({(seat.device.node, seat.device.name) for seat in job.seats}) == 1
    every = (metric for record in standing.passes for metric in record.metrics) if standing.passes else metrics
    repeats = grouped(every, lambda metric: (metric.name, metric.participant))

    @cache
    def place(rank: int | None) -> dict[str, Any]:
        found = _hardware(job.seats if rank is None else [job.seats[rank]], shared) | _outcome(standing, rank)
        if len(job.seats) > 1 and not shared and (workload, options, found["node"], found["device"]) in alone:
            found["kind"] += AT_ONCE
        found |= {"site": site, "workload": workload, "workload_version": job.workload_version, "options": options}
        found |= {"self_checked": standing.newest.self_checked if standing.newest else bool(job.command)}
        scope = "device" if rank is not None else "job" if shared else "sum"
        return found | {"participants": len(job.seats), "reused": reused, "key": standing.task.key, "scope": scope}

    for metric in metrics:
        if not (shared and is_one_device and metric.participant is not None):  # it would repeat the whole's
            own = place(metric.participant)
            figures = _figures(repeats[metric.name, metric.participant], own["status"] == "passed")
            yield Measurement(**own, **figures, headline=metric.name == headline)
    for rank in [None] if shared else range(len(job.seats)):
        if rank not in rated and not (shared and rated):
            yield Measurement(**place(rank), **_figures((), False), headline=True)


def measurements(
    site: str, standings: Sequence[Standing], workloads: Workloads, reused: Collection[str]
) -> list[Measurement]:
    alone = {
        (job.workload, show_options(job.options), job.seats[0].device.node, job.seats[0].device.name)
        for each in standings
        if len((job := each.task.job).seats) == 1
    }
    return [
        row
        for each in standings
        for row in _of_standing(site, each, each.task.key in reused, workloads[each.task.job.workload].mpi, alone)
    ]


def headlines(rows: Iterable[Measurement]) -> list[Measurement]:
    return [row for row in rows if row.headline]


def by_benchmark(rows: Sequence[Measurement], workloads: Workloads) -> list[list[Measurement]]:
    """The rows that may stand side by side: those of one workload and unit, unless an option sets them apart."""
    groups: dict[tuple[object, ...], list[Measurement]] = {}
    units = {row.problem[:3]: row.unit for row in rows if row.unit}
    usual = {problem[0]: unit for problem, unit in units.items()}

    @cache
    def apart(workload: str, options: str) -> tuple[str, ...]:
        return tuple(word for word in option_words(options) if word.partition("=")[0] in workloads[workload].apart)

    for row in rows:
        unit = row.unit or units.get(row.problem[:3]) or usual.get(row.workload)
        groups.setdefault((row.workload, row.workload_version, unit, apart(row.workload, row.options)), []).append(row)
    return list(groups.values())


def _job(row: Measurement) -> tuple[object, ...]:
    return row.site, row.node, row.workload, row.workload_version, row.options, row.unit


def speed_ups(rows: Sequence[Measurement]) -> dict[Measurement, float]:
    """Each GPU rate over its node's CPU rate, where both passed on the very same problem."""
    rates = [(row, row.value) for row in rows if row.headline and row.value]
    cpus = {_job(row): value for row, value in rates if row.device == "cpu"}
    return {row: row.speed(cpus[_job(row)]) for row, _ in rates if "cpu" not in row.device and _job(row) in cpus}


def scaling(rows: Sequence[Measurement]) -> dict[Measurement, float]:
    """For cards that ran at once, and for their total: the rate as a share of what the same cards reach alone."""
    rates = [(row, row.value) for row in rows if row.headline and row.value and row.higher_is_better]
    alone = {(_job(row), row.device): value for row, value in rates if row.participants == 1}
    together = (
        (row, value, [alone.get((_job(row), d)) for d in row.device.split("+")])
        for row, value in rates
        if row.participants > 1
    )
    return {row: value / sum(filter(None, parts)) for row, value, parts in together if all(parts)}
