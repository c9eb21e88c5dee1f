"""Rodinia's SRAD: speckle-reducing anisotropic diffusion of an image, in fp32."""

from pydantic import Field

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

_SIZE = Size("side", 8192, footprint=12, power=2)


class SradOptions(Options):
    side: Count | None = _SIZE.field(16, 2**16, "Of the square image.")
    sweeps: Count = Field(10, ge=1, le=128, description="Iterations, in one timed step.")


def demand(options: SradOptions) -> Demand:
    updates = resolved(options.side) ** 2 * options.sweeps
    return Demand(updates / 1e9, 32 * updates, 8 * updates)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("rodinia",),
    summary="Removing speckle from an image by diffusion",
    version=1,
    unit="G cell updates/s",
    options=SradOptions,
    small={"side": 521, "sweeps": 3},
)
