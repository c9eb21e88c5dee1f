"""The kinds of chart, as Vega-Lite specifications without data. The page gives each its rows and its axis titles."""

from typing import Any

import altair as alt

from seatrial.analysis.ratios import MARGIN

Chart = Any
"""Altair's own types change with each call in a chain."""

_INK, _SOFT, _GRID, _EVEN = "#1c2430", "#5b6675", "#e8ebf0", "#dde6ef"
_BLUE, _GREY, _RED, _AMBER, _GREEN = "#3572b0", "#93a1b1", "#c0342b", "#d99a1b", "#2b8a57"
_TONES = {"gpu": _BLUE, "moved": "#9dbfe0", "cpu": _GREY, "slow": _RED}
_TONES |= {"slower": _RED, "inconclusive": _AMBER, "faster": _GREEN, "equivalent": _BLUE}
_TONE = alt.Color("tone:N", scale=alt.Scale(domain=list(_TONES), range=list(_TONES.values())), legend=None)
_SERIES = alt.Color(
    "series:N", sort=None, legend=alt.Legend(title=None, orient="bottom", direction="vertical", symbolLimit=12)
)
_X, _Y = "$x", "$y"
"""The page puts each chart's own axis titles in their place."""
_SPREAD = "(datum.high / datum.value - 1)"
_FIGURE = "format(datum.value, datum.value >= 1000 ? ',.0f' : '.4~g')"


def _across(**settings: Any) -> alt.Axis:
    return alt.Axis(title=_X, tickCount=alt.ExprRef("ceil(width / 130)"), **settings)


def _line_for(pixels: int, *fields: str) -> dict[str, object]:
    """The page works out the height, since Vega-Lite warns of a step in a chart that fits its container."""
    return {"pixels": pixels, "fields": list(fields)}


def _rows() -> alt.Chart:
    return alt.Chart(alt.NamedData("rows"))


def _with_intervals() -> Chart:
    """A missing interval has no length. Vega warns of a field that no row has."""
    ends: dict[str, Any] = {end: f"isValid(datum.{end}) ? datum.{end} : datum.value" for end in ("low", "high")}
    return _rows().transform_calculate(**ends)


def _labels(chart: Chart, above: int) -> Chart:
    """Above their marks and not beside them, so that a phone has room for both."""
    text = chart.mark_text(align="left", dx=2, dy=-above, color=_INK, limit=alt.ExprRef("width"))
    return text.encode(x=alt.value(0), text="label:N")


def _results() -> tuple[alt.Chart, list[alt.Tooltip]]:
    shown = {"model:N": "model", "value:Q": "value", "interval:N": "95% interval", "count:N": "based on"}
    chart = _with_intervals().transform_calculate(
        figure=f"trim((datum.value ? {_FIGURE} : '') + ' ' + (datum.remark || ''))",
        place="trim(datum.node + ' ' + datum.device)",
        interval="datum.low == datum.high ? 'none' : format(datum.low, ',') + ' to ' + format(datum.high, ',')",
    )
    return chart, [alt.Tooltip("place:N", title="device"), *(alt.Tooltip(f, title=t) for f, t in shown.items())]


def _bars() -> Chart:
    """A bar for each result, with its interval and its samples."""
    chart, tooltip = _results()
    chart = chart.transform_calculate(
        label="datum.problem + (datum.problem && datum.place ? ' · ' : '') + datum.place",
        doubt=f"datum.low < datum.high ? '±' + format({_SPREAD}, {_SPREAD} < 0.001 ? '.2%' : '.1%') + ', ' : ''",
        basis="datum.doubt ? datum.doubt + datum.count : ''",
        samples="datum.samples || [datum.value]",
        end="max(datum.value, datum.high, extent(datum.samples)[1])",
    ).encode(y=alt.Y("index:O", axis=None))
    scale = alt.Scale(range=[0, alt.ExprRef("width - min(130, width / 3)")], nice=False, domainMin=0, clamp=True)
    x = alt.X("value:Q", axis=alt.Axis(title=_X, tickCount=alt.ExprRef("ceil(width / 170)")), scale=scale, stack=None)
    return alt.layer(
        chart.mark_bar(height=14, yOffset=6, opacity=0.85).encode(x=x, color=_TONE, tooltip=tooltip),
        chart.transform_flatten(["samples"])
        .mark_tick(color=_INK, opacity=0.3, size=8, yOffset=6)
        .encode(x="samples:Q"),
        chart.mark_rule(strokeWidth=2, color=_INK, yOffset=6).encode(x="low:Q", x2="high:Q"),
        chart.mark_text(align="left", dx=6, dy=7, color=_INK, fontWeight=600).encode(x="end:Q", text="figure:N"),
        _labels(chart, 9),
        chart.mark_text(
            align="right", dy=-9, color=_SOFT, fontSize=11, opacity=alt.ExprRef("width > 640 ? 1 : 0")
        ).encode(x=alt.value("width"), text="basis:N"),
    ).properties(usermeta=_line_for(38, "index"))


