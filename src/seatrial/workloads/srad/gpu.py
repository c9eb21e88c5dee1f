"""Launches diffuse.cu."""

from typing import Any

import cupy

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import blocks, launchers
from seatrial.workloads._kernel.grid import sweeps
from seatrial.workloads.srad import SradOptions
from seatrial.workloads.srad.problem import CORNER, RATE

_THREADS, _ROWS, _SURVEYORS = 128, 8, 1024
_AHEAD_SHARE = 50
"""Cells to prefetch, as a fraction of L2's bytes: 4 MiB of an H100's 50. Twice as many already evict each other."""


def bind(options: SradOptions, start: Any, end: Any, spare: Any) -> Step:
    side, speckle = len(start), cupy.empty(1, "f4")
    ahead = cupy.cuda.Device().attributes["L2CacheSize"] // _AHEAD_SHARE
    (survey,) = launchers(__file__, "survey.cu", "survey", THREADS=_SURVEYORS, CORNER=CORNER)
    (diffuse,) = launchers(__file__, "diffuse.cu", "diffuse", THREADS=_THREADS, ROWS=_ROWS, SIZE=side, AHEAD=ahead)

    def sweep(image: Any, out: Any) -> None:
        survey((1,), image, speckle, side)
        diffuse((blocks(side, _THREADS), blocks(side, _ROWS)), image, speckle, out, RATE)

    return sweeps(sweep, options.sweeps, start, end, spare)
