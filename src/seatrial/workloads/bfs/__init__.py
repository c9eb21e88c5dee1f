"""Rodinia's breadth-first search: hop counts from one node of a random graph, level by level."""

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

DEGREE = 6
"""The mean number of edges that leave a node."""
_SIZE = Size("vertices", 2**24, footprint=4 * DEGREE + 8)


class BfsOptions(Options):
    vertices: Count | None = _SIZE.field(2, 2**28, "Of the graph.")


def demand(options: BfsOptions) -> Demand:
    vertices = resolved(options.vertices)
    edges = DEGREE * vertices
    return Demand(edges / 1e6, edges, 4 * edges + 6 * vertices)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("rodinia",),
    summary="Breadth-first search of a random graph",
    version=2,
    unit="M edges/s",
    options=BfsOptions,
    small={"vertices": 30_001},
)
