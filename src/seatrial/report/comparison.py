"""Shows a comparison: in the terminal, as JSON, and as the sections of a page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import exp, log
from statistics import fmean

from seatrial.analysis import overhead, systems
from seatrial.analysis.compare import SAME_RECORDS, Comparison, Ratio, Side
from seatrial.analysis.ratios import CONFIDENCE, FEWEST_REPEATS
from seatrial.analysis.rows import Measurement, grouped
from seatrial.model.units import show_number
from seatrial.report import terminal
from seatrial.report.blocks import Cell, Figure, Group, Line, Table, table
from seatrial.report.wording import (
    count,
    show_change,
    show_place,
    show_problem,
    show_property,
    show_setting,
    some,
    split_options,
)

_MOST_DRAWN = 60
_REACH = 0.1
"""How far a chart's interval may reach beyond the ratios, so that one wide interval does not flatten the rest."""
_STYLES = {"slower": "fail", "inconclusive": "incomplete", "faster": "pass", "equivalent": ""}


def _level(rows: Sequence[Measurement]) -> float:
    """The geometric mean, which is what the ratio is of."""
    return exp(fmean(fmean(map(log, row.repeat_values)) for row in rows))


def _who(rows: Sequence[Measurement]) -> str:
    return show_place(rows[0]) if len(rows) == 1 else f"{len(rows):,} of {rows[0].model}"


def _where(ratio: Ratio) -> str:
    a, b = ratio.contrast.a, ratio.contrast.b
    if len(a) > 1 and len(b) > 1 and a[0].model == b[0].model and not ratio.contrast.is_paired:
        return f"{len(a):,} → {_who(b)}"
    return " → ".join(dict.fromkeys(map(_who, (a, b))))


def _what(ratio: Ratio, options: str | None = None) -> str:
    row = ratio.contrast.a[0]
    problem = row.problem if options is None else row.problem._replace(options=options)
    return show_problem(row, str(problem)) + f" · {row.metric}" * (not row.headline)


def _nodes(ratio: Ratio) -> str:
    return "+".join(dict.fromkeys(row.node for row in (*ratio.contrast.a, *ratio.contrast.b)))


def _interval(ratio: Ratio, cost: bool) -> str:
    if not ratio.interval:
        return ""
    low, high = ratio.interval
    return f"{show_change(1 - high)} to {show_change(1 - low)}" if cost else f"{low:,.3f} to {high:,.3f}"


def _devices(rows: Sequence[Measurement]) -> dict[str, object]:
    places = [{"site": row.site, "node": row.node, "device": row.device, "key": row.key} for row in rows]
    return {"model": rows[0].model, "value": _level(rows), "results": places}


