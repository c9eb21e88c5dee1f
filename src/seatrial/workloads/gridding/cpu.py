"""The CPU's steps. A thread keeps a band of grid rows in its cache and visits the samples in order of kernel."""

import numba
import numpy as np

from seatrial.workloads.gridding import SUPPORT
from seatrial.workloads.gridding.problem import Array, Samples, kernels

_BAND_CELLS, _FEWEST_ROWS, _BANDS_EACH = 2**16, 8, 4
"""A band fits half a megabyte of cache, unless the threads need more bands to share."""
_REORDER = {"contract", "reassoc"}


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _sort(x: Array, y: Array, kernel: Array, starts: Array, plan: Array) -> None:
    """A counting sort by kernel. The rows of `plan` receive x, y, kernel and the sample's index."""
    for index in range(len(starts)):
        starts[index] = 0
    for index in kernel:
        starts[index + 1] += 1
    for index in range(1, len(starts)):
        starts[index] += starts[index - 1]
    for sample, index in enumerate(kernel):
        slot = starts[index]
        starts[index] += 1
        plan[0, slot], plan[1, slot], plan[2, slot], plan[3, slot] = x[sample], y[sample], index, sample


@numba.njit(cache=True, fastmath=_REORDER)  # type: ignore[untyped-decorator]
def _grid_band(plan: Array, table: Array, values: Array, grid: Array, top: int, bottom: int) -> None:
    for row in range(top, bottom):
        for column in range(grid.shape[1]):
            grid[row, column] = 0
    for slot, y in enumerate(plan[1]):
        if top - SUPPORT < y < bottom:
            x, kernel, value = plan[0, slot], plan[2, slot], values[plan[3, slot]]
            for row in range(max(top, y), min(bottom, y + SUPPORT)):
                cells, weights = grid[row, x:], table[kernel, row - y]
                for column in range(SUPPORT):
                    cells[column] += value * weights[column]


@numba.njit(cache=True, fastmath=_REORDER)  # type: ignore[untyped-decorator]
def _degrid_band(plan: Array, table: Array, grid: Array, shares: Array, top: int, bottom: int, piece: int) -> None:
    for slot, y in enumerate(plan[1]):
        if top - SUPPORT < y < bottom:
            x, kernel, total = plan[0, slot], plan[2, slot], np.complex64(0)
            for row in range(max(top, y), min(bottom, y + SUPPORT)):
                cells, weights = grid[row, x:], table[kernel, row - y]
                for column in range(SUPPORT):
                    total += cells[column] * weights[column]
            shares[piece, slot] = total


@numba.njit(cache=True, parallel=True)  # type: ignore[untyped-decorator]
def _grid(plan: Array, table: Array, values: Array, grid: Array, rows: int, threads: int) -> None:
    for thread in numba.prange(threads):
        for top in range(np.intp(thread) * rows, len(grid), threads * rows):
            _grid_band(plan, table, values, grid, top, min(top + rows, len(grid)))


@numba.njit(cache=True, parallel=True)  # type: ignore[untyped-decorator]
def _degrid(plan: Array, table: Array, grid: Array, shares: Array, values: Array, rows: int, threads: int) -> None:
    """The bands that a window meets write different rows of `shares`, which is zero before and after."""
    for thread in numba.prange(threads):
        for top in range(np.intp(thread) * rows, len(grid), threads * rows):
            _degrid_band(plan, table, grid, shares, top, top + rows, top // rows % len(shares))
    for slot in numba.prange(len(values)):
        total = np.complex64(0)
        for piece in range(len(shares)):
            total += shares[piece, slot]
            shares[piece, slot] = 0
        values[plan[3, slot]] = total


class CpuConvolver:
    def __init__(self, samples: Samples, threads: int) -> None:
        self.samples = samples
        self._threads = min(threads, numba.config.NUMBA_NUM_THREADS)
        side = len(samples.field)
        self._rows = max(_FEWEST_ROWS, min(_BAND_CELLS // side, side // (_BANDS_EACH * self._threads)))
        self._starts = np.empty(len(kernels()) + 1, np.int32)
        self._plan = np.empty((4, samples.count), np.int32)
        self._shares = np.zeros(((SUPPORT - 2) // self._rows + 2, samples.count), np.complex64)

    def _planned(self) -> Array:
        numba.set_num_threads(self._threads)
        _sort(self.samples.x, self.samples.y, self.samples.kernel, self._starts, self._plan)
        return self._plan

    def grid(self, values: Array, output: Array) -> None:
        _grid(self._planned(), kernels(), values, output, self._rows, self._threads)

    def degrid(self, grid: Array, output: Array) -> None:
        _degrid(self._planned(), kernels(), grid, self._shares, output, self._rows, self._threads)

    def put(self, array: Array) -> Array:
        return array

    get = put

    def wait(self) -> None:
        """Steps return when they are done."""
