"""The reference follows Rodinia's formulas. The back ends rearrange them to need one division for each cell."""

import numpy as np

from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Array, Case, random
from seatrial.workloads._kernel.grid import PERIOD, padded, pose_grid
from seatrial.workloads.srad import SradOptions

CORNER = 128
"""The side of the region whose variance over its squared mean is the speckle."""
RATE = np.float32(0.5 / 4)
_REACH = 2
"""A cell depends on its neighbour's coefficient, and so on that one's neighbour."""


def _sweep(image: Array) -> Array:
    corner = image[:CORNER, :CORNER]
    speckle = corner.var() / corner.mean() ** 2
    north, south, west, east = steps = [neighbour - image for neighbour in padded(image)]
    gradient, laplacian = sum(each**2 for each in steps) / image**2, sum(steps) / image
    local = (gradient / 2 - laplacian**2 / 16) / (1 + laplacian / 4) ** 2
    own = np.clip(1 / (1 + (local - speckle) / (speckle * (1 + speckle))), 0, 1)
    _, below, _, beside = padded(own)
    return np.asarray(image + RATE * (own * (north + west) + below * south + beside * east))


def pose(options: SradOptions) -> Case:
    tile, sweeps = np.exp(random().random((PERIOD, PERIOD))), options.sweeps
    margin = CORNER + _REACH * sweeps
    return pose_grid(resolved(options.side), sweeps, margin, [tile], _sweep, limit=1e-6 * (sweeps + 2))
