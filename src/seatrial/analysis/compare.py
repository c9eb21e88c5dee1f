"""Sets two sides' results against each other, problem by problem. Whatever has no partner is listed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import product
from math import exp, log
from statistics import geometric_mean
from typing import get_args

from seatrial.analysis import ratios
from seatrial.analysis.findings import Verdict
from seatrial.analysis.ratios import FEWEST_REPEATS, Estimate, Outcome
from seatrial.analysis.rows import Measurement, Problem, grouped, option_words
from seatrial.analysis.systems import Description
from seatrial.model import stats

Rows = Sequence[Measurement]
Place = tuple[str, str, str]
"""A site, a node and a device."""
SAME_RECORDS = "the same records on both sides"


@dataclass(frozen=True)
class Omission:
    """A result that is in no ratio."""

    side: str
    row: Measurement
    why: str


@dataclass(frozen=True)
class Side:
    name: str
    rows: Rows
    systems: Sequence[Description]
    sources: Sequence[str] = ()
    omitted: Sequence[Omission] = ()
    unasked: Set[Place] = frozenset()
    """Devices that have results, but none that meets the terms which chose this side."""
    has_passed: bool = True
    """Its campaigns have, so a device that has no results is not there."""


def places(rows: Iterable[Measurement]) -> set[Place]:
    """The devices behind the results of single nodes. Those beyond a list's limit, as in '17 more', have no name."""
    own = (row for row in rows if "+" not in row.node)
    return {(row.site, row.node, device) for row in own for device in row.device.split("+") if " " not in device}


def _are_cpus(found: Iterable[Place]) -> set[bool]:
    return {device == "cpu" for _, _, device in found}


@dataclass(frozen=True)
class Contrast:
    """The results behind one ratio."""

    a: Rows
    b: Rows
    is_paired: bool = False
    """The same devices, in the same order."""
    is_detail: bool = False
    """One of the devices of a paired contrast."""

    @property
    def repeats(self) -> tuple[int, int]:
        return sum(len(row.repeat_values) for row in self.a), sum(len(row.repeat_values) for row in self.b)


@dataclass(frozen=True)
class Ratio:
    """B's speed over A's."""

    contrast: Contrast
    value: float
    interval: tuple[float, float] | None
    outcome: Outcome
    note: str | None


@dataclass(frozen=True)
class Comparison:
    a: Side
    b: Side
    margin: float
    ratios: Sequence[Ratio]
    omitted: Sequence[Omission]

    @property
    def mean(self) -> float | None:
        """The geometric mean over problems, each counted once however many devices ran it."""
        problems = grouped(self.ratios, lambda each: _metric(each.contrast.a[0])).values()
        wholes = ([each for each in same if each.contrast.is_paired] or same for same in problems)
        return geometric_mean(geometric_mean(each.value for each in same) for same in wholes) if problems else None

    @property
    def lost(self) -> list[Measurement]:
        """B's results that did not pass, where A's did."""
        sound = {row.problem for row in self.a.rows if row.value}
        broken = {(row.node, row.device, row.problem) for row in self.a.rows if row.status != "passed"}
        ailing = (row for row in self.b.rows if row.status != "passed" and row.problem in sound)
        return [row for row in ailing if (row.node, row.device, row.problem) not in broken]

    @property
    def vanished(self) -> list[str]:
        """What A has and no ratio covers: within one fleet any node or device, and between two all GPUs or all CPUs."""
        before, after = ({place[:2] for place in places(side.rows)} for side in (self.a, self.b))
        compared = places(row for each in self.ratios for row in each.contrast.a)
        idle = places(filter(is_usable, self.a.rows)) - compared - self.b.unasked
        if before & after:
            if not self.b.has_passed:  # a ratio of pooled cards covers even one that B has lost
                idle |= compared - places(self.b.rows) - self.b.unasked
            devices = (f"{node} {device}" for site, node, device in idle if (site, node) in after)
            return sorted([*(node for _, node in before - after), *devices])
        covered = _are_cpus(compared | {each for each in self.b.unasked if each[:2] in after})
        there = _are_cpus(places([*self.b.rows, *(each.row for each in self.b.omitted)]))
        missed = (there if self.b.has_passed else {True, False}) - covered
        return sorted(f"{node} {device}" for _, node, device in idle if (device == "cpu") in missed)

    @property
    def doubtful(self) -> list[Ratio]:
        """Those that look like a regression, but cannot be told from noise."""
        return [each for each in self.ratios if each.outcome == "inconclusive" and each.value < 1 - self.margin]

    @property
    def verdict(self) -> Verdict:
        """It fails on a regression, and is incomplete where one could be hiding."""
        if any(row.status == "failed" for row in self.lost) or any(each.outcome == "slower" for each in self.ratios):
            return "fail"
        return "incomplete" if self.lost or self.vanished or self.doubtful or not self.ratios else "pass"


def _metric(row: Measurement) -> tuple[Problem, str | None, str | None, bool | None]:
    return row.problem, row.metric, row.unit, row.higher_is_better


def _logs(row: Measurement) -> list[float]:
    return [log(value) if row.higher_is_better else -log(value) for value in row.repeat_values]


def _units(rows: Rows) -> list[float]:
    """What varies independently: one device's processes, or else the devices, whose own repeats resemble each other."""
    return _logs(rows[0]) if len(rows) == 1 else [stats.mean(_logs(row)) for row in rows]


