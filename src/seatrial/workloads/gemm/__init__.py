"""The product of two square matrices, in each precision that a device has."""

from typing import Literal, get_args

from pydantic import Field

from seatrial.model.system import Device
from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

Precision = Literal["fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "int8"]
_SIZE = Size("n", 4096, footprint=24, power=2)
_FIRST_CAPABILITY = {"fp16": 6.0, "int8": 7.5, "tf32": 8.0, "bf16": 8.0, "fp8": 8.9}
_BYTES = {"fp64": 24, "fp32": 12, "tf32": 12, "fp16": 6, "bf16": 8, "fp8": 4, "int8": 6}
"""Of an element of each of the three matrices."""


class GemmOptions(Options):
    precision: Precision = Field("fp32", description="Of the factors. Sums have 32 bits, or 64 for fp64.")
    n: Count | None = _SIZE.field(1, 2**16, "The matrices' order.")


def _suits(options: GemmOptions, device: Device) -> bool:
    capability = float((device.gpu and device.gpu.capability) or 0)
    return capability >= _FIRST_CAPABILITY.get(options.precision, 0)


def demand(options: GemmOptions) -> Demand:
    n = resolved(options.n)
    return Demand(2 * n**3 / 1e9, 2 * n**3, _BYTES[options.precision] * n**2, is_fp32=options.precision == "fp32")


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("device", "shoc"),
    suits=_suits,
    summary="The product of two dense matrices",
    version=2,
    unit="GFLOP/s",
    options=GemmOptions,
    small={"n": 301},
    needs="a GPU that has this precision",
    sweep={"precision": list(get_args(Precision))},
    roof="operations",
)
