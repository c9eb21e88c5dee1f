"""Launches advance.cu for each level. As in Rodinia, the host asks after each whether it found anything."""

from typing import Any

import cupy

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import blocks, fill, launchers
from seatrial.workloads.bfs import BfsOptions
from seatrial.workloads.bfs.problem import UNSEEN

RECORDABLE = False
_THREADS, _EACH = 256, 8


def bind(options: BfsOptions, starts: Any, targets: Any, hops: Any) -> Step:
    (advance,) = launchers(__file__, "advance.cu", "advance", THREADS=_THREADS, EACH=_EACH, UNSEEN=UNSEEN)
    grid, deepest = (blocks(hops.size, _EACH * _THREADS),), cupy.empty((), "i4")

    def step() -> None:
        fill(hops, UNSEEN)
        fill(hops[:1], 0)
        fill(deepest, 0)
        for level in range(UNSEEN - 1):
            advance(grid, starts, targets, hops, deepest, hops.size, level)
            if deepest.get() == level:
                break

    return step
