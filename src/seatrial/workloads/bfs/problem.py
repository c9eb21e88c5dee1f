"""A directed graph in CSR form, searched from vertex 0. The hop counts are their own proof."""

import numpy as np

from seatrial.model.outcome import Check
from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import SPOILT, Array, Blank, Case, filled, in_stretches, random, remembering
from seatrial.workloads.bfs import DEGREE, BfsOptions

UNSEEN = SPOILT
_STRETCH = 2**16


def _graph(vertices: int) -> tuple[Array, Array]:
    """A vertex has 2 to 10 edges. Its first goes to the next vertex, so that the search crosses every edge."""
    starts = np.arange(0, DEGREE * vertices + 1, DEGREE, dtype=np.int32)
    starts[1:-1] += random().integers(-2, 3, vertices - 1, np.int8)
    targets = filled(
        np.empty(DEGREE * vertices, np.int32),
        lambda rows: random(rows.stop).integers(0, vertices, rows.stop - rows.start, np.int32),
    )
    targets[starts[:-2]] = np.arange(1, vertices, dtype=np.int32)
    return starts, targets


def pose(options: BfsOptions) -> Case:
    vertices = resolved(options.vertices)
    starts, targets = _graph(vertices)

    def judge(hops: Array) -> Check:
        """They are right if no edge skips a level, and each vertex but the first has an edge from the level before."""
        has_parent = np.zeros(vertices, bool)

        def shortcuts(rows: slice) -> int:
            edges = starts[rows.start : rows.stop + 1]
            ends = targets[edges[0] : edges[-1]]
            rise = hops.take(ends).astype(np.int16) - hops[rows].repeat(np.diff(edges))
            has_parent[ends[rise == 1]] = True
            return int(np.count_nonzero(rise > 1))

        skipping = sum(in_stretches(shortcuts, vertices, _STRETCH))
        orphans = np.count_nonzero(~has_parent[1:]) + bool(hops[0])
        detail = f"{skipping:,} edges skip a level, and {orphans:,} of {vertices:,} vertices have no parent"
        return Check(passed=not skipping and not orphans, detail=detail)

    return Case([starts, targets], [Blank((vertices,), np.uint8)], remembering(judge))
