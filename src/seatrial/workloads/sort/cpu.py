"""Threads deal the keys into buckets by their top byte, and NumPy's vectorised sort orders each bucket."""
# mypy: disable-error-code="untyped-decorator"

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import threaded
from seatrial.workloads.sort import SortOptions

_BUCKETS, _SHIFT = 256, 24


@threaded
def _deal(keys: Array, places: Array, output: Array | None) -> None:
    """`places[part, bucket]` is where a thread's next key of that bucket goes. With no output, this only counts."""
    parts = len(places)
    for thread in numba.prange(parts):
        part = np.intp(thread)
        own = places[part]
        for key in keys[len(keys) * part // parts : len(keys) * (part + 1) // parts]:
            if output is not None:
                output[own[key >> _SHIFT]] = key
            own[key >> _SHIFT] += 1


def bind(options: SortOptions, keys: Array, output: Array) -> Step:
    threads = numba.get_num_threads()
    pool = ThreadPoolExecutor(threads)

    def step() -> None:
        _deal(keys, counts := np.zeros((threads, _BUCKETS), np.intp), None)
        ends = counts.T.cumsum().reshape(_BUCKETS, threads).T
        _deal(keys, np.ascontiguousarray(ends - counts), output)
        list(pool.map(np.ndarray.sort, np.split(output, ends[-1, :-1])))

    return step
