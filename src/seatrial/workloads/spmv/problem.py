"""Random entries in random columns. A tile has so many rows that no multiprocessor meets one twice in a row."""

import numpy as np

from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Blank, Case, close_to_tile, random, tiled
from seatrial.workloads.spmv import SPACING, SpmvOptions

_ROWS, _LIMIT = 1021, 1e-5


def pose(options: SpmvOptions) -> Case:
    rows = resolved(options.rows)
    shape = (_ROWS, rows // SPACING)
    values, vector = random(0).standard_normal(shape, np.float32), random(1).standard_normal(rows, np.float32)
    columns = (SPACING * np.arange(shape[1]) + random(2).integers(0, SPACING, shape)).astype(np.int32)
    expected = (values.astype(np.float64) * vector[columns]).sum(axis=1)
    starts = shape[1] * np.arange(rows + 1, dtype=np.int32)
    inputs = [tiled(values, rows).ravel(), tiled(columns, rows).ravel(), starts, vector]
    return Case(inputs, [Blank((rows,))], lambda product: close_to_tile(product, expected, _LIMIT))
