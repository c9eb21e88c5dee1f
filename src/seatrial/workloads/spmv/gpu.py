"""cuSPARSE, through CuPy."""

from typing import Any

from cupyx.cusparse import spmv
from cupyx.scipy.sparse import csr_matrix

from seatrial.workloads._kernel.case import Step
from seatrial.workloads.spmv import SpmvOptions

RECORDABLE = False


def bind(options: SpmvOptions, values: Any, columns: Any, starts: Any, vector: Any, product: Any) -> Step:
    matrix = csr_matrix((values, columns, starts), shape=(len(product), len(vector)), copy=False)
    matrix.has_canonical_format = True  # spares compiling a test of it
    return lambda: spmv(matrix, vector, product)
