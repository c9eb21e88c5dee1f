"""Stores bypass the cache. An ordinary one reads its line first, and that traffic would not be counted."""
# mypy: disable-error-code="untyped-decorator"

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import LINE, threaded
from seatrial.workloads.memory import MemoryOptions
from seatrial.workloads.memory.problem import FACTOR

_LANES = LINE // 4


@intrinsic
def _store_line(_: Any, c: Any, a: Any, b: Any, first: Any) -> Any:
    """From `first`, a cache line of c = a, or of c = a + FACTOR b unless b is None."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        line = ir.VectorType(ir.FloatType(), _LANES)

        def at(operand: int) -> Any:
            data = context.make_array(c)(context, builder, arguments[operand]).data
            return builder.bitcast(builder.gep(data, [arguments[3]]), line.as_pointer())

        value = builder.load(at(1), align=LINE)
        if b != numba.types.none:
            value = builder.fadd(value, builder.fmul(builder.load(at(2), align=LINE), line([FACTOR] * _LANES)))
        store = builder.store(value, at(0), align=LINE)
        store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    return numba.void(c, a, b, numba.intp), emit


@threaded
def _stream(c: Array, a: Array, b: Array | None) -> None:
    for line in numba.prange(len(c) // _LANES):
        _store_line(c, a, b, np.intp(line) * _LANES)


def bind(options: MemoryOptions, a: Array, *others: Array) -> Step:
    *b, c = others
    tail = slice(len(c) // _LANES * _LANES, None)

    def step() -> None:
        _stream(c, a, b[0] if b else None)
        c[tail] = a[tail] + FACTOR * b[0][tail] if b else a[tail]

    return step