@dataclass(frozen=True)
class View:
    comparison: Comparison
    as_overhead: bool = False
    ignored: Sequence[str] = ()

    @property
    def title(self) -> str:
        return f"{self.comparison.b.name} against {self.comparison.a.name}"

    @property
    def shown(self) -> list[Ratio]:
        """Where a fleet has a ratio of its own, single devices are shown only if something is up with them."""
        doubtful = set(map(id, self.comparison.doubtful))
        return [
            each
            for each in self.comparison.ratios
            if not each.contrast.is_detail or each.outcome in ("slower", "faster") or id(each) in doubtful
        ]

    @property
    def sentences(self) -> Iterator[str]:
        comparison, ratios = self.comparison, self.comparison.ratios
        outcomes = Counter(each.outcome for each in self.shown)
        if mean := comparison.mean:
            counts = some(f"{number:,} {outcome}" for outcome, number in outcomes.items())
            yield f"Of {count(len(self.shown), 'ratio')}: {counts}. Their geometric mean is {mean:.3f}."
        elif not ratios:
            yield "The two sides share no passed problem, so nothing was compared."
        if quiet := len(ratios) - len(self.shown):
            yield f"Only the JSON lists {count(quiet, 'more ratio')}, of single devices that show no change."
        if reused := sum(each.note == SAME_RECORDS for each in ratios):
            yield f"Both sides have the same records in {count(reused, 'ratio')}. --again measures them afresh."
        if doubtful := comparison.doubtful:
            yield f"Beyond the margin on the slow side, but not proven: {count(len(doubtful), 'ratio')}."
        if lost := comparison.lost:
            yield f"Passed in {comparison.a.name} but not in {comparison.b.name}: {some(r.problem for r in lost)}."
        if ratios and (vanished := comparison.vanished):
            yield f"{comparison.b.name} has nothing to compare with the results from {some(vanished)}."
        if few := sum(min(each.contrast.repeats) < FEWEST_REPEATS for each in ratios):
            yield (
                f"Too few runs to tell in {count(few, 'ratio')}: one process understates the spread between runs. "
                f"Measure with `repeats: {FEWEST_REPEATS}` or more."
            )
        if comparison.omitted:
            yield f"Not compared: {count(len(comparison.omitted), 'result')}."
        if unchecked := sum(not all(row.checked for row in (*each.contrast.a, *each.contrast.b)) for each in ratios):
            yield f"Unchecked: in {count(unchecked, 'ratio')} a tool does not say whether its work was right."
        if self.ignored:
            yield f"As asked, results were matched whatever their {some(self.ignored, 99)}."

    @property
    def method(self) -> str:
        what = "Overhead is the share of the baseline's speed that is lost"
        what = what if self.as_overhead else "A ratio is B's speed over A's, so that above 1 is better"
        within = f"equivalent means within {100 * self.comparison.margin:g}%"
        return f"{what}. All the intervals hold at once with {CONFIDENCE:.0%} confidence, and {within}."

    def _line(self, ratio: Ratio, described: overhead.Systems) -> Line:
        a, b = ratio.contrast.a, ratio.contrast.b
        system = overhead.system_of(b[0], described) if self.as_overhead else {}
        is_vgpu = system.get("virtualisation") == "vgpu"
        licence = "held" if str(system.get("licensed")) == "True" else "unknown"
        cells: Sequence[Cell | str | None] = (
            _what(ratio),
            show_change(1 - ratio.value) if self.as_overhead else f"{ratio.value:,.3f}",
            _interval(ratio, self.as_overhead),
            Cell(ratio.outcome, _STYLES[ratio.outcome], ratio.note or ""),
            a[0].model if self.as_overhead else _where(ratio),
            b[0].model * is_vgpu,
            licence * is_vgpu,
            *(show_number(_level(side)) for side in (a, b)),
            Cell(str(a[0].unit), "nowrap"),
            "{:,} : {:,}".format(*ratio.contrast.repeats),
        )
        return Line(cells, _nodes(ratio), a[0].workload)

    @property
    def ratios(self) -> Table:
        a, b, described = self.comparison.a, self.comparison.b, overhead.by_place(self.comparison.b.systems)
        first, second, figure = (a.name, b.name, "Overhead") if self.as_overhead else ("A", "B", "Ratio")
        header = ("Problem", figure, "Interval", "Outcome", "On", "Profile", "Licence", first, second, "Unit", "Runs")
        lines = (self._line(each, described) for each in self.shown)
        return table(header, lines, (first, second, figure, "Interval", "Runs"), rest="the JSON output")

    @property
    def figure(self) -> Figure:
        shown, rows = self.shown[:_MOST_DRAWN], []
        least, most = (end((each.value for each in shown), default=1) for end in (min, max))
        firsts = grouped((each.contrast.a[0] for each in shown), lambda row: row.workload).values()
        options = {row: own for same in firsts for row, own in zip(same, split_options(same)[1], strict=True)}
        for each in shown:
            where = each.contrast.b[0].model if self.as_overhead else _where(each)
            row: dict[str, object] = {
                "label": f"{_what(each, options[each.contrast.a[0]])} · {where}",
                "node": _nodes(each),
            }
            row |= {"value": each.value - 1, "tone": each.outcome}
            if each.interval:
                row |= {
                    "low": max(each.interval[0], least - _REACH) - 1,
                    "high": min(each.interval[1], most + _REACH) - 1,
                }
            row |= {"result": f"{each.value:.3f} {_interval(each, False)}: {each.outcome}"}
            rows.append(row | {"margin": self.comparison.margin, "workload": each.contrast.a[0].workload})
        is_cut = any(e.interval and (e.interval[0] < least - _REACH or e.interval[1] > most + _REACH) for e in shown)
        caption = (
            f"The worst {_MOST_DRAWN}. " * (len(self.shown) > _MOST_DRAWN) + "Wide intervals are cut off." * is_cut
        )
        title = f"change in speed from {self.comparison.a.name}" + "; overhead is to the left" * self.as_overhead
        return Figure("ratios", rows, title, caption=caption)

    @property
    def differences(self) -> list[tuple[str, list[str], list[str]]]:
        a, b = self.comparison.a, self.comparison.b
        return list(systems.differences(a.systems, b.systems))

    @property
    def differing(self) -> Table:
        lines = (
            Line((show_property(name), *(some(show_setting(name, value) for value in side) for side in sides)))
            for name, *sides in self.differences
        )
        return table(("What differs", self.comparison.a.name, self.comparison.b.name), lines)

    @property
    def omitted(self) -> Table:
        alike = grouped(self.comparison.omitted, lambda each: (each.side, each.row.problem, each.why))
        lines = (
            Line(
                (show_problem(same[0].row, str(problem)), side, some(show_place(each.row) for each in same), why),
                workload=problem.workload,
            )
            for (side, problem, why), same in alike.items()
        )
        return table(("Not compared", "Side", "On", "Because"), lines, rest="the JSON output")

    def document(self) -> dict[str, object]:
        def side(each: Side) -> dict[str, object]:
            return {"name": each.name, "versions": each.sources}

        comparison = self.comparison
        ratios = [
            each.contrast.a[0].problem._asdict()
            | {name: getattr(each.contrast.a[0], name) for name in ("metric", "unit", "higher_is_better")}
            | {"ratio": each.value, **({"overhead": 1 - each.value} if self.as_overhead else {})}
            | dict(zip(("ci_low", "ci_high"), each.interval or (None, None), strict=True))
            | {"outcome": each.outcome, "note": each.note, "paired": each.contrast.is_paired}
            | {"a": _devices(each.contrast.a) | {"repeats": each.contrast.repeats[0]}}
            | {"b": _devices(each.contrast.b) | {"repeats": each.contrast.repeats[1]}}
            for each in comparison.ratios
        ]
        return {
            "verdict": comparison.verdict,
            "a": side(comparison.a),
            "b": side(comparison.b),
            "confidence": CONFIDENCE,
            "margin": comparison.margin,
            "ignored": self.ignored,
            "geometric_mean": comparison.mean,
            "comparisons": ratios,
            "differences": [{"property": name, "a": a, "b": b} for name, a, b in self.differences],
            "not_compared": [
                {"side": each.side, "node": each.row.node, "device": each.row.device}
                | each.row.problem._asdict()
                | {"why": each.why}
                for each in comparison.omitted
            ],
        }

    @property
    def sources(self) -> list[str]:
        sides = zip("AB", (self.comparison.a, self.comparison.b), strict=True)
        return [
            f"{letter} is {f'{side.name}, from ' * (not source.startswith(f'{side.name} of '))}{source}."
            for letter, side in sides
            for source in [some(side.sources)]
        ]

    def show(self) -> None:
        screen = terminal.console()
        for line in self.sources:
            screen.print(terminal.text(line), soft_wrap=True)
        for each in filter(None, (self.ratios, self.differing, self.omitted)):
            screen.print()
            terminal.show_table(screen, each)
        screen.print()
        for line in (self.method, *self.sentences):
            screen.print(terminal.text(line), soft_wrap=True)
        screen.print(terminal.text(self.ruling, like=self.tone))

    @property
    def tone(self) -> str:
        """The verdict whose colour the ruling has. Finding no regression is green only if none can be hiding."""
        floor = 1 - self.comparison.margin
        is_open = any(
            not each.interval or each.interval[0] < floor for each in self.shown if each.outcome == "inconclusive"
        )
        return "incomplete" if is_open and self.comparison.verdict == "pass" else self.comparison.verdict

    @property
    def ruling(self) -> str:
        if self.tone != self.comparison.verdict:
            return "Inconclusive"
        return {"fail": "Regression", "incomplete": "Cannot tell", "pass": "No regression found"}[
            self.comparison.verdict
        ]

    @property
    def sections(self) -> list[Group]:
        return [
            Group("Overhead" if self.as_overhead else "Ratios", (self.figure, self.ratios), self.method),
            Group("Systems", [self.differing]),
            Group("Left out", [self.omitted]),
        ]
