"""Threads share the runs. The hash is built as LLVM vector code, since Numba would widen its words to 64 bits."""
# mypy: disable-error-code="untyped-decorator"

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import threaded
from seatrial.workloads.md5 import RUN, Md5Options
from seatrial.workloads.md5.problem import START, WORDS

_LANES = 64
"""Several registers' worth, because each step waits for the one before."""
_TURNS = ((7, 12, 17, 22), (5, 9, 14, 20), (4, 11, 16, 23), (6, 10, 15, 21))
_WORD = ir.IntType(32)
_VECTOR = ir.VectorType(_WORD, _LANES)


def _emit(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
    addends = context.make_array(signature.args[0])(context, code, arguments[0]).data

    def call(name: str, result: Any, *operands: Any) -> Any:
        kind = ir.FunctionType(result, [each.type for each in operands])
        return code.call(cgutils.get_or_insert_function(code.module, kind, f"llvm.{name}.v{_LANES}i32"), operands)

    def splat(word: Any) -> Any:
        return code.shuffle_vector(code.insert_element(_VECTOR(None), word, _WORD(0)), _VECTOR(None), _VECTOR(None))

    def addend(step: int) -> Any:
        return splat(code.load(code.gep(addends, [_WORD(step)])))

    def choose(by: Any, ones: Any, zeros: Any) -> Any:
        return code.xor(zeros, code.and_(by, code.xor(ones, zeros)))

    mixers = (
        choose,
        lambda b, c, d: choose(d, b, c),
        lambda b, c, d: code.xor(b, code.xor(c, d)),
        lambda b, c, d: code.xor(c, code.or_(b, code.not_(d))),
    )
    first, last = map(splat, arguments[1:])
    counter = call("umin", _VECTOR, code.add(first, _VECTOR(list(range(_LANES)))), last)
    a, b, c, d = (splat(_WORD(word)) for word in START)
    for step, word in enumerate(WORDS):
        early = code.add(code.add(a, addend(step)), _VECTOR(None) if word else counter)
        total, turn = code.add(early, mixers[step // 16](b, c, d)), splat(_WORD(_TURNS[step // 16][step % 4]))
        a, b, c, d = d, code.add(b, call("fshl", _VECTOR, total, total, turn)), b, c
    distance = code.add(code.add(code.add(a, b), code.add(c, d)), addend(64))
    return call("vector.reduce.umin", _WORD, choose(splat(_WORD(RUN - 1)), counter, distance))


@intrinsic
def _nearest(_: Any, addends: Any, first: Any, last: Any) -> Any:
    """The least report of _LANES keys from `first`, going no further than `last`."""
    return numba.uint32(addends, numba.uint32, numba.uint32), _emit


@threaded
def _search(addends: Array, keys: int, reports: Array) -> None:
    for run in numba.prange(len(reports)):
        start: Any = np.intp(run) * RUN
        least = np.uint32(2**32 - 1)
        for first in range(start, min(start + RUN, keys), _LANES):
            least = min(least, _nearest(addends, np.uint32(first), np.uint32(keys - 1)))
        reports[run] = least


def bind(options: Md5Options, addends: Array, reports: Array) -> Step:
    return lambda: _search(addends, resolved(options.keys), reports)
