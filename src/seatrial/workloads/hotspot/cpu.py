"""Threads share the rows."""
# mypy: disable-error-code="untyped-decorator"

from typing import Any

import numba
import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import inlined, threaded
from seatrial.workloads._kernel.grid import sweeps
from seatrial.workloads.hotspot import HotspotOptions
from seatrial.workloads.hotspot.problem import AMBIENT, SIDEWAYS, UPWARDS, WARMING


@inlined
def _cell(north: Array, here: Array, south: Array, power: Array, west: int, x: int, east: int) -> Any:
    own = here[x]
    around = (north[x] - own) + (south[x] - own) + (here[west] - own) + (here[east] - own)
    return own + WARMING * (power[x] + SIDEWAYS * around + UPWARDS * (AMBIENT - own))


@numba.njit(cache=True)
def _row(north: Array, here: Array, south: Array, power: Array, out: Array) -> None:
    last = len(out) - 1
    for x in range(last - 1):
        out[x + 1] = _cell(north, here, south, power, x, x + 1, x + 2)
    out[0] = _cell(north, here, south, power, 0, 0, 1)
    out[last] = _cell(north, here, south, power, last - 1, last, last)


@threaded
def _sweep(heat: Array, power: Array, out: Array) -> None:
    for row in numba.prange(len(heat)):
        y: Any = np.intp(row)
        _row(heat[max(y - 1, 0)], heat[y], heat[min(y + 1, len(heat) - 1)], power[y], out[y])


def bind(options: HotspotOptions, start: Array, power: Array, end: Array, spare: Array) -> Step:
    return sweeps(lambda heat, out: _sweep(heat, power, out), options.sweeps, start, end, spare)
