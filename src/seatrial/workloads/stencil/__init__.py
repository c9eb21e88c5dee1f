"""SHOC's nine-point stencil in fp32."""

from pydantic import Field

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

_SIZE = Size("side", 8192, footprint=12, power=2)


class StencilOptions(Options):
    side: Count | None = _SIZE.field(16, 2**16, "Of the square grid.")
    sweeps: Count = Field(10, ge=1, le=256, description="Over the grid, in one timed step.")


def demand(options: StencilOptions) -> Demand:
    updates = resolved(options.side) ** 2 * options.sweeps
    return Demand(11 * updates / 1e9, 11 * updates, 8 * updates)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("shoc",),
    summary="A nine-point stencil on a square grid",
    version=2,
    unit="GFLOP/s",
    options=StencilOptions,
    small={"side": 301, "sweeps": 3},
)
