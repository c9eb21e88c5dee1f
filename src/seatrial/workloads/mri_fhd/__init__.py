"""Parboil's mri-fhd: the sum over k-space samples of conj(φ) d exp(2πi k·x), at each voxel x, in fp32."""

from pydantic import Field

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

_SIZE = Size("side", 64, footprint=48, power=3, streams=False)


class MriOptions(Options):
    side: Count | None = _SIZE.field(2, 512, "Of the cube of voxels.")
    samples: Count = Field(2048, ge=1, le=2**16, description="In k-space.")


def demand(options: MriOptions) -> Demand:
    voxels = resolved(options.side) ** 3
    return Demand(voxels * options.samples / 1e9, 15 * voxels * options.samples, 20 * voxels + 28 * options.samples)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("parboil",),
    summary="MRI reconstruction from samples that lie on no grid",
    version=2,
    unit="G evaluations/s",
    options=MriOptions,
    small={"side": 13, "samples": 301},
)
