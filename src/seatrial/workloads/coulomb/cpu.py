"""Threads share the rows. Vectors run over the atoms, for four points at a time."""
# mypy: disable-error-code="untyped-decorator"

import numba
import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import threaded, vectorised
from seatrial.workloads.coulomb import CoulombOptions

_TILE = 2048
"""Atoms that stay in L1 while a row passes over them."""
_ROOT = np.float32(0.5)
"""As a power, since math.sqrt would be a call to the C library."""


@vectorised
def _add_tile(atoms: Array, axis: Array, y: np.float32, row: Array) -> None:
    count, last = len(atoms), len(row) - 1
    x, across, charge = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    for j in range(count):
        x[j], charge[j] = atoms[j, 0], atoms[j, 3]
        across[j] = (atoms[j, 1] - y) * (atoms[j, 1] - y) + atoms[j, 2] * atoms[j, 2]
    for first in range(0, last + 1, 4):
        at = axis[first], axis[min(first + 1, last)], axis[min(first + 2, last)], axis[min(first + 3, last)]
        one = two = three = four = np.float32(0)
        for j in range(count):
            a, b, c, d = x[j] - at[0], x[j] - at[1], x[j] - at[2], x[j] - at[3]
            one += charge[j] / (a * a + across[j]) ** _ROOT
            two += charge[j] / (b * b + across[j]) ** _ROOT
            three += charge[j] / (c * c + across[j]) ** _ROOT
            four += charge[j] / (d * d + across[j]) ** _ROOT
        for point, total in enumerate((one, two, three, four), first):
            if point <= last:
                row[point] += total


@threaded
def _sum(atoms: Array, axis: Array, potential: Array) -> None:
    for y in numba.prange(len(axis)):
        potential[y].fill(0)
        for first in range(0, len(atoms), _TILE):
            _add_tile(atoms[first:][:_TILE], axis, axis[y], potential[y])


def bind(options: CoulombOptions, *arrays: Array) -> Step:
    return lambda: _sum(*arrays)
