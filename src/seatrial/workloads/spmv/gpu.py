"""Launches rows.cu. On rows as long as these it is faster than cuSPARSE."""

from typing import Any

import cupy

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import WARP, blocks, launchers
from seatrial.workloads.spmv import SpmvOptions

_THREADS = 256
_OF_L1 = 0.9
"""The share that a part of the vector may fill. CUDA does not give L1's size, but shared memory is carved from it."""


def bind(options: SpmvOptions, values: Any, columns: Any, starts: Any, vector: Any, product: Any) -> Step:
    parts = blocks(vector.nbytes, int(_OF_L1 * cupy.cuda.Device().attributes["MaxSharedMemoryPerMultiprocessor"]))
    held = blocks(values.size // (len(product) * parts) + WARP, WARP)  # a part of a row at once, wherever it starts
    (multiply,) = launchers(__file__, "rows.cu", "multiply", THREADS=_THREADS, HELD=held, PARTS=parts)
    grid = (blocks(WARP * len(product), _THREADS),)

    def step() -> None:
        for part in range(parts):
            multiply(grid, values, columns, starts, vector, product, len(product), part)

    return step
