"""What the kernels share that sweep a square grid again and again. A neighbour beyond the edge is the edge."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from seatrial.workloads._kernel.case import Array, Blank, Case, Step, close, filled

PERIOD = 61
_STRETCH = 2**18


def _fold(side: int, margin: int) -> Array:
    """For each row of the grid, the row of a small grid that has the same tile and the same `margin` at each edge."""
    rows, cut = np.arange(side), max((side - 2 * margin) // PERIOD - 1, 0) * PERIOD
    return np.where(rows < margin + cut, np.minimum(rows, margin + (rows - margin) % PERIOD), rows - cut)


def padded(field: Array) -> tuple[Array, Array, Array, Array]:
    """Each cell's neighbours to the north, south, west and east."""
    wide = np.pad(field, 1, "edge")
    return wide[:-2, 1:-1], wide[2:, 1:-1], wide[1:-1, :-2], wide[1:-1, 2:]


def pose_grid(
    side: int, steps: int, margin: int, tiles: Sequence[Array], sweep: Callable[..., Array], limit: float
) -> Case:
    """Fields that repeat `tiles`, of which `sweep` advances the first. The edges are felt for `margin` cells.

    Further in, the result repeats as the input does, so a small grid in fp64 has the right value of every cell.
    """
    fold, stretch = _fold(side, margin), max(_STRETCH // side, 1)
    cycle = np.arange(fold[-1] + 1) % PERIOD
    small = [tile.astype(np.float32)[np.ix_(cycle, cycle)] for tile in tiles]

    def unfolded(field: Array) -> Callable[[slice], Array]:
        wide = np.ascontiguousarray(field.astype(np.float32)[:, fold])
        return lambda rows: wide[fold[rows]]

    field, *fixed = (each.astype(np.float64) for each in small)
    for _ in range(steps):
        field = sweep(field, *fixed)
    expected, scale, blank = unfolded(field), float(np.abs(field).max()), Blank((side, side))
    inputs = [filled(np.empty(*blank), unfolded(each), stretch) for each in small]
    return Case(inputs, [blank], lambda output: close(output, expected, stretch, scale, limit), scratch=[blank])


def sweeps(sweep: Callable[[Any, Any], object], steps: int, start: Any, end: Any, spare: Any) -> Step:
    """A step that sweeps from `start` to `end`, by way of `spare`."""
    fields = [start, *((end, spare)[left % 2] for left in reversed(range(steps)))]
    return lambda: list(map(sweep, fields, fields[1:]))
