"""The CPU trial: threads take pairs of blocks from a queue, and evaluate each pair of bodies once."""

import math
from itertools import combinations

import numba
import numpy as np

from seatrial.model.outcome import Check
from seatrial.workloads.contract import Trial
from seatrial.workloads.nbody import cpu_blocks
from seatrial.workloads.nbody.check import Reference, judge
from seatrial.workloads.nbody.cpu_kernel import SIMD, STRIP, stepper
from seatrial.workloads.nbody.problem import DT, SOFTENING, Array

_SMALLEST_BLOCK = 256
"""Below this, summing across lanes costs more than further tasks gain."""
_CACHE_LINE = 64


def _aligned(shape: tuple[int, ...], like: Array) -> Array:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * like.itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % _CACHE_LINE :][:size].view(like.dtype).reshape(shape)


class CpuTrial(Trial):
    def __init__(self, reference: Reference, threads: int) -> None:
        self._reference = reference
        self._bodies = bodies = reference.bodies
        self._threads = min(threads, numba.config.NUMBA_NUM_THREADS)
        blocks = min(cpu_blocks(self._threads), math.ceil(bodies.count / _SMALLEST_BLOCK))
        self._block = STRIP * math.ceil(bodies.count / blocks / STRIP)
        # A block's task with itself is half as long, so those come last and even out the finish.
        tasks = np.array([*combinations(range(blocks), 2), *((k, k) for k in range(blocks))])
        length = blocks * self._block + 11 * STRIP  # rows a power of two apart would fight over cache sets
        positions = _aligned((3, length), bodies.positions)
        positions[:] = bodies.padded(length)
        self._shares = _aligned((blocks, 3, length), bodies.positions)
        self._output = np.empty((3, 3, bodies.count), bodies.dtype)
        arrays = positions, bodies.velocities, tasks, self._shares, self._output
        self._step = stepper(arrays, self._block, SOFTENING, DT, self._threads)

    def prepare(self) -> None:
        self._shares.fill(np.nan)
        self._output.fill(np.nan)

    def run(self, steps: int) -> float:
        numba.set_num_threads(self._threads)
        self._step(steps)
        return self._bodies.work(steps)

    def check(self) -> Check:
        return judge(self._reference, self._output, chain=self._block + len(self._shares))

    def output(self) -> Array:
        return self._output

    def facts(self) -> dict[str, str]:
        return {"vectors": SIMD.name, "threads": str(self._threads)}
