"""Launches potential.cu."""

from typing import Any

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import blocks, launchers, per_thread
from seatrial.workloads.coulomb import CoulombOptions

_THREADS, _POINTS = 128, 8


def bind(options: CoulombOptions, atoms: Any, axis: Any, potential: Any) -> Step:
    side, points = len(axis), per_thread(potential.size, _POINTS)
    (launch,) = launchers(__file__, "potential.cu", "potential", THREADS=_THREADS, POINTS=points)
    return lambda: launch((blocks(side * blocks(side, points), _THREADS),), atoms, axis, potential, len(atoms), side)
