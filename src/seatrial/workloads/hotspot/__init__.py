"""Rodinia's hotspot: heat spreading through a chip, in fp32."""

from pydantic import Field

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

_SIZE = Size("side", 8192, footprint=16, power=2)


class HotspotOptions(Options):
    side: Count | None = _SIZE.field(16, 2**16, "Of the square grid.")
    sweeps: Count = Field(10, ge=1, le=256, description="Time steps, in one timed step.")


def demand(options: HotspotOptions) -> Demand:
    updates = resolved(options.side) ** 2 * options.sweeps
    return Demand(updates / 1e9, 14 * updates, 12 * updates)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("rodinia",),
    summary="Heat spreading through a chip",
    version=1,
    unit="G cell updates/s",
    options=HotspotOptions,
    small={"side": 301, "sweeps": 3},
)
