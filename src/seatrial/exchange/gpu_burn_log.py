"""Reads gpu-burn's output. Its own OK is not enough: it also says that of a card that did no work, or died."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from seatrial.exchange.reading import OTHER_PROBLEM, Part, Reading, moment, number, some_gpu
from seatrial.exchange.snapshot import Traits
from seatrial.model.outcome import Check
from seatrial.model.record import HEADLINE, Metric

_TRAITS = Traits(name="burn", summary="A burn by another tool", version=OTHER_PROBLEM, unit="GFLOP/s", apart=("tool",))
_CARD = re.compile(r"\bGPU (\d{1,4}): (.{1,100}?) \(UUID: ([\w-]+)\)")
_PROGRESS = re.compile(r"(\d{1,3}\.\d)%\s+proc'd:(.*?)errors:(.*?)(?:temps:(.*))?$")
_WORK = re.compile(r"(?<![\w-])(-?\d{1,20})(K?)(?: \((\S{1,30}) Gflop/s\))?")
_ERRORS = re.compile(r"(-?\d{1,20})\s*(?:\((WARNING|DIED)!\))?")
_TEMPERATURE = re.compile(r"(\d{1,3}) C|--")
_SETUP = re.compile(r"Initialized device (\d{1,4}) with .*using (FLOATS|DOUBLES)(, using Tensor Cores)?")
_TESTED = re.compile(r"Tested (\d{1,4}) GPUs:")
_VERDICT = re.compile(r"\bGPU (\d{1,4}): (OK|FAULTY)\b")


@dataclass
class _Lane:
    products: int = 0
    rate: float = 0
    errors: bool = False
    """At any time. The count starts again after each summary, and can wrap below zero."""
    died: bool = False
    hottest: int | None = None
    verdict: str | None = None
    advanced_at: float = 0
    longest_batch: float = 0
    """Both in per cent of the run."""

    def has_stalled(self, percent: float) -> bool:
        """gpu-burn goes on showing the last count and rate of a card that hangs, and calls it OK."""
        return percent - self.advanced_at > max(3 * self.longest_batch, 10)


@dataclass
class _Run:
    cards: dict[int, tuple[str, str]] = field(default_factory=dict)
    lanes: dict[int, _Lane] = field(default_factory=dict)
    devices: set[int] = field(default_factory=set)
    options: dict[str, str | bool] = field(default_factory=dict)
    times: list[datetime] = field(default_factory=list)
    percent: float = 0
    reports: int = 0
    is_over: bool = False

    def lane(self, index: int) -> _Lane:
        return self.lanes.setdefault(index, _Lane())

    def advance(self, progress: re.Match[str]) -> None:
        self.percent, self.reports = float(progress[1]), self.reports + 1
        for index, (products, thousands, rate) in enumerate(_WORK.findall(progress[2])):
            lane = self.lane(index)
            before, lane.products, lane.rate = lane.products, int(products) * (1000 if thousands else 1), number(rate)
            if lane.products != before or thousands:  # a count in thousands may stand still while work goes on
                lane.longest_batch = max(lane.longest_batch, self.percent - lane.advanced_at)
                lane.advanced_at = self.percent
            lane.died |= lane.products < 0
        for index, (count, alarm) in enumerate(_ERRORS.findall(progress[3])[: len(self.lanes)]):
            self.lane(index).errors |= int(count) != 0 or alarm == "WARNING"
            self.lane(index).died |= alarm == "DIED"
        for index, degrees in enumerate(_TEMPERATURE.findall(progress[4] or "")[: len(self.lanes)]):
            if degrees:
                self.lane(index).hottest = max(int(degrees), self.lane(index).hottest or 0)


def _runs(text: str) -> Iterator[_Run]:
    run = _Run()
    for line in (line[-4000:] for line in text.split("\n") if line):
        progress = _PROGRESS.search(line) if "proc'd:" in line else None
        card, setup, tested = _CARD.search(line), _SETUP.search(line), _TESTED.search(line)
        starts_again = (progress and float(progress[1]) < run.percent) or (card and run.lanes)
        if starts_again or (run.is_over and (progress or card or setup or tested)):
            yield run
            run = _Run()
        if progress:
            run.advance(progress)
        if card:
            run.cards[int(card[1])] = card[2], card[3]
        elif setup:
            run.devices.add(int(setup[1]))
            run.options |= {"precision": "fp64" if setup[2] == "DOUBLES" else "fp32", "tensor": bool(setup[3])}
        elif tested:
            run.is_over = True
            for index in range(int(tested[1])):
                run.lane(index)
        elif (match := re.search(r"Summary at:(.+)", line)) and (time := moment(match[1])):
            run.times.append(time)
        elif (match := _VERDICT.search(line)) and (lane := run.lane(int(match[1]))).verdict != "FAULTY":
            lane.verdict = match[2]
    yield run


def _part(run: _Run, index: int, lane: _Lane) -> Part:
    # With -i, the one card that was burnt is reported as GPU 0.
    is_single = len(run.lanes) == 1 and len(run.devices) == 1
    card = next(iter(run.devices)) if is_single else index
    is_known = card in run.cards and (is_single or len(run.cards) == len(run.lanes))
    gpu = some_gpu(f"gpu:{card}", *(run.cards[card] if is_known else ()))
    place = {"gpu": gpu, "facts": {"products": str(lane.products), "progress records": str(run.reports)}}
    wrong = (
        "gpu-burn says FAULTY"
        if lane.verdict == "FAULTY"
        else "gpu-burn counted errors"
        if lane.errors
        else "its process died under load"
        if lane.died
        else None
    )
    doubt = (
        "the log ends before gpu-burn's verdict"
        if not lane.verdict
        else "gpu-burn says OK, but the log shows no work done"
        if not (lane.products > 0 and lane.rate > 0)
        else f"gpu-burn says OK, but the card finished nothing after {lane.advanced_at:g}% of the run"
        if lane.has_stalled(run.percent)
        else None
    )
    if doubt and not wrong:
        return Part.model_validate(place | {"status": "error", "reason": doubt})
    detail = wrong or f"gpu-burn says OK: {lane.products:,} products agreed with the first of their batch"
    return Part.judged(Check(passed=not wrong, detail=detail), **place)


def _reading(run: _Run) -> Reading:
    lanes = sorted(run.lanes.items()) or [(index, _Lane()) for index in sorted(run.devices) or [0]]
    parts = [_part(run, index, lane) for index, lane in lanes]
    proven = [(rank, lane) for rank, (_, lane) in enumerate(lanes) if parts[rank].status == "passed"]
    metrics = [Metric.of(HEADLINE, _TRAITS.unit, True, rank, [lane.rate]) for rank, lane in proven]
    if len(proven) == len(parts) > 1:
        metrics.insert(0, Metric.of(HEADLINE, _TRAITS.unit, True, None, [sum(lane.rate for _, lane in proven)]))
    metrics += [
        Metric.of("peak_temperature", "°C", False, rank, [lane.hottest]) for rank, lane in proven if lane.hottest
    ]
    return Reading(
        tool="gpu-burn",
        traits=_TRAITS,
        options={"tool": "gpu-burn", **run.options},
        parts=tuple(parts),
        metrics=tuple(metrics),
        started_at=min(run.times, default=None),
        finished_at=max(run.times, default=None),
    )


def read(text: str) -> Iterator[Reading]:
    if re.search(r"proc'd:|Tested \d+ GPUs:|Initialized device \d+ with", text):
        # A list of cards alone may be nvidia-smi's.
        yield from (_reading(run) for run in _runs(text) if run.lanes or run.devices or run.is_over)
