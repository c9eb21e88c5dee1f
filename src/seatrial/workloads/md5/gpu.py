"""Launches search.cu."""

from typing import Any

import numpy as np

from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import blocks, launchers
from seatrial.workloads.md5 import RUN, Md5Options

_THREADS = 64


def bind(options: Md5Options, addends: Any, reports: Any) -> Step:
    (search,) = launchers(__file__, "search.cu", "search", THREADS=_THREADS, RUN=RUN)
    by_value = addends.get().view([("words", np.uint32, len(addends))])  # CuPy passes an array of one element so
    grid = (blocks(len(reports), _THREADS // 32),)
    return lambda: search(grid, by_value, reports, resolved(options.keys), np.uint32(1))
