"""Threads deal the keys into buckets by their top bits, and NumPy's vectorised sort orders each bucket."""
# mypy: disable-error-code="untyped-decorator"

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import threaded
from seatrial.workloads.sort import SortOptions

_MOST_BITS, _SMALLEST_BUCKET = 8, 2**16
"""A smaller bucket is sorted in about the time that it takes to hand it to a thread."""


@threaded
def _deal(keys: Array, shift: int, places: Array, output: Array | None) -> None:
    """`places[part, bucket]` is where a thread's next key of that bucket goes. With no output, this only counts."""
    parts = len(places)
    for thread in numba.prange(parts):
        part = np.intp(thread)
        own = places[part]
        for key in keys[len(keys) * part // parts : len(keys) * (part + 1) // parts]:
            if output is not None:
                output[own[key >> shift]] = key
            own[key >> shift] += 1


def bind(options: SortOptions, keys: Array, output: Array) -> Step:
    threads, bits = numba.get_num_threads(), min((len(keys) // _SMALLEST_BUCKET).bit_length() - 1, _MOST_BITS)
    pool, shift = ThreadPoolExecutor(threads), np.uint32(32 - bits)

    def at_once() -> None:
        np.copyto(output, keys)
        output.sort()

    def by_buckets() -> None:
        _deal(keys, shift, counts := np.zeros((threads, 2**_MOST_BITS), np.intp), None)
        ends = counts.T.cumsum().reshape(-1, threads).T
        _deal(keys, shift, np.ascontiguousarray(ends - counts), output)
        list(pool.map(np.ndarray.sort, np.split(output, ends[-1, : 2**bits - 1])))

    return by_buckets if bits > 1 else at_once
