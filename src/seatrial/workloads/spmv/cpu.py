"""Threads share the rows. SciPy's product has only one."""
# mypy: disable-error-code="untyped-decorator"

import numba
import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import threaded, vectorised
from seatrial.workloads.spmv import SpmvOptions


@vectorised
def _dot(values: Array, columns: Array, vector: Array) -> np.float32:
    total = np.float32(0)
    for entry in range(len(values)):
        total += values[entry] * vector[np.uint32(columns[entry])]
    return total


@threaded
def _multiply(values: Array, columns: Array, starts: Array, vector: Array, product: Array) -> None:
    for row in numba.prange(len(product)):
        first, last = starts[row], starts[np.intp(row) + 1]
        product[row] = _dot(values[first:last], columns[first:last], vector)


def bind(options: SpmvOptions, *arrays: Array) -> Step:
    return lambda: _multiply(*arrays)
