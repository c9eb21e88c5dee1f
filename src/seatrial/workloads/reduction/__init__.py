"""The sum of an fp32 array, as in SHOC."""

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

_SIZE = Size("elements", 2**27, footprint=4)


class ReductionOptions(Options):
    elements: Count | None = _SIZE.field(1, 2**31 - 1, "To be added up.")


def demand(options: ReductionOptions) -> Demand:
    elements = resolved(options.elements)
    return Demand(4 * elements / 1e9, elements, 4 * elements)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("shoc",),
    summary="The sum of an array, in bytes read",
    version=1,
    unit="GB/s",
    options=ReductionOptions,
    small={"elements": 300_001},
)
