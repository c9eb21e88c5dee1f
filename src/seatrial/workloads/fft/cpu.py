"""SciPy's transform. It takes no output array, so each thread has it work in place on pieces that stay in cache."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import scipy.fft

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads.fft import FftOptions

OWN_THREADS = True


def bind(options: FftOptions, signals: Array, spectra: Array) -> Step:
    threads = numba.get_num_threads()
    pool, rows = ThreadPoolExecutor(threads), 32 * max(threads, 16)  # more threads must take Python's lock less often

    def transform(first: int) -> None:
        piece = spectra[first : first + rows]
        piece[:] = signals[first : first + rows]
        result = scipy.fft.fft(piece, overwrite_x=True)
        if not np.may_share_memory(result, piece):  # SciPy does not promise it
            piece[:] = result

    return lambda: list(pool.map(transform, range(0, len(signals), rows)))
