"""Threads share the rows."""
# mypy: disable-error-code="untyped-decorator"

from typing import Any

import numba
import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import inlined, threaded, vectorised
from seatrial.workloads._kernel.grid import sweeps
from seatrial.workloads.stencil import StencilOptions
from seatrial.workloads.stencil.problem import CENTRE, CORNER, SIDE


@inlined
def _cell(north: Array, here: Array, south: Array, west: int, x: int, east: int) -> Any:
    sides = north[x] + south[x] + here[west] + here[east]
    return CENTRE * here[x] + SIDE * sides + CORNER * (north[west] + north[east] + south[west] + south[east])


@vectorised
def _row(north: Array, here: Array, south: Array, out: Array) -> None:
    last = len(out) - 1
    for x in range(last - 1):
        out[x + 1] = _cell(north, here, south, x, x + 1, x + 2)
    out[0], out[last] = _cell(north, here, south, 0, 0, 1), _cell(north, here, south, last - 1, last, last)


@threaded
def _sweep(field: Array, out: Array) -> None:
    for row in numba.prange(len(field)):
        y: Any = np.intp(row)
        _row(field[max(y - 1, 0)], field[y], field[min(y + 1, len(field) - 1)], out[y])


def bind(options: StencilOptions, start: Array, end: Array, spare: Array) -> Step:
    return sweeps(_sweep, options.sweeps, start, end, spare)
