"""A section for each workload: its results with their intervals and samples, and how they stand."""

from collections.abc import Iterator, Mapping, Sequence
from math import sqrt
from statistics import median
from typing import Any

from seatrial.analysis import rows as flat
from seatrial.analysis.findings import show_date
from seatrial.analysis.judge import Judgement
from seatrial.analysis.rows import Measurement, grouped
from seatrial.analysis.speed import Cohort
from seatrial.model import stats
from seatrial.model.units import show_number
from seatrial.report import wording
from seatrial.report.blocks import Cell, Figure, Group, Line, Table, short, table
from seatrial.report.wording import SELF_CHECKED

Rows = Sequence[Measurement]
Cohorts = Mapping[Measurement, Cohort]

_FEW = 16
"""Beyond this many results, like devices are summed up first."""
_MOST_LINES = 150
_MOST_SAMPLES = 200_000
"""In the whole page. Beyond it charts show intervals alone."""
_SPREAD = "speed against the median of like devices"
_OUTLYING = 3.5 * 1.4826


def _samples(row: Measurement) -> Sequence[float]:
    """What the row's value is the mean of."""
    return row.repeat_values if len(row.repeat_values) > 1 else row.sample_values[0]


def trim(samples: Sequence[float]) -> list[float] | None:
    """Without those over 3.5 robust deviations and 1% from the median. None if none is, or of under 5."""
    if len(samples) < 5 or max(samples) - min(samples) <= 0.01 * abs(samples[0]):
        return None
    centre = median(samples)
    reach = max(_OUTLYING * median(abs(each - centre) for each in samples), 0.01 * abs(centre))
    kept = [each for each in samples if abs(each - centre) <= reach]
    return kept if len(kept) < len(samples) else None


def _basis(row: Measurement, samples: Sequence[float]) -> str:
    return wording.count(len(samples), "run" if len(row.repeat_values) > 1 else "sample")


def _doubt(row: Measurement) -> str:
    doubts = {"unchecked": not row.checked, "unsteady": row.unsteady, SELF_CHECKED: row.self_checked}
    return ", ".join(doubt for doubt, holds in doubts.items() if holds)


def mark(row: Measurement, problem: str, several_nodes: bool, cohorts: Cohorts) -> dict[str, Any]:
    """What a chart needs to place and colour a result."""
    cohort = cohorts.get(row)
    is_slow = cohort and cohort.is_slow(row)
    return {
        "problem": wording.show_problem(row, problem),
        "node": row.node if several_nodes else "",
        "device": row.device if row.devices == 1 else "",
        "model": row.model,
        "tone": "slow" if is_slow else "gpu" if "cpu" not in row.kind else "cpu",
    }


def _bar(row: Measurement, cohorts: Cohorts, with_samples: bool) -> dict[str, Any]:
    if row.value is None:  # it keeps its place, so that it is missed
        return {"value": 0, "count": "nothing", "remark": row.status}
    cohort, samples = cohorts.get(row), _samples(row)

    def gap_of(value: float | None) -> float | None:
        return round(row.speed(cohort.median, value) - 1, 4) if cohort else None

    gap = wording.show_change(cohort.gap(row)) if cohort and cohort.is_slow(row) else ""
    bar: dict[str, Any] = {"value": short(row.value), "low": short(row.ci_low), "high": short(row.ci_high)}
    bar |= {"count": _basis(row, samples), "remark": gap or _doubt(row)}
    if cohort:
        bar |= {"gap": gap_of(row.value), "median": f"{show_number(cohort.median)} {row.unit}"}
    if with_samples and len(samples) > 1:
        bar["samples"] = list(map(short, samples))
    if kept := trim(samples):
        mean, half = stats.mean(kept), stats.half_width(kept)
        bar["trimmed"] = [short(mean), short(mean - half), short(mean + half), gap_of(mean), _basis(row, kept)]
        bar["trimmed"] += [list(map(short, kept))] * with_samples
    return bar


def _figures(row: Measurement) -> list[Cell | str]:
    """The value, its interval, its standard error and what they rest on."""

    def texts(samples: Sequence[float], value: float, high: float | None) -> list[str]:
        error = show_number(float(f"{stats.deviation(samples) / sqrt(len(samples)):.2g}")) if len(samples) > 1 else ""
        return [
            show_number(value),
            wording.show_spread(value, high) if high and value else "",
            error,
            _basis(row, samples),
        ]

    if row.value is None:
        return [""] * 4
    whole, kept = texts(_samples(row), row.value, row.ci_high), trim(_samples(row))
    trimmed = texts(kept, stats.mean(kept), stats.mean(kept) + stats.half_width(kept)) if kept else [""] * 4
    return [Cell(text, trimmed=other) for text, other in zip(whole, trimmed, strict=True)]


def _line(row: Measurement, options: str, several_nodes: bool, cohort: Cohort | None) -> Line:
    peers = reference = Cell("")
    if cohort and len(cohort.rows) > 1:
        peers = Cell(wording.show_change(row.speed(cohort.median) - 1), "fail" * cohort.is_outlier(row))
    if cohort and cohort.expected:
        reference = Cell(wording.show_change(row.speed(cohort.expected) - 1), "fail" * cohort.is_below_reference(row))
    status = row.status if row.status != "passed" else _doubt(row)
    place = (row.node.replace("+", " + ") if several_nodes else "", wording.show_device(row))
    when = show_date(row.measured_at).removesuffix(" UTC") if row.measured_at else ""
    ending = (Cell(status, status.partition(",")[0], row.reason or ""), Cell(when, "soft nowrap"))
    return Line((wording.show_problem(row, options), *place, *_figures(row), peers, reference, *ending), row.node)


