"""The roofline section: a chart and a table for each model of device."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

from seatrial.analysis.judge import Judgement
from seatrial.analysis.roofline import Placing, placings
from seatrial.analysis.rows import Measurement, grouped
from seatrial.model.units import show_number
from seatrial.report import wording
from seatrial.report.blocks import Figure, Group, Line, short, table

_LEAD = (
    "Each kernel against the memory bandwidth and the fp32 matrix product that were measured on the same device. "
    "A kernel that only reads, or whose arrays fit in cache, can pass the sloping roof."
)
_GIGA = 1e9


def _named(own: Sequence[Placing]) -> Iterator[tuple[str, Placing]]:
    """For each problem, its name and the device that stands in the middle."""
    for same in grouped(own, lambda each: each.load.row.workload).values():
        differing = wording.split_options([each.load.row for each in same])[1]
        for options, alike in grouped(zip(differing, same, strict=True), lambda pair: pair[0]).items():
            middle = sorted((each for _, each in alike), key=lambda each: each.share)[len(alike) // 2]
            yield f"{middle.load.row.workload} {options}".strip(), middle


def _model(model: str, own: Sequence[Placing]) -> Group:
    peak = median(each.most_operations for each in own) / _GIGA
    bandwidth = median(each.most_traffic for each in own) / _GIGA
    named = sorted(_named(own), key=lambda pair: pair[1].load.intensity)
    points: list[dict[str, Any]] = [
        {
            "label": name,
            "workload": each.load.row.workload,
            "at": short(each.load.intensity),
            "value": short(each.load.operations / _GIGA),
            "result": f"{wording.show_value(each.load.row)}, {each.share:.0%} of its roof",
            "peak": short(peak),
            "bandwidth": short(bandwidth),
        }
        for name, each in named
        if each.load.operations
    ]
    lines = (
        Line(
            (
                name,
                wording.show_value(each.load.row),
                *(show_number(value / _GIGA) if value else "" for value in (each.load.operations, each.load.traffic)),
                "memory" if each.is_bound_by_memory else "arithmetic",
                wording.show_share(each.share),
            ),
            workload=each.load.row.workload,
        )
        for name, each in named
    )
    header = ("Kernel", "Result", "G operations/s", "GB/s", "Roof", "Share of it")
    devices = len({(each.load.row.node, each.load.row.device) for each in own})
    lead = f"{show_number(bandwidth)} GB/s and {show_number(peak)} GFLOP/s."
    lead += f" Each figure is the median of {devices:,} devices." * (devices > 1)
    figure = Figure("roofline", points, "operations for each byte", "G operations/s")
    return Group(model, (figure, table(header, lines, (*header[1:4], header[5]))), lead)


def roofline(judgement: Judgement, proven: Sequence[Measurement]) -> Group:
    every = list(placings(proven, judgement.standings))
    by_model = grouped(every, lambda each: ", ".join(filter(None, (each.load.row.model, each.load.row.configuration))))
    models = [_model(model, own) for model, own in by_model.items() if any(not each.load.roof for each in own)]
    return Group("Roofline", models, _LEAD)
