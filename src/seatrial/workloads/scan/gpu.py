"""Launches scan.cu, which is more than twice as fast as CuPy's cumsum."""

from typing import Any

import cupy

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import blocks, fill, launchers
from seatrial.workloads.scan import ScanOptions

_THREADS, _VECTORS = 128, 32


def bind(options: ScanOptions, values: Any, sums: Any) -> Step:
    (scan,) = launchers(__file__, "scan.cu", "scan", THREADS=_THREADS, VECTORS=_VECTORS)
    notes = cupy.empty(blocks(values.size, 4 * _VECTORS * _THREADS), "u8")

    def step() -> None:
        fill(notes, 0)
        scan(notes.shape, values, sums, notes, values.size)

    return step
