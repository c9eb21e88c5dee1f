"""CUB's radix sort, through CuPy and Thrust."""

from typing import Any

from seatrial.workloads._kernel.case import Step
from seatrial.workloads.sort import SortOptions

RECORDABLE = False


def bind(options: SortOptions, keys: Any, output: Any) -> Step:
    def step() -> None:
        output.data.copy_from_device_async(keys.data, keys.nbytes)
        output.sort()

    return step
