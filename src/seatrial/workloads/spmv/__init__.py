"""A sparse matrix in CSR form times a vector, in fp32. As in SHOC, the matrix is square and 1% filled."""

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

SPACING = 100
"""A row has one entry in every so many columns."""
_SIZE = Size("rows", 81_920, footprint=9 / SPACING, power=2)


class SpmvOptions(Options):
    rows: Count | None = _SIZE.field(SPACING, 400_000, "And as many columns.")


def demand(options: SpmvOptions) -> Demand:
    rows = resolved(options.rows)
    entries = rows * (rows // SPACING)
    return Demand(2 * entries / 1e9, 2 * entries, 8 * entries + 12 * rows)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("shoc",),
    summary="A sparse matrix times a vector",
    version=2,
    unit="GFLOP/s",
    options=SpmvOptions,
    small={"rows": 3301},
)
