"""Whole numbers, so that the triad is exact however it is rounded."""

import numpy as np

from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import PERIOD, Blank, Case, equal, random, repeating, tiled
from seatrial.workloads.memory import MemoryOptions

FACTOR = 3


def pose(options: MemoryOptions) -> Case:
    elements, (a, b) = resolved(options.elements), random().integers(-(2**22), 2**22, (2, PERIOD))
    tiles, result = ([a], a) if options.kernel == "copy" else ([a, b], a + FACTOR * b)
    expected = repeating(result.astype(np.float32))
    inputs = [tiled(tile.astype(np.float32), elements) for tile in tiles]
    return Case(inputs, [Blank((elements,))], lambda output: equal(output, expected))
