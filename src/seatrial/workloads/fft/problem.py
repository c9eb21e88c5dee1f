"""The reference is the transform's definition, as a matrix product in fp64."""

import numpy as np

from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Blank, Case, close_to_tile, random, tiled
from seatrial.workloads.fft import POINTS, FftOptions

_SIGNALS, _LIMIT = 251, 2e-6


def pose(options: FftOptions) -> Case:
    signals = random().standard_normal((_SIGNALS, 2 * POINTS), np.float32).view(np.complex64)
    turns = np.outer(np.arange(POINTS), np.arange(POINTS)) % POINTS / POINTS
    parts = (signals @ np.exp(-2j * np.pi * turns)).astype(np.complex64).view(np.float32)
    batch = tiled(signals, resolved(options.transforms))
    return Case(
        [batch],
        [Blank(batch.shape, np.complex64)],
        lambda spectra: close_to_tile(spectra.view(np.float32), parts, _LIMIT),
    )
