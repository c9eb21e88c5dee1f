"""Judges a grid against fp64 NumPy: sampled cells term by term, and every row by one Fourier coefficient."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array

from seatrial.model.outcome import Check
from seatrial.workloads.gridding import SUPPORT
from seatrial.workloads.gridding.problem import KERNELS, Array, Samples, kernels

ROUNDOFF = 2.0**-24
_WAVENUMBER = 0.37
"""In radians for each cell. Every kernel responds to it, and a shift by whole cells never keeps its phase."""
_TERMS_SEARCHED, _MOST_CELLS = 2**24, 2048
_FLOOR = 1e-30
"""The allowance where nothing is due."""


@dataclass(frozen=True)
class Sums:
    """Exact sums, and how far rounding in fp32 can move them."""

    exact: Array
    allowed: Array

    @classmethod
    def of(cls, exact: Array, power: Array, chain: Array) -> "Sums":
        """For terms of random phase whose squared magnitudes total `power`, added up `chain` at a time."""
        return cls(exact, (16 + 8 * np.sqrt(chain)) * ROUNDOFF * np.sqrt(power) + _FLOOR)

    def worst(self, found: Array) -> tuple[int, float]:
        """The index of the largest error over allowance, and that ratio. NaN counts as the largest."""
        with np.errstate(invalid="ignore", over="ignore"):
            misses = np.abs(found - self.exact) / self.allowed
        return int(misses.argmax()), float(misses.max())


@dataclass(frozen=True)
class Reference:
    x: Array
    y: Array
    cells: Sums
    rows: Sums

    def judge(self, grid: Array) -> Check:
        """Reports the test that fails, or else the comparison of cells."""
        # Not a matrix product, whose BLAS threads would still be spinning when the next sample starts.
        row, row_error = self.rows.worst(np.einsum("ji,i", grid, _wave(len(grid))))
        whole = Check.within(f"Fourier coefficient of row {row:,}: error over allowance", row_error, 1)
        cell, error = self.cells.worst(grid[self.y, self.x])
        sampled = Check.within(f"row {self.y[cell]:,}, column {self.x[cell]:,}: error over allowance", error, 1)
        return sampled if whole.passed else whole


def _wave(length: int) -> Array:
    return np.asarray(np.exp(1j * _WAVENUMBER * np.arange(length)))


def _sampled_cells(samples: Samples) -> tuple[Array, Array]:
    """Cells in random windows. Half of them lie on a window's edge or just beyond it."""
    count = int(np.clip(_TERMS_SEARCHED * len(samples.field) // (samples.count * SUPPORT), 64, _MOST_CELLS))
    random = np.random.default_rng(samples.count)
    owners, offsets = random.integers(samples.count, size=count), random.integers(SUPPORT, size=(2, count))
    offsets[:, ::2] = random.choice([-1, 0, SUPPORT // 2, SUPPORT - 1, SUPPORT], offsets[:, ::2].shape)
    return samples.x[owners] + offsets[0], samples.y[owners] + offsets[1]


def _cells(samples: Samples, values: Array, columns: Array, rows: Array) -> Sums:
    order = np.argsort(samples.y)
    x, y, kernel, values = samples.x[order], samples.y[order], samples.kernel[order], values[order]
    bands = zip(np.searchsorted(y, rows - SUPPORT + 1), np.searchsorted(y, rows + 1), strict=True)
    sums = []
    for column, row, (first, last) in zip(columns.tolist(), rows.tolist(), bands, strict=True):
        over = first + np.flatnonzero((x[first:last] <= column) & (x[first:last] > column - SUPPORT))
        terms = values[over].astype(np.complex128) * kernels()[kernel[over], row - y[over], column - x[over]]
        sums.append((terms.sum(), np.vdot(terms, terms).real, len(terms)))
    return Sums.of(*map(np.array, zip(*sums, strict=True)))


def _spread(samples: Samples, factors: Array, profiles: Array) -> Array:
    """For each row of the grid, the sum over samples of a factor times what its kernel's profile has in that row."""
    from_each_row = coo_array((factors, (samples.y, samples.kernel)), (samples.grid, KERNELS)).tocsr() @ profiles
    sums = np.zeros(samples.grid + SUPPORT, profiles.dtype)
    for below, terms in enumerate(from_each_row.T):
        sums[below : below + samples.grid] += terms
    return sums[: samples.grid]


def _rows(samples: Samples, values: Array) -> Sums:
    """A window's row adds its kernel row's coefficient, turned by the phase at which the window starts."""
    wave = _wave(samples.grid)
    turned = values * wave[samples.x]
    coefficients, powers = np.zeros((KERNELS, SUPPORT), np.complex128), np.zeros((KERNELS, SUPPORT))
    for used in np.flatnonzero(np.bincount(samples.kernel)):
        kernel = kernels()[used].astype(np.complex128)
        parts = kernel.view(np.float64)
        coefficients[used], powers[used] = (
            np.einsum("ji,i", kernel, wave[:SUPPORT]),
            np.einsum("ji,ji->j", parts, parts),
        )
    exact, power = _spread(samples, turned, coefficients), _spread(samples, np.abs(turned) ** 2, powers)
    windows = np.convolve(np.bincount(samples.y, minlength=samples.grid), np.ones(SUPPORT))[: samples.grid]
    return Sums.of(exact, power, 1 + windows * SUPPORT / (np.ptp(samples.x) + SUPPORT))


def reference(samples: Samples, values: Array) -> Reference:
    columns, rows = _sampled_cells(samples)
    return Reference(columns, rows, _cells(samples, values, columns, rows), _rows(samples, values))
