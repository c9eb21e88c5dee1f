"""Random keys. The output must rise, and have the input's fingerprint, which no order changes."""

import numpy as np

from seatrial.model.outcome import Check
from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Array, Blank, Case, filled, in_stretches, random
from seatrial.workloads.sort import SortOptions


def _fingerprint(keys: Array) -> int:
    """The sum of a scrambling of each key. It is one to one, so any single change shows."""

    def of(rows: slice) -> int:
        mixed = keys[rows] * np.uint32(0x9E3779B1)
        mixed ^= mixed >> 15
        mixed *= np.uint32(0x85EBCA6B)
        return int(mixed.sum(dtype=np.uint64))

    return sum(in_stretches(of, len(keys)))


def pose(options: SortOptions) -> Case:
    count = resolved(options.keys)
    keys = filled(
        np.empty(count, np.uint32), lambda rows: random(rows.start).integers(0, 2**32, rows.stop - rows.start, "u4")
    )
    expected = _fingerprint(keys)

    def judge(output: Array) -> Check:
        falls = sum(in_stretches(lambda rows: np.count_nonzero(output[1:][rows] < output[rows]), count - 1))
        is_same = _fingerprint(output) == expected
        detail = f"{falls:,} of {count:,} keys are out of order, and they are {'not ' * (not is_same)}the input's"
        return Check(passed=is_same and not falls, detail=detail)

    return Case([keys], [Blank((count,), np.uint32)], judge)
