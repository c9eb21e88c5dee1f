"""Launches potential.cu."""

from typing import Any

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import WARP, blocks, launchers, per_lane
from seatrial.workloads.coulomb import CoulombOptions

_THREADS, _POINTS = 512, 8


def bind(options: CoulombOptions, atoms: Any, axis: Any, potential: Any) -> Step:
    side, points = len(axis), per_lane(potential.size, _POINTS)
    (launch,) = launchers(__file__, "potential.cu", "potential", THREADS=_THREADS, POINTS=points)
    return lambda: launch((blocks(side * blocks(side, points), WARP),), atoms, axis, potential, len(atoms), side)
