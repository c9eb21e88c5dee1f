"""Rodinia's model with the cells of its 1,024-cell grid. A finer grid would be unstable, so the chip grows instead."""

import numpy as np

from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Array, Case, random
from seatrial.workloads._kernel.grid import PERIOD, padded, pose_grid
from seatrial.workloads.hotspot import HotspotOptions

_AREA = (0.016 / 1024) ** 2
_MOST_WATTS = 3e6 * _AREA
WARMING = np.float32(1.4583e-7 / (437.5 * _AREA))
"""The time step over a cell's heat capacity."""
SIDEWAYS, UPWARDS, AMBIENT = np.float32(1 / 10), np.float32(_AREA / 5e-6), np.float32(80)
"""Conductances to a neighbour and to the air, and the air's temperature."""


def _sweep(heat: Array, power: Array) -> Array:
    return np.asarray(heat + WARMING * (power + SIDEWAYS * (sum(padded(heat)) - 4 * heat) + UPWARDS * (AMBIENT - heat)))


def pose(options: HotspotOptions) -> Case:
    heat, power = random(0).uniform(320, 345, (PERIOD, PERIOD)), random(1).uniform(0, _MOST_WATTS, (PERIOD, PERIOD))
    sweeps = options.sweeps
    return pose_grid(resolved(options.side), sweeps, sweeps, [heat, power], _sweep, limit=1e-7 * (sweeps + 2))
