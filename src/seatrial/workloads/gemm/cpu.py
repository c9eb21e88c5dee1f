"""NumPy's BLAS, in its own threads."""

from functools import partial

import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads.gemm import GemmOptions

OWN_THREADS = True


def bind(options: GemmOptions, a: Array, b: Array, product: Array) -> Step:
    return partial(np.matmul, a[:, : len(a)], b.T[: len(a)], out=product)
