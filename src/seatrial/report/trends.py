"""The sections that set results against each other: CPU and GPU, sizes, cards, watts, prices and versions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from seatrial.analysis import rows as flat
from seatrial.analysis.history import history
from seatrial.analysis.judge import Judgement
from seatrial.analysis.rows import AT_ONCE, Measurement, grouped, option_words
from seatrial.model.units import show_number
from seatrial.report import wording
from seatrial.report.blocks import Figure, Group, Line, short, table
from seatrial.report.results import mark
from seatrial.workloads.contract import WITH_TRANSFERS

Rows = Sequence[Measurement]
_MOST_SERIES = 10
_NOT_SIZES = {"duration", "period", "threshold", "floor", "p", "q"}


def _median(rows: Rows) -> float:
    return median(row.value or 0 for row in rows)


def cpu_against_gpu(judgement: Judgement, proven: Rows) -> Group:
    if all(row.device != "cpu" for row in proven):
        return Group("CPU against GPU", ())
    cpus = {plan.node: plan.system.host.cpu for plan in judgement.plans if plan.system}
    moved = (replace(row, headline=True) for row in judgement.measurements if row.metric == WITH_TRANSFERS)
    ratios, bars = flat.speed_ups([*proven, *moved]), []
    alone = (row for row in ratios if not row.kind.endswith(AT_ONCE))
    alike = grouped(alone, lambda row: (row.problem, row.model, cpus.get(row.node) or "the CPU"))
    pairs = {key[1:] for key in alike}
    for (problem, gpu, cpu), results in alike.items():
        label = wording.show_problem(results[0], str(problem)) + f" · {gpu} over {cpu}" * (len(pairs) > 1)
        for is_moved, same in grouped(results, lambda row: row.metric == WITH_TRANSFERS).items():
            bar = {"problem": f"{problem.workload} with transfers" if is_moved else label, "node": "", "device": ""}
            bar |= {"model": gpu, "workload": problem.workload, "tone": "moved" if is_moved else "gpu"}
            value = float(f"{median(ratios[row] for row in same):.3g}")
            bars.append(bar | {"value": value, "remark": "times", "count": wording.count(len(same), "result")})
    who = " over ".join(pairs.pop()) if len(pairs) == 1 else "Each GPU over its own node's CPU"
    lead = f"{who}, on the very same problem in the same precision."
    if any(bar["tone"] == "moved" for bar in bars):
        lead += " With transfers, each step also copies its input from the host's pinned memory, and its output back."
    return Group("CPU against GPU", [Figure("bars", bars, "speed-up over the CPU")], lead)


def _point(series: str, at: float, rows: Rows) -> dict[str, Any]:
    """Of one result with its interval, or of the median of several with their range."""
    values = [row.value or 0 for row in rows]
    low, high = (rows[0].ci_low, rows[0].ci_high) if len(rows) == 1 else (min(values), max(values))
    point = {"series": series, "at": at, "value": short(median(values)), "low": short(low), "high": short(high)}
    return point | {"figure": f"{show_number(median(values))} {rows[0].unit}"}


def _curves(series: Mapping[str, Mapping[float, Rows]]) -> list[dict[str, Any]]:
    curves = [(name, points) for name, points in series.items() if len(points) > 1][:_MOST_SERIES]
    return [_point(name, at, rows) for name, points in curves for at, rows in sorted(points.items())]


def _by_size(rows: Rows) -> Iterator[Figure]:
    """Of one benchmark and model, along the whole-number option that takes most values."""
    words = {
        options: dict(word.partition("=")[::2] for word in option_words(options))
        for options in {r.options for r in rows}
    }
    sizes = {
        name: {own[name] for own in words.values()}
        for name in sorted(set.intersection(*map(set, words.values())) - _NOT_SIZES)
        if all(own[name].isdecimal() and int(own[name]) for own in words.values())
    }
    if not sizes:
        return
    size = max(sizes, key=lambda name: len(sizes[name]))
    series: dict[str, dict[float, list[Measurement]]] = {}
    for row, differing in zip(rows, wording.split_options(rows)[1], strict=True):
        rest = " ".join(word for word in option_words(differing) if not word.startswith(f"{size}="))
        name = wording.show_problem(row, rest) or row.model
        series.setdefault(name, {}).setdefault(int(words[row.options][size]), []).append(row)
    first = rows[0]
    yield Figure(
        "scaling", _curves(series), size, str(first.unit), f"{first.workload} on {first.model}", first.workload
    )


def _by_cards(rows: Rows) -> Figure:
    """Ranks that share a job size it to their cards, so that the best problem stands for each number of them."""
    series: dict[str, dict[float, Rows]] = {}
    own = [row for row in rows if "cpu" not in row.kind and (row.scope != "device" or row.participants == 1)]
    options = dict(zip(own, wording.split_options(own)[1], strict=True)) if own else {}
    for same in grouped(own, lambda row: row.problem).values():
        first = same[0]
        points = series.setdefault("best problem" if first.scope == "job" else options[first] or first.model, {})
        rivals = (same, points.get(first.devices, same))
        points[first.devices] = max(rivals, key=lambda each: each[0].speed(1, _median(each)))
    first = rows[0]
    return Figure(
        "scaling", _curves(series), "cards", str(first.unit), f"{first.workload} on {first.model}", first.workload
    )


def scaling(judgement: Judgement, proven: Rows) -> Group:
    models = [
        same
        for rows in flat.by_benchmark(proven, judgement.workloads)
        for same in grouped(rows, lambda row: row.model).values()
    ]
    sizes = [figure for rows in models if (own := [r for r in rows if r.scope != "sum"]) for figure in _by_size(own)]
    shares = flat.scaling(proven)
    totals = grouped((row for row in proven if row.scope == "sum"), lambda row: (row.problem, row.model))
    lines = (
        Line(
            (
                *(str(problem), model, problem.kind, f"{show_number(_median(same))} {same[0].unit}"),
                wording.show_share(median(parts)) if (parts := [shares[row] for row in same if row in shares]) else "",
            ),
            workload=problem.workload,
        )
        for (problem, model), same in totals.items()
    )
    numbers = ("Total", "Of their rates alone")
    together = table(("Problem", "Model", "At once", *numbers), lines, numbers)
    blocks = (
        Group("With size", sizes, side_by_side=True),
        Group("With cards", (Group("", list(map(_by_cards, models)), side_by_side=True), together)),
    )
    return Group(
        "Scaling", blocks, "Where several devices ran a problem, the point is their median and the bar their range."
    )


def _per_price(judgement: Judgement, rows: Rows) -> Iterator[dict[str, Any]]:
    """A price is a node's, so that the rate is that of all its like devices: measured at once, or else added up."""
    options = dict(zip(rows, wording.split_options(rows)[1], strict=True))
    for (node, *_), same in grouped(rows, lambda row: (row.node, row.options, row.model)).items():
        price = judgement.campaign.nodes[node].price if node in judgement.campaign.nodes else None
        parts = [row for row in same if row.scope != "device"][:1] or [r for r in same if not r.kind.endswith(AT_ONCE)]
        if price and parts and all(row.value and row.higher_is_better for row in parts):
            value = short(1000 * sum(row.value or 0 for row in parts) / price)
            basis = wording.count(sum(row.devices for row in parts), "device")
            own = {"problem": options[parts[0]], "node": node, "value": value, "count": basis}
            yield mark(parts[0], "", True, {}) | own | {"device": "cpu" if parts[0].device == "cpu" else "GPUs"}


