"""Runs a kernel on the current GPU."""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import cupy
import cupyx

from seatrial.model.job import Seat
from seatrial.workloads._kernel.case import SPOILT, Array, Case, as_bytes, filled, spoil
from seatrial.workloads.contract import Options
from seatrial.workloads.cuda import Replay, compile_module

WARP = 32
Launch = Callable[..., None]
"""Takes the grid in blocks, then the kernel's arguments. A Python int goes as a long long."""


def launchers(beside: str, source: str, *names: str, THREADS: int, **defines: object) -> list[Launch]:
    """The kernels `names` of the .cu file that lies beside a module's file."""
    module = compile_module(Path(beside).with_name(source), THREADS=THREADS, **defines)

    def launcher(name: str) -> Launch:
        function = module.get_function(name)
        return lambda grid, *arguments: function(grid, (THREADS,), arguments)

    return list(map(launcher, names))


def blocks(count: int, each: int) -> int:
    return -(-count // each)


def multiprocessors() -> int:
    return int(cupy.cuda.Device().attributes["MultiProcessorCount"])


def per_lane(count: int, most: int) -> int:
    """How many of `count` things a lane takes, if a block has one warp's: a power of two that leaves enough blocks."""
    return min(1 << max((count // (7 * WARP * multiprocessors())).bit_length() - 1, 0), most)


def fill(array: Any, byte: int) -> None:
    array.data.memset_async(byte, array.nbytes)


def pinned(array: Array) -> Array:
    copy: Array = cupyx.empty_like_pinned(array)
    filled(as_bytes(copy), as_bytes(array).__getitem__, 2**22)
    return copy


class Machine:
    """A step is recorded as a CUDA graph, unless its back end says `RECORDABLE = False`."""

    def __init__(self, case: Case, backend: ModuleType, options: Options, seat: Seat) -> None:
        self._sources = [pinned(each) for each in case.inputs]
        self.inputs = [cupy.empty(each.shape, each.dtype) for each in case.inputs]
        self.outputs, self._scratch = ([cupy.empty(*blank) for blank in each] for each in (case.outputs, case.scratch))
        self.landings = [cupyx.empty_pinned(*blank) for blank in case.outputs]
        self.upload()
        self._step = backend.bind(options, *self.inputs, *self.outputs, *self._scratch)
        self._replay = Replay(self._step) if getattr(backend, "RECORDABLE", True) else None

    def upload(self) -> None:
        for source, target in zip(self._sources, self.inputs, strict=True):
            target.set(source)

    def spoil(self, transfers: bool = False) -> None:
        for array in (*self.outputs, *self._scratch, *(self.inputs if transfers else ())):
            fill(array, SPOILT)
        for landing in self.landings if transfers else ():
            spoil(landing)
        cupy.cuda.Device().synchronize()

    def run(self, steps: int) -> None:
        if self._replay:
            self._replay.run(steps)
            return
        for _ in range(steps):
            self._step()
        cupy.cuda.Device().synchronize()

    def fetch(self) -> list[Array]:
        return [output.get(out=landing) for output, landing in zip(self.outputs, self.landings, strict=True)]