def _each_result(rows: Rows, options: Mapping[Measurement, str], several_nodes: bool, cohorts: Cohorts) -> Table:
    def rank(row: Measurement) -> float:
        return -2 if row.value is None else (cohorts[row].gap(row) or 0) if row in cohorts else 0

    shown = sorted(rows, key=rank)[:_MOST_LINES] if len(rows) > _MOST_LINES else rows
    unit = next((row.unit for row in rows if row.unit), "Result")
    numbers = (unit, "95%", "SE", "Based on", "Against like", "Against reference")
    header = ("Problem", "Node", "Device", *numbers, "Status", "Measured (UTC)")
    cut = f"The {len(shown)} that stand worst. measurements.csv has all {len(rows):,}." * (len(shown) < len(rows))
    return table(header, (_line(row, options[row], several_nodes, cohorts.get(row)) for row in shown), numbers, cut)


def _extremes(rows: Rows) -> list[Cell | str]:
    """The median of some results, then the worst and the best with their places."""
    ordered = sorted(rows, key=lambda row: (row.value or 0) * (1 if row.higher_is_better else -1))
    ends = (Cell(show_number(row.value or 0), detail=wording.show_place(row)) for row in (ordered[0], ordered[-1]))
    return [f"{len(rows):,}", show_number(median(row.value or 0 for row in rows)), *ends]


def _like_devices(cohorts: Sequence[Cohort], options: Mapping[Measurement, str]) -> Table:
    lines = (
        Line(
            (
                wording.show_problem(each.rows[0], options[each.rows[0]]),
                Cell(each.like.model, detail=each.like.configuration),
                *_extremes(each.rows),
                wording.show_change(each.least_speed and each.least_speed - 1),
                Cell(show_number(each.expected or 0), detail=each.reference.name) if each.reference else "",
                Cell(f"{slow:,}", "fail") if (slow := sum(map(each.is_slow, each.rows))) else "",
            )
        )
        for each in cohorts
    )
    numbers = ("Results", "Median", "Worst", "Best", "Outlier below", "Reference", "Slow")
    return table(
        ("Problem", "Model", *numbers), lines, numbers, wording.show_direction(cohorts[0].rows[0]) if cohorts else ""
    )


def _readings(
    rows: Rows, options: Mapping[Measurement, str], several_nodes: bool, others: Mapping[object, Rows]
) -> Table:
    """The metrics beside the headline: of each result, or in a fleet their range."""
    found = {row: others.get((row.key, row.node, row.device), ()) for row in rows}
    if len(rows) > _FEW:
        pairs = ((wording.show_problem(row, options[row]), each) for row, own in found.items() for each in own)
        lines = [
            Line((problem, model, f"{str(metric).replace('_', ' ')} ({unit})", *_extremes([each for _, each in same])))
            for (problem, model, metric, unit), same in grouped(
                pairs, lambda pair: (pair[0], pair[1].model, pair[1].metric, pair[1].unit)
            ).items()
        ]
        numbers = ["Results", "Median", "Worst", "Best"]
        return table(("Problem", "Model", "Reading", *numbers), lines, numbers, "Further readings")
    metrics = list(dict.fromkeys((each.metric, each.unit) for own in found.values() for each in own))
    lines = []
    for row, own in found.items():
        if values := {(each.metric, each.unit): show_number(each.value or 0) for each in own}:
            place = (wording.show_problem(row, options[row]), row.node * several_nodes, wording.show_device(row))
            lines.append(Line((*place, *map(values.get, metrics)), row.node))
    numbers = [f"{str(metric).replace('_', ' ').capitalize()} ({unit})" for metric, unit in metrics]
    return table(("Problem", "Node", "Device", *numbers), lines, numbers, "Further readings")


def sections(judgement: Judgement, cohorts: Cohorts) -> Iterator[Group]:
    several_nodes, headlines = len(judgement.plans) > 1, flat.headlines(judgement.measurements)
    beside = (row for row in judgement.measurements if not row.headline and row.value is not None)
    others: Mapping[object, Rows] = grouped(beside, lambda row: (row.key, row.node, row.device))
    with_samples = sum(row.samples or 0 for row in headlines) <= _MOST_SAMPLES
    for rows in flat.by_benchmark(headlines, judgement.workloads):
        name, (shared, differing) = rows[0].workload, wording.split_options(rows)
        options = dict(zip(rows, differing, strict=True))
        order = {words: index for index, words in enumerate(dict.fromkeys(differing))}
        rows.sort(key=lambda row: (order[options[row]], row.devices, row.kind))
        proven = [row for row in rows if row.value is not None]
        # A sum beside its parts would dwarf them. It has its place under scaling.
        drawn = [row for row in rows if proven and row.scope != "sum"]
        bars = [mark(row, options[row], several_nodes, cohorts) | _bar(row, cohorts, with_samples) for row in drawn]
        own = list({id(cohort): cohort for row in drawn if (cohort := cohorts.get(row))}.values())
        is_fleet = len(rows) > _FEW and any(len(each.rows) > 1 for each in own)
        details = (
            _each_result(rows, options, several_nodes, cohorts),
            _readings(proven, options, several_nodes, others),
        )
        blocks = (
            Figure("bars", bars, wording.show_direction(proven[0]) if proven else "", _SPREAD),
            _like_devices(own if is_fleet else (), options),
            Group("Each result and further readings", details, folded=bool(proven)),
        )
        summary = judgement.workloads[name].summary
        yield Group(name, blocks, ". ".join(filter(None, (summary, shared))), workload=name)
