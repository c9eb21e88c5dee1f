"""Runs a kernel on the CPU's cores."""
# mypy: disable-error-code="untyped-decorator"

from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import DTypeLike

from seatrial.model.job import Seat
from seatrial.workloads._kernel.case import SPOILT, Array, Case, as_bytes, spoil
from seatrial.workloads.contract import Options

_ONLY_PRANGE = dict.fromkeys(("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil"), False)
_FAST = {"reassoc", "contract", "nsz", "arcp", "afn", "ninf"}

vectorised = numba.njit(cache=True, fastmath=_FAST, error_model="numpy")
"""For loops that count from 0 over slices. Other indices could be negative, which keeps LLVM from vectorising."""
inlined = register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
LINE = 64
PIECE = 2**14
"""The elements that a thread takes at a time."""


def threaded(function: Any) -> Any:
    return numba.njit(cache=True, parallel=dict(_ONLY_PRANGE), error_model="numpy")(function)  # Numba empties it


@threaded
def copy(source: Array, target: Array) -> None:
    """Of bytes."""
    for index in numba.prange(len(target)):
        target[index] = source[index]


@threaded
def _fill(target: Array, value: int) -> None:
    for index in numba.prange(len(target)):
        target[index] = value


def _aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Not yet touched. A page lands in the memory nearest to the thread that first writes it."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.empty(size + LINE, np.uint8)
    return raw[-raw.ctypes.data % LINE :][:size].view(dtype).reshape(shape)


class Machine:
    """A back end says `OWN_THREADS = True` if a library's threads do its work, and not Numba's."""

    def __init__(self, case: Case, backend: ModuleType, options: Options, seat: Seat) -> None:
        numba.set_num_threads(min(seat.threads, numba.config.NUMBA_NUM_THREADS))
        self.inputs = inputs = [_aligned(each.shape, each.dtype) for each in case.inputs]
        for source, target in zip(case.inputs, inputs, strict=True):
            copy(as_bytes(source), as_bytes(target))
        self.outputs, self._scratch = ([_aligned(*blank) for blank in each] for each in (case.outputs, case.scratch))
        self._has_own_threads = getattr(backend, "OWN_THREADS", False)
        self._step = backend.bind(options, *inputs, *self.outputs, *self._scratch)

    def spoil(self) -> None:
        for array in (*self.outputs, *self._scratch):
            if self._has_own_threads:  # Numba's spin for milliseconds after a loop, and would keep them from the cores
                spoil(array)
            else:
                _fill(as_bytes(array), SPOILT)

    def run(self, steps: int) -> None:
        for _ in range(steps):
            self._step()

    def fetch(self) -> list[Array]:
        return self.outputs
