"""The bandwidth of a device's memory, counted as STREAM counts it."""

from typing import Literal

from pydantic import Field

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

_SIZE = Size("elements", 2**26, footprint=12)


class MemoryOptions(Options):
    kernel: Literal["copy", "triad"] = Field("copy", description="c = a, or c = a + 3 b.")
    elements: Count | None = _SIZE.field(1, 2**33, "In each fp32 array.")


def demand(options: MemoryOptions) -> Demand:
    elements, is_triad = resolved(options.elements), options.kernel == "triad"
    traffic = (12 if is_triad else 8) * elements
    return Demand(traffic / 1e9, 2 * elements * is_triad, traffic)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("device", "shoc"),
    summary="Memory bandwidth, in bytes read and written",
    version=1,
    unit="GB/s",
    options=MemoryOptions,
    small={"kernel": "triad", "elements": 70_001},
    sweep={"kernel": ["copy", "triad"]},
    roof="traffic",
)
