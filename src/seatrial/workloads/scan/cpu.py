"""Two passes: the pieces' sums, then each piece's running sums from where the earlier ones end."""
# mypy: disable-error-code="untyped-decorator"

import numba
import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import PIECE, threaded
from seatrial.workloads.reduction.cpu import sum_pieces
from seatrial.workloads.scan import ScanOptions


@numba.njit(cache=True)
def _scan(values: Array, sums: Array, carry: np.float32) -> None:
    """In fours, of which only the last addition waits for the four before."""
    whole = len(values) // 4
    for group in range(whole):
        i = 4 * group
        one = values[i]
        two = one + values[i + 1]
        three = two + values[i + 2]
        four = three + values[i + 3]
        sums[i], sums[i + 1], sums[i + 2] = carry + one, carry + two, carry + three
        sums[i + 3] = carry = carry + four
    for i in range(4 * whole, len(values)):
        sums[i] = carry = carry + values[i]


@threaded
def _scan_pieces(values: Array, sums: Array, carries: Array) -> None:
    for piece in numba.prange(len(carries)):
        first = np.intp(piece) * PIECE
        _scan(values[first:][:PIECE], sums[first:][:PIECE], np.float32(carries[piece]))


def bind(options: ScanOptions, values: Array, sums: Array) -> Step:
    def step() -> None:
        sum_pieces(values, totals := np.full(-(-len(values) // PIECE), np.nan))
        _scan_pieces(values, sums, totals.cumsum() - totals)

    return step
