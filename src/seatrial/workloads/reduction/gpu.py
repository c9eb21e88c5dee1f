"""CUB's reduction, through CuPy."""

from typing import Any

from seatrial.workloads._kernel.case import Step
from seatrial.workloads.reduction import ReductionOptions

RECORDABLE = False


def bind(options: ReductionOptions, values: Any, total: Any) -> Step:
    return lambda: total.data.copy_from_device_async(values.sum().data, total.nbytes)
