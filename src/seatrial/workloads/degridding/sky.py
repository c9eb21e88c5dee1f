"""A sky of point sources. Each is a plane wave on the grid, so every visibility has a closed form to check against."""

from dataclasses import dataclass

import numpy as np

from seatrial.model.outcome import Check
from seatrial.workloads.gridding import SUPPORT
from seatrial.workloads.gridding.check import ROUNDOFF, Sums
from seatrial.workloads.gridding.problem import Array, Samples, kernels

_AMPLITUDES = np.array([1.0, 0.6 - 0.5j, -0.3 + 0.6j, 0.4j])
_ACROSS = np.array([0.0713, -0.2291, 0.3847, -1.9319])
_DOWN = np.array([-0.3319, 0.1237, 0.2693, 2.4142])
"""Radians for each cell. Three sources lie where every kernel responds; the fourth makes neighbouring cells differ."""
_ROUNDINGS = 32
"""The allowance, in unit roundoffs of the summed magnitudes of a window's terms."""
_ROWS_AT_ONCE = 64


def _waves(wavenumbers: Array, length: int) -> Array:
    return np.asarray(np.exp(1j * np.outer(wavenumbers, np.arange(length))))


def model_grid(side: int) -> Array:
    down, across = _waves(_DOWN, side).T * _AMPLITUDES, _waves(_ACROSS, side)
    grid = np.empty((side, side), np.complex64)
    for top in range(0, side, _ROWS_AT_ONCE):
        grid[top : top + _ROWS_AT_ONCE] = down[top : top + _ROWS_AT_ONCE] @ across
    return grid


@dataclass(frozen=True)
class Reference:
    visibilities: Sums

    def judge(self, found: Array) -> Check:
        sample, error = self.visibilities.worst(found)
        return Check.within(f"sample {sample:,} against its closed form: error over allowance", error, 1)


def reference(samples: Samples) -> Reference:
    """In fp64: each source gives its kernel's response to that wave, times the wave where the window starts."""
    down, across = _waves(_DOWN, samples.grid), _waves(_ACROSS, samples.grid)
    used, kernel = np.unique(samples.kernel, return_inverse=True)
    windows = down[:, :SUPPORT, None] * across[:, None, :SUPPORT]
    responses = np.array([np.einsum("sji,ji", windows, kernels()[k].astype(np.complex128)) for k in used]).T
    magnitudes = np.array([np.abs(kernels()[k]).sum(dtype=np.float64) for k in used])
    exact = np.zeros(samples.count, np.complex128)
    for source, amplitude in enumerate(_AMPLITUDES):
        exact += amplitude * responses[source, kernel] * down[source, samples.y] * across[source, samples.x]
    return Reference(Sums(exact, _ROUNDINGS * ROUNDOFF * np.abs(_AMPLITUDES).sum() * magnitudes[kernel]))
