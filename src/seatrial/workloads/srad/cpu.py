"""Threads share bands of rows. The coefficients are kept for two rows only, so a sweep is one pass over memory."""
# mypy: disable-error-code="untyped-decorator"

from typing import Any

import numba
import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import inlined, threaded, vectorised
from seatrial.workloads._kernel.grid import sweeps
from seatrial.workloads.srad import SradOptions
from seatrial.workloads.srad.problem import CORNER, RATE

_Rows = tuple[Array, Array, Array]
_ONE, _HALF, _QUARTER = np.float32(1), np.float32(0.5), np.float32(0.25)


@inlined
def _around(image: Array, y: int) -> _Rows:
    last = len(image) - 1
    return image[max(y - 1, 0)], image[min(y, last)], image[min(y + 1, last)]


@inlined
def _steps(rows: _Rows, west: int, x: int, east: int) -> tuple[Any, Any, Any, Any]:
    north, here, south = rows
    return north[x] - here[x], south[x] - here[x], here[west] - here[x], here[east] - here[x]


@inlined
def _coefficient(rows: _Rows, speckle: Any, west: int, x: int, east: int) -> Any:
    n, s, w, e = _steps(rows, west, x, east)
    rise = _QUARTER * (n + s + w + e)
    spread, level = _HALF * (n * n + s * s + w * w + e * e) - rise * rise, (rows[1][x] + rise) * (rows[1][x] + rise)
    return min(speckle * (_ONE + speckle) * level / (speckle * speckle * level + spread), _ONE)


@inlined
def _cell(rows: _Rows, own: Array, below: Array, west: int, x: int, east: int) -> Any:
    n, s, w, e = _steps(rows, west, x, east)
    return rows[1][x] + RATE * (own[x] * (n + w) + below[x] * s + own[east] * e)


@vectorised
def _coefficients(rows: _Rows, speckle: Any, out: Array) -> None:
    last = len(out) - 1
    for x in range(last - 1):
        out[x + 1] = _coefficient(rows, speckle, x, x + 1, x + 2)
    out[0], out[last] = _coefficient(rows, speckle, 0, 0, 1), _coefficient(rows, speckle, last - 1, last, last)


@vectorised
def _update(rows: _Rows, own: Array, below: Array, out: Array) -> None:
    last = len(out) - 1
    for x in range(last - 1):
        out[x + 1] = _cell(rows, own, below, x, x + 1, x + 2)
    out[0], out[last] = _cell(rows, own, below, 0, 0, 1), _cell(rows, own, below, last - 1, last, last)


@vectorised
def _band(image: Array, speckle: Any, top: int, bottom: int, out: Array) -> None:
    kept = np.empty((2, len(image)), np.float32)
    _coefficients(_around(image, top), speckle, kept[top % 2])
    for y in range(top, bottom):
        _coefficients(_around(image, y + 1), speckle, kept[1 - y % 2])
        _update(_around(image, y), kept[y % 2], kept[1 - y % 2], out[y])


@threaded
def _diffuse(image: Array, speckle: Any, bands: int, out: Array) -> None:
    for thread in numba.prange(bands):
        band = np.intp(thread)
        _band(image, speckle, len(image) * band // bands, len(image) * (band + 1) // bands, out)


def _sweep(image: Array, out: Array) -> None:
    corner = image[:CORNER, :CORNER].astype(np.float64)
    _diffuse(image, np.float32(corner.var() / corner.mean() ** 2), numba.get_num_threads(), out)


def bind(options: SradOptions, start: Array, end: Array, spare: Array) -> Step:
    return sweeps(_sweep, options.sweeps, start, end, spare)
