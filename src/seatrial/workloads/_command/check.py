"""What a command's output shows: whether its work was right, and its metrics."""

import math
import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from seatrial.model.command import Definition, Gauge
from seatrial.model.outcome import Check, Figure
from seatrial.workloads.contract import NoResult

_LARGEST = 1e100
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_COMMA_BEFORE = re.compile(r",(\)(\{\d+\}|[*+])?|(\\s| )[*?])*\((?!\?[:=!])")
_COMMA_AFTER = re.compile(r"\)((\\s| )[*?]|\(\?[:=])*,")
"""In a pattern, a comma that stands right beside a group."""


def matches(patterns: Sequence[str], lines: Sequence[str]) -> Iterator[re.Match[str]]:
    return (match for pattern in map(re.compile, patterns) for line in lines for match in pattern.finditer(line))


def excerpt(line: str, at: int = 0) -> str:
    return repr(" ".join(line[max(at - 100, 0) : at + 200].split()))


def says(match: re.Match[str]) -> str:
    return f"checked by itself, it says {excerpt(match.string, match.start())}"


def wrong(command: Definition, lines: Sequence[str], ranks: int) -> Check | None:
    """The failure that the lines show. A group called `gpu` pins it on that one of the job's cards."""
    found = list(matches(command.failure, lines))
    numbered = {int(number): match for match in found if (number := match.groupdict().get("gpu") or "").isdecimal()}
    if numbered and max(numbered) < ranks > 1:
        return Check(passed=False, detail="; ".join(map(says, numbered.values())), suspects=tuple(numbered))
    return Check(passed=False, detail=says(found[0])) if found else None


def _number(name: str, match: re.Match[str]) -> float:
    text, line = (match[1] or "").strip(), match.string
    value = float(text) if _NUMBER.fullmatch(text) else math.nan
    if not abs(value) < _LARGEST:
        raise NoResult(f"its {name} is {text[:40]!r}, which is not a plain number, in {excerpt(line, match.start())}")
    start = line.index(text, match.start(1))
    before, after = line[:start], line[start + len(text) :]
    if re.search(r"\d(\.|\.?[eEdD][+-]?)?$", before) or re.match(r"(\.|[eEdD][+-]?)?\d", after):
        raise NoResult(
            rf"the pattern of {name} cuts {text} out of a longer number in {excerpt(line, start)}. Use (\S+)"
        )
    sides = (re.search(r"\d,$", before), _COMMA_BEFORE), (re.match(r",\d", after), _COMMA_AFTER)
    if any(is_there and not meant.search(match.re.pattern) for is_there, meant in sides):
        raise NoResult(
            f"the pattern of {name} takes {text} from {excerpt(line, start)}, but the comma may be part of it. "
            "If it parts two values, put it beside the group; if not, have the command print plain numbers"
        )
    return value


def _value(name: str, gauge: Gauge, lines: Sequence[str]) -> float:
    own = list(filter(re.compile(gauge.pattern).search, lines))
    chosen = {"first": own[:1], "last": own[-1:], None: own}[gauge.line]
    values = [_number(name, match) for match in matches([gauge.pattern], chosen)]
    if not values:
        raise NoResult(f"it printed no {name}: no line matches '{gauge.pattern}'")
    if not gauge.take and min(values) != max(values):
        span = f"{len(values):,} values of {name}, from {min(values):g} to {max(values):g}"
        raise NoResult(f"it printed {span}. Say which counts with `take` or `line`")
    return {"min": min(values), "max": max(values), "mean": fmean(values), "sum": math.fsum(values)}[
        gauge.take or "min"
    ]


def figures(command: Definition, lines: Sequence[str]) -> list[Figure]:
    found = [
        Figure(name=name, unit=gauge.unit, higher_is_better=gauge.higher_is_better, value=_value(name, gauge, lines))
        for name, gauge in command.metrics.items()
    ]
    if found[0].value < 1 / _LARGEST:
        raise NoResult(f"its {found[0].name} is {found[0].value:g}, so it did no work that can be measured")
    return [found[0].model_copy(update={"is_headline": True}), *found[1:]]


def proof(command: Definition, lines: Sequence[str]) -> Check:
    """Of a command that ended well and showed no failure. With a result but no word of success, its result is wrong."""
    found = {pattern: next(matches([pattern], lines), None) for pattern in command.success}
    for missing in (pattern for pattern, match in found.items() if not match):
        detail = f"no line matches '{missing}'"
        if not any(matches([gauge.pattern for gauge in command.metrics.values()], lines)):
            raise NoResult(f"it printed no metric, and {detail}")
        return Check(passed=False, detail=f"checked by itself, it does not say that it succeeded: {detail}")
    figures(command, lines)
    return Check(passed=True, detail=says(next(filter(None, found.values()))))
