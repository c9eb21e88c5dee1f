"""Running sums that are known exactly. They rise by 1 with each repeat of the tile."""

import numpy as np

from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import PERIOD, Array, Blank, Case, balanced, equal, repeating, tiled
from seatrial.workloads.scan import ScanOptions


def pose(options: ScanOptions) -> Case:
    elements, tile = resolved(options.elements), balanced()
    within = repeating(tile.cumsum().astype(np.float32))

    def expected(rows: slice) -> Array:
        return within(rows) + int(rows.start // PERIOD)

    return Case([tiled(tile.astype(np.float32), elements)], [Blank((elements,))], lambda sums: equal(sums, expected))
