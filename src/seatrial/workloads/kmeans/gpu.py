"""Launches lloyd.cu."""

from typing import Any

import cupy

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import launchers, multiprocessors
from seatrial.workloads.kmeans import CLUSTERS, FEATURES, KmeansOptions
from seatrial.workloads.kmeans.problem import STRIP

_BLOCKS = 3
"""On each multiprocessor."""


def bind(options: KmeansOptions, strips: Any, labels: Any, centres: Any) -> Step:
    shape = {"FEATURES": FEATURES, "CLUSTERS": CLUSTERS, "BLOCKS": _BLOCKS}
    seed, assign, move = launchers(__file__, "lloyd.cu", "seed", "assign", "move", THREADS=STRIP, **shape)
    grid = (min(len(strips), _BLOCKS * multiprocessors()),)
    sums = cupy.empty_like(centres)

    def step() -> None:
        seed((1,), strips, centres, sums)
        for _ in range(options.rounds):
            assign(grid, strips, centres, labels, sums, labels.size)
            move((1,), centres, sums)

    return step
