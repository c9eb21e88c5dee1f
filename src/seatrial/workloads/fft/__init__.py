"""Batches of 512-point complex transforms in fp32, as in SHOC."""

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

POINTS = 512
_SIZE = Size("transforms", 2**16, footprint=16 * POINTS)


class FftOptions(Options):
    transforms: Count | None = _SIZE.field(1, 2**22 - 1, "In one batch.")


def demand(options: FftOptions) -> Demand:
    points = POINTS * resolved(options.transforms)
    operations = 5 * 9 * points  # 5 N log2 N, by convention
    return Demand(operations / 1e9, operations, 16 * points)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("shoc",),
    summary="Forward transforms of 512 complex points",
    version=2,
    unit="GFLOP/s",
    options=FftOptions,
    small={"transforms": 301},
)
