"""Launches stream.cu."""

from typing import Any

from seatrial.workloads._kernel.case import Step
from seatrial.workloads._kernel.gpu import blocks, launchers
from seatrial.workloads.memory import MemoryOptions
from seatrial.workloads.memory.problem import FACTOR

_THREADS = 256


def bind(options: MemoryOptions, *arrays: Any) -> Step:
    (launch,) = launchers(__file__, "stream.cu", options.kernel, THREADS=_THREADS, FACTOR=FACTOR)
    return lambda: launch((blocks(arrays[0].size, 4 * _THREADS),), *arrays, arrays[0].size)
