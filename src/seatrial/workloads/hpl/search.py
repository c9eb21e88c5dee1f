"""A GPU's LU of a panel, with partial pivoting. cuSOLVER's takes the whole card, so the update would stand still."""

from collections.abc import Callable
from pathlib import Path

import cupy
import numpy as np

from seatrial.workloads.cuda import compile_module
from seatrial.workloads.hpl.backend import Array
from seatrial.workloads.hpl.matrix import Indices
from seatrial.workloads.strides import leading

_SLICE = 128
"""The columns of one launch. Each launch queues behind the update's blocks, but a wide one does more slow work."""
_BLOCKS = 16
"""The multiprocessors to take from the update, unless the rows need more."""
_THREADS, _MOST_ROWS, _WARP_ROWS, _MAIL_BYTES = 512, 1024, 64, 2 * 17 * 16
"""Of a block, as search.cu has them."""


class Search:
    def __init__(self, depth: int, eliminate: Callable[[Array, int], None]) -> None:
        """`eliminate(a, order)` applies the first `order` columns of `a`, at most `depth`, to the others."""
        card = cupy.cuda.Device().attributes
        self._most_blocks = card["MultiProcessorCount"]
        module = compile_module(Path(__file__).with_name("search.cu"), SLICE=_SLICE, MOST_BLOCKS=self._most_blocks)
        self._search, self._exchange = module.get_function("search"), module.get_function("exchange")
        self._depth, self._eliminate = depth, eliminate
        self.tallest = self._most_blocks * _MOST_ROWS if card["CooperativeLaunch"] else 0
        """The most rows that `getrf` can take."""
        self._boxes = cupy.zeros(self._most_blocks * _MAIL_BYTES, np.uint8)
        self._notes = cupy.empty(_SLICE * (_SLICE + 1), np.float64)

    def getrf(self, panel: Array) -> Indices:
        pivots = cupy.empty(panel.shape[1], np.int32)
        for start in range(0, len(pivots), self._depth):
            stop = min(start + self._depth, len(pivots))
            self._factor(panel, pivots, start, stop)
            if stop < len(pivots):
                self._eliminate(panel[start:, start:], stop - start)
        return np.asarray(pivots.get(), np.int64)

    def _factor(self, panel: Array, pivots: Array, start: int, stop: int) -> None:
        if stop - start > _SLICE:
            half = -(-(stop - start) // (2 * _SLICE)) * _SLICE
            self._factor(panel, pivots, start, start + half)
            self._eliminate(panel[start:, start:stop], half)
            self._factor(panel, pivots, start + half, stop)
            return
        height, stride = len(panel) - start, np.int32(leading(panel)[1])
        share = min(-(-height // (min(_BLOCKS, self._most_blocks) * _WARP_ROWS)) * _WARP_ROWS, _MOST_ROWS)
        blocks, width, corner = -(-height // share), np.int32(stop - start), np.int32(start)
        sizes = np.int32(height), width, np.int32(share)
        arguments = panel[start:, start:], stride, *sizes, self._boxes, self._notes, pivots[start:], corner
        # A cooperative launch starts all blocks together. RawKernel's own switch for it would link a library too.
        self._search.kernel((blocks,), (_THREADS,), arguments, enable_cooperative_groups=True)
        self._exchange((len(pivots),), (_SLICE,), (panel, stride, width, self._notes, corner, self._boxes))
