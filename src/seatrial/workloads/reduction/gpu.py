"""Launches sum.cu. It matches CUB on a large array, and unlike CuPy's call it can be replayed on a small one."""

from typing import Any

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import blocks, fill, launchers
from seatrial.workloads.reduction import ReductionOptions

_THREADS, _VECTORS = 256, 16


def bind(options: ReductionOptions, values: Any, total: Any) -> Step:
    (add,) = launchers(__file__, "sum.cu", "sum", THREADS=_THREADS, VECTORS=_VECTORS)

    def step() -> None:
        fill(total, 0)
        add((blocks(values.size, 4 * _VECTORS * _THREADS),), values, total, values.size)

    return step
