"""Launches sweep.cu."""

from typing import Any

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import blocks, launchers
from seatrial.workloads._kernel.grid import sweeps
from seatrial.workloads.stencil import StencilOptions
from seatrial.workloads.stencil.problem import CENTRE, CORNER, SIDE

_THREADS, _ROWS = 512, 16
"""Wide, because at an odd side each row of a block shares its first and last sector with another block."""


def bind(options: StencilOptions, start: Any, end: Any, spare: Any) -> Step:
    (sweep,) = launchers(__file__, "sweep.cu", "sweep", THREADS=_THREADS, ROWS=_ROWS, SIZE=len(start))
    grid = blocks(len(start), _THREADS), blocks(len(start), _ROWS)
    return sweeps(lambda field, out: sweep(grid, field, out, CENTRE, SIDE, CORNER), options.sweeps, start, end, spare)
