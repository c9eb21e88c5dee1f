"""Threads share the vertices. Two may find the same one, but they write the same level."""
# mypy: disable-error-code="untyped-decorator"

import numba
import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import PIECE, threaded
from seatrial.workloads.bfs import DEGREE, BfsOptions
from seatrial.workloads.bfs.problem import UNSEEN


@numba.njit(cache=True)
def _visit(starts: Array, targets: Array, hops: Array, level: int, first: int) -> int:
    """Each list is made without a branch on what was loaded, so that many cache misses are under way at once."""
    own = hops[first:][:PIECE]
    frontier, count = np.empty(PIECE + 1, np.uint32), 0
    for vertex in range(len(own)):
        frontier[count] = first + vertex
        count += own[vertex] == level
    ends, edges = np.empty(2 * DEGREE * count + 1, np.uint32), 0
    for vertex in frontier[:count]:
        for edge in range(starts[vertex], starts[vertex + 1]):
            ends[edges] = targets[np.uint32(edge)]
            edges += 1
    found = 0
    for end in ends[:edges]:
        ends[found] = end
        found += hops[end] == UNSEEN
    for end in ends[:found]:
        hops[end] = level + 1
    return found


@threaded
def _advance(starts: Array, targets: Array, hops: Array, level: int) -> int:
    found = 0
    for piece in numba.prange(-(-len(hops) // PIECE)):
        found += _visit(starts, targets, hops, level, np.intp(piece) * PIECE)
    return found


def bind(options: BfsOptions, starts: Array, targets: Array, hops: Array) -> Step:
    def step() -> None:
        hops.fill(UNSEEN)
        hops[0] = 0
        for level in range(UNSEEN - 1):
            if not _advance(starts, targets, hops, level):
                break

    return step
