"""The running sums of an fp32 array, as in SHOC."""

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

_SIZE = Size("elements", 2**26, footprint=8)


class ScanOptions(Options):
    elements: Count | None = _SIZE.field(1, 2**33, "In the input, and in the output.")


def demand(options: ScanOptions) -> Demand:
    elements = resolved(options.elements)
    return Demand(8 * elements / 1e9, elements, 8 * elements)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("shoc",),
    summary="Inclusive prefix sums, in bytes read and written",
    version=1,
    unit="GB/s",
    options=ScanOptions,
    small={"elements": 700_001},
)
