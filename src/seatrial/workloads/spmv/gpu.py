"""Launches rows.cu. On rows as long as these it is faster than cuSPARSE."""

from typing import Any

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import blocks, launchers
from seatrial.workloads.spmv import SpmvOptions

_THREADS, _HELD = 256, 8


def bind(options: SpmvOptions, values: Any, columns: Any, starts: Any, vector: Any, product: Any) -> Step:
    (multiply,) = launchers(__file__, "rows.cu", "multiply", THREADS=_THREADS, HELD=_HELD)
    rows = len(product)
    return lambda: multiply((blocks(32 * rows, _THREADS),), values, columns, starts, vector, product, rows)