def economy(judgement: Judgement) -> Iterator[Group]:
    several_nodes, watts, prices = len(judgement.plans) > 1, [], []
    metered = [row for row in judgement.measurements if row.metric == "rate_per_watt" and row.value]
    for rows in flat.by_benchmark([row for row in metered if row.scope != "sum"], judgement.workloads):
        name, (shared, options) = rows[0].workload, wording.split_options(rows)
        bars = [
            mark(row, own, several_nodes, {}) | {"value": short(row.value), "count": "mean power under load"}
            for same in grouped(zip(options, rows, strict=True), lambda pair: (pair[0], pair[1].kind)).values()
            for own, row in same
        ]
        watts.append(Figure("bars", bars, wording.show_direction(rows[0]), "", f"{name} {shared}", name))
    yield Group("Per watt", [Group("", watts, side_by_side=True)], "Power is that of the device, not of its node.")
    is_priced = any(node.price for node in judgement.campaign.nodes.values())
    for rows in flat.by_benchmark(flat.headlines(judgement.measurements) if is_priced else (), judgement.workloads):
        name, unit = rows[0].workload, next((row.unit for row in rows if row.unit), "")
        problems = grouped(_per_price(judgement, rows), lambda bar: bar["problem"]).values()
        bars = [bar for same in problems for bar in sorted(same, key=lambda bar: -bar["value"])]
        prices.append(Figure("bars", bars, f"{unit} for 1,000", "", f"{name} {wording.split_options(rows)[0]}", name))
    lead = "The rate of all of a node's like devices, for each 1,000 of the node's price. Higher is better."
    yield Group("Per price", [Group("", prices, side_by_side=True)], lead)


def versions(judgement: Judgement) -> Group:
    lines, figures = history(judgement), []
    examples = {(row.problem, row.unit, row.model): row for row in judgement.measurements if row.headline}
    for (workload, model), keys in grouped(lines, lambda key: (key[0].workload, key[2])).items():
        rows, points = [examples[key] for key in keys[:_MOST_SERIES]], []
        for key, row, options in zip(keys, rows, wording.split_options(rows)[1], strict=False):
            now = lines[key][-1].value
            for point in lines[key]:
                ends = zip(("value", "low", "high"), point[1:], strict=True)
                changes = {name: round(row.speed(now, end) - 1, 4) for name, end in ends if end and end > 0}
                series, figure = wording.show_problem(row, options) or model, f"{show_number(point.value)} {row.unit}"
                points.append({"series": series, "at": point.version, "figure": figure} | changes)
        points.sort(key=lambda point: (point["at"] == "this", point["at"]))
        figures.append(
            Figure("history", points, "version", "speed against this version", f"{workload} on {model}", workload)
        )
    lead = "Earlier versions, with one device's interval or the middle half of several. The band is ±2%."
    return Group("History", [Group("", figures, side_by_side=True)], lead)