def _estimate(contrast: Contrast) -> Estimate:
    a, b = _units(contrast.a), _units(contrast.b)
    if contrast.is_paired:
        return ratios.paired([after - before for before, after in zip(a, b, strict=True)])
    if len(contrast.a) == 1 < len(contrast.b):
        return ratios.one_against_many(a, b)
    if len(contrast.b) == 1 < len(contrast.a):
        reverse = ratios.one_against_many(b, a)
        return replace(reverse, centre=-reverse.centre)
    return ratios.unpaired(a, b)


def _ratio(contrast: Contrast, tests: int, margin: float) -> Ratio:
    estimate = _estimate(contrast)
    interval = estimate.interval(tests)
    ratio = Ratio(contrast, exp(estimate.centre), interval, "inconclusive", None)
    before, after = ([(row.key, row.device, row.measured_at) for row in side] for side in (contrast.a, contrast.b))
    if before == after:
        ratio = replace(ratio, note=SAME_RECORDS)
    if not interval or min(contrast.repeats) < FEWEST_REPEATS:
        return replace(ratio, note=ratio.note or f"under {FEWEST_REPEATS} repeats")
    return replace(ratio, outcome=ratios.outcome(*interval, margin))


def decide(contrasts: Sequence[Contrast], margin: float) -> list[Ratio]:
    """The ratios, with intervals that hold all at once."""
    tests = max(1, sum(min(each.repeats) >= FEWEST_REPEATS for each in contrasts))
    return [_ratio(each, tests, margin) for each in contrasts]


def _contrasts(a: Rows, b: Rows, by_device_name: bool) -> Iterator[Contrast]:
    """Of one problem. A device that both sides have is set against itself; otherwise each model against its like."""
    left, right = (
        {row.device if by_device_name else (row.site, row.node, row.device): row for row in side} for side in (a, b)
    )
    pairs = [(row, right[place]) for place, row in left.items() if place in right]
    for same in grouped(pairs, lambda pair: (pair[0].model, pair[1].model)).values():
        each_alone = [Contrast([before], [after]) for before, after in same]
        if len(same) >= FEWEST_REPEATS:
            yield Contrast([pair[0] for pair in same], [pair[1] for pair in same], is_paired=True)
            each_alone = [replace(each, is_detail=True) for each in each_alone if min(each.repeats) >= FEWEST_REPEATS]
        yield from each_alone
    if not pairs:
        models_a, models_b = (grouped(side, lambda row: row.model) for side in (a, b))
        alike = [(model, model) for model in models_a if model in models_b]
        for before, after in alike or product(models_a, models_b):
            yield Contrast(models_a[before], models_b[after])


def why_unmatched(row: Measurement, others: Mapping[Problem, Rows], name: str) -> str:
    """What keeps `row` from the nearest of the other side's results."""
    if same := others.get(row.problem):
        if not any(each.value for each in same):
            return f"{name} has no passed result of it"
        if all(_metric(each) != _metric(row) for each in same if each.value):
            return f"{name} has it as {same[0].metric} in {same[0].unit}"
        return f"{name} has no passed result of it on this device"

    def differences(problem: Problem) -> list[str]:
        ours, theirs = option_words(row.options), option_words(problem.options)
        found = [word for word in theirs if word not in ours] or [f"no {word}" for word in ours if word not in theirs]
        found += [f"workload version {problem.workload_version}"] * (problem.workload_version != row.workload_version)
        return found + [f"on {problem.kind}"] * (problem.kind != row.kind)

    nearest = min((differences(each) for each in others if each.workload == row.workload), key=len, default=None)
    return f"the nearest in {name} has {', '.join(nearest)}" if nearest else f"{name} has no {row.workload}"


def omissions(side: Side, other: Side, used: Iterable[Measurement]) -> Iterator[Omission]:
    yield from side.omitted
    taken, others = set(used), grouped(other.rows, lambda row: row.problem)
    set_aside = {each.row.problem for each in other.omitted}
    for same in grouped((row for row in side.rows if row not in taken), _metric).values():
        is_set_aside = same[0].problem in set_aside and same[0].problem not in others
        why = (
            f"its partner in {other.name} was left out" if is_set_aside else why_unmatched(same[0], others, other.name)
        )
        for row in same:
            own = "its value is not above 0" if row.status == "passed" else f"{row.status}: {row.reason}"
            yield Omission(side.name, row, why if is_usable(row) else own.removesuffix(": None"))


def is_usable(row: Measurement) -> bool:
    return bool(row.value) and min(row.repeat_values, default=0) > 0


def without_sums(side: Side) -> Side:
    """A sum over devices would only test its parts a second time."""
    return replace(side, rows=[row for row in side.rows if row.scope != "sum"])


def compare(a: Side, b: Side, margin: float = ratios.MARGIN) -> Comparison:
    a, b = without_sums(a), without_sums(b)
    left, right = (grouped(filter(is_usable, side.rows), _metric) for side in (a, b))
    single_nodes = all(len({(row.site, row.node) for row in side.rows}) == 1 for side in (a, b))
    contrasts = [each for key in left if key in right for each in _contrasts(left[key], right[key], single_nodes)]
    found = sorted(decide(contrasts, margin), key=lambda each: get_args(Outcome).index(each.outcome))
    omitted = [
        *omissions(a, b, (row for each in contrasts for row in each.a)),
        *omissions(b, a, (row for each in contrasts for row in each.b)),
    ]
    return Comparison(a, b, margin, found, omitted)
