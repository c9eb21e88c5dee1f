"""NumPy's BLAS, in its own threads."""

import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads.gemm import GemmOptions


def bind(options: GemmOptions, a: Array, b: Array, product: Array) -> Step:
    return lambda: np.matmul(a, b.T, out=product)
