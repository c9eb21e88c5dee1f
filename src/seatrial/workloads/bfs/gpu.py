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
    (advance,) = launchers(__file__, "advance.cu", "advance", THREADS=_THREADS, EACH=_EACH)
    grid, deepest = (blocks(hops.size, _EACH * _THREADS),), cupy.empty((), "i4")
    bitmaps = cupy.empty((3, grid[0] * _EACH * _THREADS // 8), "u1")
    *marks, seen = bitmaps

    def step() -> None:
        fill(hops, UNSEEN)
        fill(bitmaps, 0)
        fill(marks[0][:1], 1)
        for level in range(UNSEEN):
            advance(grid, starts, targets, marks[level % 2], marks[1 - level % 2], seen, hops, deepest, level)
            if deepest.get() != level:
                break

    return step
