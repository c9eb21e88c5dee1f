"""A sum that is known exactly."""

import numpy as np

from seatrial.model.outcome import Check
from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import PERIOD, Array, Blank, Case, balanced, tiled
from seatrial.workloads.reduction import ReductionOptions


def pose(options: ReductionOptions) -> Case:
    elements, tile = resolved(options.elements), balanced()
    exact = int(elements // PERIOD * tile.sum() + tile[: elements % PERIOD].sum())

    def judge(total: Array) -> Check:
        return Check(passed=bool(total[0] == exact), detail=f"the sum is {total[0]:,}, and should be {exact:,}")

    return Case([tiled(tile.astype(np.float32), elements)], [Blank((1,))], judge)