def _swarm(x: alt.X) -> Chart:
    """For more results than bars have room for: a dot for each, on a line for each problem and model."""
    chart, tooltip = _results()
    chart = chart.transform_calculate(
        label="(datum.problem ? datum.problem + ' · ' : '') + datum.model + (datum.median ? ' · ' + datum.median : '')",
        lift="datum.index * 0.618 % 1",
    ).encode(y=alt.Y("label:N", sort=None, axis=None))
    lines, height = chart.transform_aggregate(groupby=["label"]), alt.ExprRef("datum.lift * 16 - 1")
    dots = chart.mark_circle(yOffset=height).encode(
        x=x,
        color=_TONE,
        size=alt.condition("datum.tone == 'slow'", alt.value(90), alt.value(30)),
        opacity=alt.condition("datum.tone == 'slow'", alt.value(1), alt.value(0.45)),
        tooltip=tooltip,
    )
    slowest = chart.transform_window(
        rank="row_number()", groupby=["label", "tone"], sort=[alt.SortField("gap", order="descending")]
    ).transform_joinaggregate(many="count()", groupby=["label", "tone"])
    names = slowest.transform_calculate(
        named="datum.place + (datum.many > 1 ? ' and ' + (datum.many - 1) + ' more' : '')",
        name="datum.tone == 'slow' && datum.rank == 1 ? datum.named : ''",
    )
    return alt.layer(
        lines.mark_rule(color=_GRID, yOffset=7),
        dots,
        names.mark_text(align="left", dx=8, yOffset=height, color=_RED, fontSize=11).encode(x=x, text="name:N"),
        _labels(lines, 13),
    ).properties(usermeta=_line_for(46, "problem", "model", "median"))


def _ratios() -> Chart:
    """Changes in percent with their intervals, over the band that counts as no change."""
    chart = _with_intervals().encode(y=alt.Y("index:O", axis=None))
    band = _rows().transform_aggregate(margin="max(margin)").transform_calculate(least="-datum.margin")
    x = alt.X("value:Q", axis=_across(format="+~%"))
    return alt.layer(
        band.mark_rect(color=_GRID, opacity=0.7).encode(x="least:Q", x2="margin:Q"),
        band.mark_rule(color=_SOFT).encode(x=alt.datum(0)),
        chart.mark_rule(strokeWidth=3, yOffset=7).encode(x="low:Q", x2="high:Q", color=_TONE),
        chart.mark_circle(size=90, opacity=1, yOffset=7).encode(x=x, color=_TONE, tooltip=["label:N", "result:N"]),
        _labels(chart, 8),
    ).properties(usermeta=_line_for(38, "index"))


def _map() -> Chart:
    chart = _rows().encode(
        x=alt.X(
            "node:N", title=None, axis=alt.Axis(labelOverlap="greedy", labelAngle=0, labelSeparation=24, ticks=False)
        ),
        y=alt.Y("workload:N", title=None, sort=None, axis=alt.Axis(ticks=False)),
        tooltip=["node:N", "workload:N", "verdict:N", "slowest:N"],
    )
    shades = alt.Scale(
        domain=[-0.1, -0.02, 0.02, 0.1], range=[_RED, _EVEN, _EVEN, _BLUE], clamp=True, interpolate="rgb"
    )
    legend = alt.Legend(title="slowest device", format="+.0%", orient="bottom", gradientLength=130)
    verdicts = alt.Scale(domain=["fail", "incomplete"], range=[_RED, _AMBER])
    marks = chart.transform_filter("datum.verdict != 'pass'").mark_point(size=70, stroke="white", opacity=1)
    return alt.layer(
        chart.mark_rect().encode(color=alt.Color("gap:Q", scale=shades, legend=legend)),
        marks.encode(fill=alt.Fill("verdict:N", scale=verdicts, legend=alt.Legend(title="verdict", orient="bottom"))),
    ).properties(usermeta=_line_for(26, "workload"))


