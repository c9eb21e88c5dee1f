"""Each thread adds up pieces in fp32 vectors."""
# mypy: disable-error-code="untyped-decorator"

import numba
import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import PIECE, threaded, vectorised
from seatrial.workloads.reduction import ReductionOptions


@vectorised
def _sum(values: Array) -> np.float32:
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index]
    return total


@threaded
def sum_pieces(values: Array, sums: Array) -> None:
    for piece in numba.prange(len(sums)):
        sums[piece] = _sum(values[np.intp(piece) * PIECE :][:PIECE])


def bind(options: ReductionOptions, values: Array, total: Array) -> Step:
    def step() -> None:
        sum_pieces(values, sums := np.full(-(-len(values) // PIECE), np.nan))
        total[0] = sums.sum()

    return step
