"""Reads HPL's output: netlib's, the vendors' variants of it, the section of HPC Challenge, and HPL-MxP's.

Patterns are searched for within a line, because launchers put ranks and times in front of it.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from pydantic import ValidationError

from seatrial.exchange.reading import Part, Reading, Unreadable, moment, number, on_gpus, ours
from seatrial.model.outcome import Check
from seatrial.model.record import HEADLINE, Metric, Status
from seatrial.workloads.hpl.options import THRESHOLD
from seatrial.workloads.hpl.sizing import operations

_SIZE = r"(\d{1,9})"
_BANNER = re.compile(r"\b(HPLinpack(?: \d\S*)?|HPL-(?:MxP-|AI-)?NVIDIA \S+|HPL-MxP \(mixed precision)[^-]{0,40}\s--\s")
_COLUMNS = re.compile(r"T/V\s+N\s+NB\s+P\s+Q\s+Time\s+Gflops", re.I)
_ROW = re.compile(rf"\b(W[RC][0-9A-Z]{{0,12}})\s+{_SIZE}\s+{_SIZE}\s+{_SIZE}\s+{_SIZE}\s+(\S+)\s+([^\s(]+)")
_RESIDUAL = re.compile(r"\|\|Ax-b\|\|_oo\s*/[^=]{1,100}=\s*(\S+)\s+\.{3,}\s*(PASSED|FAILED)")
_THRESHOLD = re.compile(r"(?:scaled residuals are less than|\bThreshold[ .]{1,80}=)\s*(\S+)")
_TIME = re.compile(r"HPL_pdgesv\(\) (start|end) time\s+(.+)")
_FOOTER = re.compile(rf"\b{_SIZE} tests (completed and failed|skipped because)")
_GRID = rf"N = {_SIZE}, NB = {_SIZE}, (?:NPROW|P) = {_SIZE}, (?:NPCOL|Q) = {_SIZE}"
_MXP_HEADING = re.compile(r"\*\* HPL (?:MxP|AI) (?:Settings|Result)")
_MXP_GRID = re.compile(rf"{_GRID}(?:, SLOPPY-TYPE = (\w+))?")
_MXP_RATE = re.compile(r"(LU )?GFLOPS = ([^\s,]+), per GPU")
_OWN_MXP = re.compile(rf"HPL-MxP: {_GRID}: (\S+) s with refinement, (\S+) mixed")
_OWN_ERROR = re.compile(rf"HPL ERROR: no result for {_GRID}")
_STAMP = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\.\d{3}\s*$")
_HOSTNAME = re.compile(r"Hostname: '([^']+)'")


@dataclass(frozen=True)
class _Setting:
    """What the lines before a result say about it."""

    tool: str = "HPL"
    mode: str = "fp64"
    on_gpus: bool = False
    threshold: float = THRESHOLD
    mapping: str = "row"
    node: str | None = None


@dataclass
class _Result:
    setting: _Setting
    line: int
    sizes: tuple[int, ...] = ()
    seconds: str | None = None
    rate: str | None = None
    lu_rate: str | None = None
    residuals: list[tuple[float, str]] = field(default_factory=list)
    times: dict[str, datetime | None] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)
    lost: tuple[Status, str] | None = None
    """For a test that the file counts but does not show."""


class _Scanner:
    def __init__(self) -> None:
        self.setting, self.results = _Setting(), list[_Result]()
        self._open: _Result | None = None
        self._run_start = 0
        self._awaits: int | None = None
        """The line of a banner or heading that no result has followed yet."""
        self._stamp: datetime | None = None

    def _begin(self, line: int, sizes: tuple[str, ...] = (), **setting: str) -> _Result:
        self._open = _Result(replace(self.setting, **setting), line, tuple(map(int, sizes)))  # type: ignore[arg-type]
        self._awaits = None
        self.results.append(self._open)
        return self._open

    def end_run(self) -> None:
        if self._awaits is not None:
            self._begin(self._awaits).lost = "error", "a run began, and the file has no result of it"
        self._open, self._run_start = None, len(self.results)

    def _banner(self, line: int, title: str) -> None:
        # NVIDIA prints its own banner just above netlib's.
        if not (title.startswith("HPLinpack") and self._awaits and self.setting.on_gpus and line - self._awaits < 6):
            self.end_run()
            mode = "mxp" if re.search("MxP|-AI", title) else "fp64"
            self.setting = _Setting(title.partition(" (")[0], mode, "NVIDIA" in title, node=self.setting.node)
        self._awaits = line

    def _footer(self, line: int, count: int, kind: str) -> None:
        shown = self.results[self._run_start :]
        failed = sum(any(word == "FAILED" for _, word in each.residuals) for each in shown)
        if kind == "completed and failed" and count > failed:
            self._begin(line).lost = "failed", f"HPL counts {count} failed tests, and the file shows {failed}"
        elif kind == "skipped because" and count > sum(bool(each.lost) for each in shown):
            self._begin(line).lost = "skipped", f"HPL skipped {count} tests"
        self._open = None

    def _residual(self, line: int, value: str, word: str) -> None:
        result = self._open
        # HPL-MxP gives the residual first. HPL 1 gives three for one result, on neighbouring lines.
        if not result or (result.residuals and line > result.line + 1):
            result = self._begin(line)
            result.times["end"] = self._stamp
        result.residuals.append((number(value), word))
        result.line = line

    def _of_result(self, line: int, text: str) -> None:
        if match := _ROW.search(text):
            result = self._begin(line, match.groups()[1:5], mapping="row" if match[1][1] == "R" else "column")
            result.seconds, result.rate, result.facts["variant"] = match[6], match[7], match[1]
        elif match := _RESIDUAL.search(text):
            self._residual(line, match[1], match[2])
        elif match := _OWN_MXP.search(text):
            result = self._begin(line, match.groups()[:4], mode="mxp")
            result.seconds, result.rate = match[5], match[6]
        elif match := _OWN_ERROR.search(text):
            self._begin(line, match.groups()).lost = "error", text[match.start() :].strip()
        elif self.setting.mode == "mxp" and (match := _MXP_GRID.search(text)):
            result = self._open if self._open and not self._open.sizes else self._begin(line)
            result.sizes = tuple(map(int, match.groups()[:4]))
            result.facts |= {"low precision": match[5]} if match[5] else {}
        elif self._open and (match := _MXP_RATE.search(text)):
            setattr(self._open, "lu_rate" if match[1] else "rate", match[2])
        elif self._open and (match := _TIME.search(text)):
            self._open.times[match[1]] = moment(match[2])
        elif match := _FOOTER.search(text):
            self._footer(line, int(match[1]), match[2])

    def read(self, line: int, text: str) -> None:
        if match := _BANNER.search(text):
            self._banner(line, match[1])
        elif _COLUMNS.search(text):
            self._open, self._awaits = None, self._awaits or line
            self.setting = replace(self.setting, on_gpus=self.setting.on_gpus or "per GPU" in text)
        elif "Begin of HPL section" in text:  # HPC Challenge prints the banner at its top as well
            self._awaits = None
        elif _MXP_HEADING.search(text):
            self.setting = replace(self.setting, mode="mxp", on_gpus=True)
        elif re.search(r"\*\* test loop \d+ of \d+ starts", text):
            self._open, self._awaits = None, self._awaits or line
        elif re.search(r"rocHPL|Final Score:", text):
            self.setting = replace(self.setting, on_gpus=True)
            if self._open:
                self._open.setting = replace(self._open.setting, on_gpus=True)
        elif (match := _THRESHOLD.search(text)) and number(match[1]) > 0:
            self.setting = replace(self.setting, threshold=min(number(match[1]), THRESHOLD))
        elif match := re.search(r"--order\s*=\s*(row|col)", text):
            self.setting = replace(self.setting, mapping="row" if match[1] == "row" else "column")
        elif match := _HOSTNAME.search(text):
            self.setting = replace(self.setting, node=match[1])
        elif match := _STAMP.search(text):
            self._stamp = moment(match[1])
        else:
            self._of_result(line, text)


def _doubt(result: _Result) -> str | None:
    """Why a result whose residual did not fail is still not a pass."""
    if not result.residuals:
        return "it has no residual line, so nothing shows that its answer was right"
    if not result.sizes or result.rate is None:
        return "a residual passed, and its result is missing"
    if not (rate := number(result.rate)) > 0:
        return f"its rate is {result.rate}"
    # Seconds are printed to two places, and rates to four digits.
    seconds = operations(result.sizes[0]) / 1e9 / rate
    if result.seconds is not None and not abs(number(result.seconds) - seconds) <= 0.011 + 0.02 * seconds:
        return f"{result.rate} GFLOP/s does not follow from N = {result.sizes[0]} in {result.seconds} s"
    return None


def _part(result: _Result) -> Part:
    limit = result.setting.threshold
    if result.lost:
        return Part(status=result.lost[0], reason=result.lost[1], facts=result.facts)
    errors = [error if error >= 0 else math.inf for error, _ in result.residuals]  # NaN would get lost in max()
    check = Check.within("scaled residual", max(errors, default=0), limit)
    if any(word == "FAILED" for _, word in result.residuals):
        check = check.model_copy(update={"passed": False, "detail": f"HPL says FAILED: {check.detail}"})
    if check.passed and (doubt := _doubt(result)):
        return Part(status="error", reason=doubt, facts=result.facts)
    return Part.judged(check, facts=result.facts)


def _reading(result: _Result) -> Reading:
    setting, part = result.setting, _part(result)
    sizes = dict(zip(("n", "nb", "p", "q"), result.sizes, strict=False))
    try:
        traits, options = ours("hpl", mode=setting.mode, mapping=setting.mapping, threshold=setting.threshold, **sizes)
    except ValidationError:
        raise Unreadable(f"line {result.line}: N, NB, P and Q cannot be {result.sizes}. Mend or remove it.") from None
    figures = ((HEADLINE, result.rate), ("lu_rate", result.lu_rate)) if part.status == "passed" else ()
    return Reading(
        tool=setting.tool,
        traits=traits,
        options=options,
        node=setting.node,
        parts=on_gpus(part, math.prod(result.sizes[2:])) if setting.on_gpus else (part,),
        metrics=tuple(
            Metric.of(name, traits.unit, True, None, [number(text)])
            for name, text in figures
            if text and number(text) > 0
        ),
        started_at=result.times.get("start"),
        finished_at=result.times.get("end"),
    )


def read(text: str) -> Iterator[Reading]:
    if not re.search(r"HPLinpack|HPL[- ]MxP|NVIDIA accelerated HPL|T/V\s|\|\|Ax-b\|\|", text):
        return
    scanner = _Scanner()
    for line, content in enumerate(text.split("\n"), 1):
        if content:
            scanner.read(line, content[-1000:])
    scanner.end_run()
    yield from map(_reading, scanner.results)
