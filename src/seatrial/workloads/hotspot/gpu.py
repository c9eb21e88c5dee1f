"""Launches warm.cu."""

from typing import Any

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import blocks, launchers
from seatrial.workloads._kernel.grid import sweeps
from seatrial.workloads.hotspot import HotspotOptions
from seatrial.workloads.hotspot.problem import AMBIENT, SIDEWAYS, UPWARDS, WARMING

_THREADS, _ROWS = 256, 8


def bind(options: HotspotOptions, start: Any, power: Any, end: Any, spare: Any) -> Step:
    (warm,) = launchers(__file__, "warm.cu", "warm", THREADS=_THREADS, ROWS=_ROWS)
    grid, chip = (blocks(len(start), _THREADS), blocks(len(start), _ROWS)), (WARMING, SIDEWAYS, UPWARDS, AMBIENT)
    return sweeps(lambda heat, out: warm(grid, heat, power, out, len(heat), *chip), options.sweeps, start, end, spare)
