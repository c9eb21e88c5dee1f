"""Rodinia's k-means: Lloyd's rounds on points of 34 features, with 5 clusters, in fp32."""

from pydantic import Field

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

FEATURES, CLUSTERS = 34, 5
_SIZE = Size("points", 2**22, footprint=4 * FEATURES + 1)


class KmeansOptions(Options):
    points: Count | None = _SIZE.field(100, 2**28, "To be clustered.")
    rounds: Count = Field(10, ge=1, le=500, description="In one timed step, whether or not the centres have settled.")


def demand(options: KmeansOptions) -> Demand:
    visits = resolved(options.points) * options.rounds
    return Demand(visits / 1e6, (2 * CLUSTERS + 1) * FEATURES * visits, _SIZE.footprint * visits)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("rodinia",),
    summary="Clustering by Lloyd's algorithm",
    version=1,
    unit="M point-rounds/s",
    options=KmeansOptions,
    small={"points": 9001, "rounds": 3},
)
