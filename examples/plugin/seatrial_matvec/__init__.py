"""A dense matrix times a vector, on the CPU or a GPU. The controller imports this file, so it loads no NumPy."""

from pydantic import Field

from seatrial.model.system import Device
from seatrial.model.units import Count
from seatrial.workloads.contract import Context, Options, Trial, Workload, on_each_device
from seatrial.workloads.fit import require_fit

COLUMNS = 4096


class MatvecOptions(Options):
    rows: Count = Field(65536, ge=1, description=f"Of the matrix, which has {COLUMNS} columns.")


def resolve(options: MatvecOptions, device: Device) -> MatvecOptions:
    require_fit("rows", options.rows, device, host_bytes=32, device_bytes=4 * COLUMNS)
    return options


def start(options: MatvecOptions, context: Context) -> Trial:
    from seatrial_matvec.trial import Matvec

    return Matvec(options.rows, COLUMNS, on_gpu=context.seat.device.gpu is not None)


WORKLOAD = Workload(
    name="matvec",
    summary="A dense matrix times a vector",
    version=1,
    unit="GB/s",
    options=MatvecOptions,
    plan=on_each_device(resolve),
    start=start,
    small={"rows": 101},
)
