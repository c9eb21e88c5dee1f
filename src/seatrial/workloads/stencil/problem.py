"""SHOC's weights add up to 1.05, which makes the values grow without end. These are in the same proportion."""

import numpy as np

from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Array, Case, random
from seatrial.workloads._kernel.grid import PERIOD, padded, pose_grid
from seatrial.workloads.stencil import StencilOptions

CENTRE, SIDE, CORNER = (np.float32(weight / 1.05) for weight in (0.25, 0.15, 0.05))


def _sweep(field: Array) -> Array:
    north, south, west, east = padded(field)
    corners = sum(padded(north + south)[2:])
    return np.asarray(CENTRE * field + SIDE * (north + south + west + east) + CORNER * corners)


def pose(options: StencilOptions) -> Case:
    tile, sweeps = random().uniform(-1, 1, (PERIOD, PERIOD)), options.sweeps
    return pose_grid(resolved(options.side), sweeps, sweeps, [tile], _sweep, limit=2e-7 * (sweeps + 4))
