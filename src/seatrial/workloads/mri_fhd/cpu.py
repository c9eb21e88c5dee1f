"""Threads share the voxels, and vectors run over the samples. Sine and cosine are polynomials in the phase's turns."""
# mypy: disable-error-code="untyped-decorator"

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import inlined, threaded, vectorised
from seatrial.workloads.mri_fhd import MriOptions


def _fitted(function: Callable[[Array], Array]) -> tuple[np.float32, ...]:
    """A polynomial in the square of the turns, for up to half a turn either way. It is good to about 1e-6."""
    fit = np.polynomial.Chebyshev.interpolate(lambda square: function(np.sqrt(square)), 5, (0, 0.25))
    return tuple(fit.convert(kind=np.polynomial.Polynomial).coef.astype(np.float32))


_COSINE = _fitted(lambda turns: np.cos(2 * np.pi * turns))
_SINE_OVER_TURNS = _fitted(lambda turns: np.sin(2 * np.pi * turns) / turns)


@inlined
def _horner(terms: tuple[np.float32, ...], x: Any) -> Any:
    return terms[0] + x * (terms[1] + x * (terms[2] + x * (terms[3] + x * (terms[4] + x * terms[5]))))


@vectorised
def _voxel(k: Array, weights: Array, x: np.float32, y: np.float32, z: np.float32) -> complex:
    real = imaginary = np.float32(0)
    for m in range(k.shape[1]):
        turns = k[0, m] * x + k[1, m] * y + k[2, m] * z
        turns -= np.rint(turns)
        cosine, sine = _horner(_COSINE, turns * turns), turns * _horner(_SINE_OVER_TURNS, turns * turns)
        real += weights[0, m] * cosine - weights[1, m] * sine
        imaginary += weights[1, m] * cosine + weights[0, m] * sine
    return complex(real, imaginary)


@threaded
def _sum(k: Array, weights: Array, voxels: Array, image: Array) -> None:
    for n in numba.prange(len(image)):
        image[n] = _voxel(k, weights, voxels[0, n], voxels[1, n], voxels[2, n])


def bind(options: MriOptions, k: Array, phi: Array, d: Array, voxels: Array, image: Array) -> Step:
    def step() -> None:
        weights = phi.conj() * d
        _sum(k, np.array([weights.real, weights.imag]), voxels, image)

    return step