def _curves(x: alt.X, y: alt.Y) -> Chart:
    chart = _with_intervals().encode(
        x=x, color=_SERIES, tooltip=["series:N", alt.Tooltip("at:N", title="at"), "figure:N"]
    )
    lines, intervals = chart.mark_line(point=True).encode(y=y), chart.mark_rule().encode(y="low:Q", y2="high:Q")
    return alt.layer(lines, intervals).properties(height=200)


def _over_time() -> Chart:
    lines = _rows().transform_flatten(["seconds", "value"]).mark_line(strokeWidth=1.3)
    legend = alt.Legend(title=None, orient="bottom", columns=3, symbolLimit=12)
    return lines.encode(
        x=alt.X("seconds:Q", axis=alt.Axis(title=_X, tickCount=5), scale=alt.Scale(nice=False)),
        y=alt.Y("value:Q", axis=alt.Axis(title=_Y, tickCount=4)),
        color=alt.Color("series:N", sort=None, legend=legend),
        tooltip=["series:N", "seconds:Q", "value:Q"],
    ).properties(height=130)


def _roofline() -> Chart:
    """Neighbours' labels take turns above and below, as they crowd along the sloping roof."""
    x = alt.X("at:Q", axis=_across(format=",~r", grid=False), scale=alt.Scale(type="log", nice=False))
    y = alt.Y("value:Q", axis=alt.Axis(title=_Y, tickCount=4, format=",~r"), scale=alt.Scale(type="log", padding=24))
    roof = (
        _rows()
        .transform_aggregate(peak="max(peak)", bandwidth="max(bandwidth)", least="min(at)", most="max(at)")
        .transform_calculate(ridge="datum.peak / datum.bandwidth")
        .transform_calculate(ends="[min(datum.least, datum.ridge) / 6, datum.ridge, max(datum.most, datum.ridge) * 6]")
        .transform_flatten(["ends"], ["at"])
        .transform_calculate(value="min(datum.peak, datum.at * datum.bandwidth)")
    )
    points, is_above = _rows().encode(x=x, y=y), "datum.index % 2"
    names = points.mark_text(
        align=alt.ExprRef(f"{is_above} ? 'right' : 'left'"),
        dx=alt.ExprRef(f"{is_above} ? -7 : 7"),
        dy=alt.ExprRef(f"{is_above} ? -6 : 8"),
        color=_INK,
        fontSize=11,
    )
    return alt.layer(
        roof.mark_line(color=_SOFT, strokeWidth=1.5).encode(x=x, y=y),
        points.mark_circle(size=60, color=_BLUE, opacity=1).encode(tooltip=["label:N", "result:N"]),
        names.encode(text="label:N"),
    ).properties(height=400)


def specifications() -> dict[str, dict[str, Any]]:
    rate = alt.Y("value:Q", axis=alt.Axis(title=_Y, tickCount=5, format=",~r"))
    change = alt.Y("value:Q", axis=alt.Axis(title=_Y, tickCount=5, format="+~%"))
    exact = alt.Axis(title=_X, values=alt.ExprRef("pluck(data('rows'), 'at')"), format=",~r", labelOverlap="greedy")
    band = _rows().transform_aggregate(count="count()").transform_calculate(low=f"-{MARGIN}", high=f"{MARGIN}")
    calm = band.mark_rect(color=_GREY, opacity=0.12).encode(y="low:Q", y2="high:Q")
    charts: dict[str, Any] = {
        "bars": _bars(),
        "swarm": _swarm(alt.X("value:Q", axis=_across())),
        "spread": _swarm(
            alt.X("gap:Q", axis=alt.Axis(title=_Y, tickCount=6, format="+~%"), scale=alt.Scale(padding=8))
        ),
        "ratios": _ratios(),
        "map": _map(),
        "roofline": _roofline(),
        "scaling": _curves(alt.X("at:Q", axis=exact, scale=alt.Scale(type="log", nice=False, padding=12)), rate),
        "history": _curves(alt.X("at:O", sort=None, axis=alt.Axis(title=_X, labelAngle=0, labelOverlap=True)), change)
        + calm,
        "over time": _over_time(),
    }
    return {
        name: chart.properties(width="container", autosize={"type": "fit-x", "contains": "padding"})
        .configure(font="system-ui, sans-serif", text={"fontSize": 12}, aria=False)
        .configure_view(stroke=None)
        .configure_axis(gridColor=_GRID, domain=False, tickColor=_GRID, labelColor=_SOFT, titleColor=_SOFT)
        .configure_legend(labelLimit=310, labelFontSize=11, titleColor=_SOFT)
        .to_dict()
        for name, chart in charts.items()
    }
