"""Reads a card's error counters before and after a burn, and says what they show."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import median
from typing import Any

import pynvml as nvml

from seatrial.model.outcome import Vital
from seatrial.model.system import Gpu
from seatrial.model.units import show_duration, show_number
from seatrial.node import cards
from seatrial.node.readings import read_all
from seatrial.node.telemetry import Meter

LASTING = ("card", "uncorrected ECC errors", "Xid events", "NVLinks up")
"""Faults that stay with the card: wrong data, a crash, or a loss that a later burn would take for the normal state."""
CORRECTED_ECC_ALLOWED = 100
REPLAYS_PER_MINUTE_ALLOWED = 8
SLOWDOWN_SECONDS_ALLOWED = 1.0
COLLAPSE = 0.6
_RATE_WINDOW = 10
_PROGRAM_XIDS = {13, 31, 43, 45}
"""These follow a faulty or killed program, perhaps another user's. If the program was ours, its crash is the fault."""


def _counters(gpu: Gpu) -> tuple[dict[str, Any], dict[str, str]]:
    def card() -> Any:
        return cards.handle(gpu.card_uuid)

    def ecc(kind: int) -> Callable[[], Any]:
        return lambda: nvml.nvmlDeviceGetTotalEccErrors(card(), kind, nvml.NVML_VOLATILE_ECC)

    def retired_pages() -> tuple[int, int, int, int]:
        """What cards before Ampere have for remapped rows, in the same form."""
        causes = (
            nvml.NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS,
            nvml.NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR,
        )
        corrected, uncorrected = (len(nvml.nvmlDeviceGetRetiredPages(card(), cause)) for cause in causes)
        return corrected, uncorrected, nvml.nvmlDeviceGetRetiredPagesPendingStatus(card()), 0

    spares: dict[str, Callable[[], Any]] = {"remapped rows": lambda: nvml.nvmlDeviceGetRemappedRows(card())}
    if float(gpu.capability or "inf") < 8:
        spares = {"retired pages": retired_pages}
    return read_all(
        {
            "card": lambda: nvml.nvmlDeviceGetMemoryInfo(cards.handle(gpu.uuid)).total,
            "uncorrected ECC errors": ecc(nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
            "corrected ECC errors": ecc(nvml.NVML_MEMORY_ERROR_TYPE_CORRECTED),
            **spares,
            "recovery": lambda: cards.field_value(card(), nvml.NVML_FI_DEV_GET_GPU_RECOVERY_ACTION),
            "PCIe replays": lambda: nvml.nvmlDeviceGetPcieReplayCounter(card()),
            "NVLinks up": lambda: cards.nvlinks_up(card()),
            "vGPU licence": lambda: cards.is_licensed(card()),
        }
    )


def _vital(name: str, is_fault: bool, evidence: str, value: float | None = None) -> Vital:
    return Vital(name=name, state="fault" if is_fault else "ok", evidence=evidence, value=value)


def _judge_counter(name: str, before: Any, after: Any, minutes: float) -> Vital | None:
    course = f"{before} before, {after} after"
    match name:
        case "uncorrected ECC errors":
            return _vital(name, after > 0, course, after)
        case "corrected ECC errors":
            return _vital(name, after - before > CORRECTED_ECC_ALLOWED, course, after - before)
        case "PCIe replays":
            return _vital(name, after - before > REPLAYS_PER_MINUTE_ALLOWED * max(minutes, 1), course, after - before)
        case "NVLinks up":
            return _vital(name, after < before, course, after)
        case "recovery":
            return _vital(
                name, after != 0, f"the driver asks for a reset or reboot (action {after})" if after else "none"
            )
        case "remapped rows" | "retired pages":
            rows_before, rows, pending, failed = sum(before[:2]), sum(after[:2]), after[2], after[3]
            trouble = ", remapping failed" if failed else ", one waits for a reset" if pending else ""
            return _vital(
                name, rows > rows_before or bool(trouble), f"{rows_before} before, {rows} after{trouble}", rows
            )
        case "vGPU licence" if after is not None:
            return _vital(name, not (before and after), "held" if before and after else "not held, so it is throttled")
    return None


class Examination:
    """A card's health from the moment that this is made."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._before, self._unreadable = _counters(gpu)
        self._events, self._no_events = read_all({"Xid events": self._listen})

    def _listen(self) -> Any:
        events = nvml.nvmlEventSetCreate()
        nvml.nvmlDeviceRegisterEvents(cards.handle(self._gpu.card_uuid), nvml.nvmlEventTypeXidCriticalError, events)
        return events

    def _xids(self) -> Vital:
        if self._no_events:
            return Vital(name="Xid events", state="unknown", evidence=self._no_events["Xid events"])
        seen = set()
        try:
            for _ in range(1000):
                seen.add(nvml.nvmlEventSetWait(self._events["Xid events"], 0).eventData)
        except nvml.NVMLError as error:
            if not seen and not isinstance(error, nvml.NVMLError_Timeout):
                return Vital(name="Xid events", state="unknown", evidence=f"NVML: {error}")
        evidence = ", ".join(f"Xid {xid}" for xid in sorted(seen)) or "none"
        return _vital("Xid events", bool(seen - _PROGRAM_XIDS), evidence, len(seen))

    def finish(self, seconds: float) -> list[Vital]:
        after, unreadable = _counters(self._gpu)
        # Any counter that has fallen silent counts: it may be the one that had something to tell.
        for name in self._before:
            if name in unreadable:
                evidence = f"it answered before the burn but not after it ({name}: {unreadable[name]})"
                return [_vital("card", True, evidence), self._xids()]
        vitals = [
            Vital(name=name, state="unknown", evidence=why) for name, why in (unreadable | self._unreadable).items()
        ]
        judged = (
            _judge_counter(name, was, after[name], seconds / 60) for name, was in self._before.items() if name in after
        )
        vitals += filter(None, judged)
        return [*vitals, self._xids()]


def under_load(meter: Meter) -> Iterator[Vital]:
    """What a card's sensors showed. The link is judged later, against what the config expects."""
    if "throttle" in meter.peak:
        slowed: Mapping[str, float] = {why: s for why, s in meter.throttled.items() if why != "power cap"}
        evidence = ", ".join(f"{why} for {show_duration(seconds)}" for why, seconds in slowed.items()) or "none"
        # NVML also reports a hardware slowdown for a moment while clocks change, so its moments do not add up.
        longest = max((meter.longest[why] if why == "hardware slowdown" else s for why, s in slowed.items()), default=0)
        yield _vital("slowdown", longest > SLOWDOWN_SECONDS_ALLOWED, evidence, longest)
    else:
        yield Vital(name="slowdown", state="unknown", evidence="the card does not report why its clocks drop")
    for sensor in ("pcie_generation", "pcie_width"):
        best = meter.peak.get(sensor)
        evidence = f"{best:g} under load" if best else "the card does not report it"
        yield Vital(name=sensor, state="ok" if best else "unknown", evidence=evidence, value=best)


def steadiness(rates: Sequence[float], unit: str) -> Vital:
    """Whether the rate collapsed: its worst stretch of a few seconds against its best."""
    starts = range(0, len(rates) - _RATE_WINDOW + 1, _RATE_WINDOW // 2)
    stretches = [median(rates[start : start + _RATE_WINDOW]) for start in starts]
    if len(stretches) < 3:
        return Vital(name="rate", state="unknown", evidence="the burn was too short to show a collapse")
    low, high = min(stretches), max(stretches)
    evidence = f"between {show_number(low)} and {show_number(high)} {unit}"
    return _vital("rate", low < COLLAPSE * high, f"collapsed: {evidence}" if low < COLLAPSE * high else evidence)
