"""Sampled points are checked in fp64, and every point against its opposite through the lattice's centre.

For that, each atom has a twin of the other sign, turned half round. The kernels know nothing of it.
"""

import numpy as np

from seatrial.model.outcome import Check
from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Array, Blank, Case, in_stretches, random
from seatrial.workloads.coulomb import CoulombOptions

_SPACING, _SAMPLED, _LIMIT = 0.1, 256, 2e-6


def _atoms(count: int, reach: float) -> Array:
    """Rows of x, y, height over the plane, and charge. An odd one out has no charge."""
    half = random().uniform((-reach, -reach, 0.5, -5), (reach, reach, 10, 5), (count // 2, 4))
    return np.vstack([half, *[(0, 0, 1, 0)] * (count % 2), half * (-1, -1, 1, -1)]).astype(np.float32)


def pose(options: CoulombOptions) -> Case:
    side = resolved(options.side)
    axis = ((np.arange(side) - (side - 1) / 2) * _SPACING).astype(np.float32)
    atoms = _atoms(options.atoms, side * _SPACING / 2)
    x, y, height, charge = atoms.T.astype(np.float64)
    points = np.append(random(1).integers(0, side**2, _SAMPLED - 1), side**2 - 1)

    def at(sample: slice) -> tuple[float, float]:
        row, column = divmod(points[sample.start], side)
        terms = charge / np.sqrt((x - axis[column]) ** 2 + (y - axis[row]) ** 2 + height**2)
        return terms.sum(), np.abs(terms).sum()

    exact, scales = np.array(in_stretches(at, _SAMPLED, 1)).T

    def judge(potential: Array) -> Check:
        flat = potential.ravel()
        unmatched = np.max(in_stretches(lambda rows: np.abs(flat[rows] + flat[::-1][rows]).max(), flat.size))
        errors = np.append((flat[points] - exact) / scales, unmatched / (2 * scales.max()))
        return Check.within("largest error relative to the sum of |q|/r", float(np.abs(errors).max()), _LIMIT)

    return Case([atoms, axis], [Blank((side, side))], judge)
