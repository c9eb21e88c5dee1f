"""The CPU's step, compiled by Numba. It is one file because Numba's cache watches only the file of a function.

The inner loop is built as LLVM vector code: left to itself, LLVM takes half-width vectors on Intel and a full
division and square root in fp64.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from seatrial.workloads.nbody.problem import Array

Arrays = tuple[Array, ...]


@dataclass(frozen=True)
class Simd:
    name: str
    bits: int
    rows: int
    """Bodies held in registers while their partners stream past."""
    estimate_bits: int = 0
    """How good the instruction for an approximate 1/sqrt is, where one is used."""


def _simd() -> Simd:
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    if "+avx512f" in features:
        return Simd("AVX-512", 512, rows=4, estimate_bits=14)
    if "+avx" in features:
        return Simd("AVX2" if "+avx2" in features else "AVX", 256, rows=2, estimate_bits=12)
    return Simd("128-bit", 128, rows=4)


SIMD = _simd()
ROWS = SIMD.rows
STRIP = 16
"""Blocks are whole strips, and a strip is a whole number of rows and of vectors."""
TILE = 2048
"""Partners that stay in cache while a block's rows pass over them."""


class _Lanes:
    """Emits arithmetic on the widest vector of one floating-point type."""

    def __init__(self, builder: Any, bits: int) -> None:
        self.builder, self.bits, self.count = builder, bits, SIMD.bits // bits
        self.type = ir.VectorType(ir.FloatType() if bits == 32 else ir.DoubleType(), self.count)

    def constant(self, value: float) -> Any:
        return self.type([value] * self.count)

    def splat(self, scalar: Any) -> Any:
        first = self.builder.insert_element(self.constant(0), scalar, cgutils.int32_t(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, self.count)(None))

    def call(self, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}")
        return self.builder.call(function, arguments, fastmath=flags)

    def fma(self, a: Any, b: Any, c: Any) -> Any:
        return self.call(f"fmuladd.v{self.count}f{self.bits}", self.type, a, b, c)

    def total(self, vector: Any) -> Any:
        name, scalar = f"vector.reduce.fadd.v{self.count}f{self.bits}", self.type.element
        return self.call(name, scalar, scalar(-0.0), vector, flags=("reassoc",))

    def rsqrt_estimate(self, x: Any) -> Any:
        if SIMD.bits == 512:
            name = f"x86.avx512.rsqrt14.{'ps' if self.bits == 32 else 'pd'}.512"
            return self.call(name, self.type, x, x, ir.IntType(self.count)(-1))
        if self.bits == 32:
            return self.call("x86.avx.rsqrt.ps.256", self.type, x)
        single = ir.VectorType(ir.FloatType(), self.count)
        return self.builder.fpext(self.call("x86.sse.rsqrt.ps", single, self.builder.fptrunc(x, single)), self.type)

    def inverse_cube(self, square: Any) -> tuple[Any, float]:
        """square^-1.5 as a vector and a constant factor, which the caller applies once to a whole sum."""
        b = self.builder
        if not SIMD.estimate_bits:
            root = self.call(f"sqrt.v{self.count}f{self.bits}", self.type, square)
            return b.fdiv(self.constant(1), b.fmul(square, root)), 1
        y = self.rsqrt_estimate(square)
        y2 = b.fmul(y, y)
        y3 = b.fmul(y2, y)
        if self.bits == 32:  # one Newton step: y^3 (2.5 - 1.5 square y^2)
            return b.fmul(y3, self.fma(square, y2, self.constant(-5 / 3))), -1.5
        miss = self.fma(square, y2, self.constant(-1))  # y^3 (1 + miss)^-1.5, by the binomial series
        terms = [math.prod(-1 - 0.5 / k for k in range(1, n + 1)) for n in range(math.ceil(53 / SIMD.estimate_bits))]
        series = b.fadd(miss, self.constant(terms[-2] / terms[-1]))
        for term in reversed(terms[:-2]):
            series = self.fma(series, miss, self.constant(term / terms[-1]))
        return b.fmul(y3, series), terms[-1]


def _emit_sweep(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
    array_type = signature.args[0]
    lanes, size = _Lanes(b, array_type.dtype.bitwidth), array_type.dtype.bitwidth // 8
    positions, action, reaction = (context.make_array(array_type)(context, b, array) for array in arguments[:3])
    row, first, last, react, softening = arguments[3:]

    def at(array: Any, axis: int, body: Any, offset: int = 0) -> Any:
        index = [body.type(axis), b.add(body, body.type(offset))]
        return cgutils.get_item_pointer(context, b, array_type, array, index)

    def vectors_at(array: Any, body: Any) -> list[Any]:
        return [b.bitcast(at(array, axis, body), lanes.type.as_pointer()) for axis in range(3)]

    held = [[lanes.splat(b.load(at(positions, axis, row, r))) for axis in range(3)] for r in range(ROWS)]
    sums = [[cgutils.alloca_once_value(b, lanes.constant(0)) for _ in range(3)] for _ in range(ROWS)]
    with cgutils.for_range_slice(b, first, last, first.type(lanes.count)) as (partner, _):
        there = [b.load(pointer, align=size) for pointer in vectors_at(positions, partner)]
        back = [b.load(pointer, align=size) for pointer in vectors_at(reaction, partner)]
        for here, pulls in zip(held, sums, strict=True):
            apart = [b.fsub(*ends) for ends in zip(there, here, strict=True)]
            square = lanes.splat(softening)
            for d in apart:
                square = lanes.fma(d, d, square)
            weight, factor = lanes.inverse_cube(square)
            for axis, d in enumerate(apart):
                b.store(lanes.fma(d, weight, b.load(pulls[axis])), pulls[axis])
                back[axis] = lanes.fma(d, b.fneg(weight), back[axis])
        with b.if_then(react):
            for value, pointer in zip(back, vectors_at(reaction, partner), strict=True):
                b.store(value, pointer, align=size)
    for r, pulls in enumerate(sums):
        for axis, pull in enumerate(pulls):
            pointer = at(action, axis, row, r)
            b.store(b.fadd(b.load(pointer), lanes.total(b.load(pull))), pointer)
    return lanes.type.element(factor)


@intrinsic  # type: ignore[untyped-decorator]
def _sweep(
    _: Any, positions: Any, action: Any, reaction: Any, row: Any, first: Any, last: Any, react: Any, softening: Any
) -> Any:
    """Adds the pull of partners [first, last) on ROWS bodies to `action`, and with `react` the opposite to `reaction`.

    Returns the factor that the sums still lack.
    """
    real, index = positions.dtype, numba.intp
    return real(positions, action, reaction, index, index, index, numba.boolean, real), _emit_sweep


@intrinsic  # type: ignore[untyped-decorator]
def _take(_: Any, counter: Any) -> Any:
    """Atomically returns `counter[0]` and raises it by one."""

    def emit(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.make_array(counter)(context, b, arguments[0]).data
        return b.atomic_rmw("add", pointer, cgutils.intp_t(1), "monotonic")

    return numba.intp(counter), emit


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _meet(positions: Array, shares: Array, one: int, other: int, block: int, softening: float) -> None:
    """Evaluates each pair between two blocks once. No other task writes the two shares that result."""
    action, reaction = shares[other], shares[one]
    rows, partners = one * block, other * block
    for axis in range(3):
        for k in range(block):
            action[axis, rows + k] = reaction[axis, partners + k] = 0
    factor = 1.0
    for tile in range(partners, partners + block, TILE):
        end = min(tile + TILE, partners + block)
        for row in range(rows, min(rows + block, end), ROWS):
            first = tile
            if row >= tile:  # a block meets itself: each body sums its own strip, and shares the pairs beyond it
                first = row // STRIP * STRIP + STRIP
                _sweep(positions, action, reaction, row, first - STRIP, first, False, softening)
            factor = _sweep(positions, action, reaction, row, first, end, True, softening)
    for axis in range(3):
        for k in range(block):
            action[axis, rows + k] *= factor
        for k in range(block if one != other else 0):
            reaction[axis, partners + k] *= factor


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _advance(
    positions: Array, velocities: Array, shares: Array, output: Array, first: int, last: int, dt: float
) -> None:
    for axis in range(3):
        force = output[0, axis, first:last]
        force[:] = 0
        for other in range(len(shares)):
            share = shares[other, axis, first:last]
            for k in range(len(force)):
                force[k] += share[k]
        for k in range(first, last):
            output[1, axis, k] = velocities[axis, k] + dt * output[0, axis, k]
            output[2, axis, k] = positions[axis, k] + dt * output[1, axis, k]


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _work(arrays: Arrays, block: int, softening: float, dt: float, is_meeting: bool, thread: int, threads: int) -> None:
    """One thread's part of half a step."""
    positions, velocities, tasks, shares, output, taken = arrays
    if is_meeting:
        task = _take(taken)
        while task < len(tasks):
            _meet(positions, shares, tasks[task, 0], tasks[task, 1], block, softening)
            task = _take(taken)
    else:
        count = output.shape[2]
        _advance(positions, velocities, shares, output, count * thread // threads, count * (thread + 1) // threads, dt)


def _steps(
    work: Any,
    positions: Array,
    velocities: Array,
    tasks: Array,
    shares: Array,
    output: Array,
    taken: Array,
    block: int,
    softening: float,
    dt: float,
    threads: int,
    steps: int,
) -> None:
    for half in range(2 * steps):
        taken[0] = 0
        for thread in numba.prange(threads):  # It cannot take a tuple of arrays from outside.
            arrays = positions, velocities, tasks, shares, output, taken
            work(arrays, block, softening, dt, half % 2 == 0, np.intp(thread), threads)


def stepper(arrays: Arrays, block: int, softening: float, dt: float, threads: int) -> Callable[[int], None]:
    """Takes a number of steps. `arrays` are the positions, velocities, tasks, shares and output.

    A task is a pair of blocks, the lower first. `shares[k]` receives the force of block k on every body.
    """
    arrays = *arrays, np.zeros(1, np.intp)
    kinds = numba.typeof((arrays, block, softening, dt, True, 0, threads))
    # As a pointer, `_work` is optimised once. Called by name from a parallel loop, it would be four times over.
    arguments = *arrays, block, softening, dt, threads
    _work.compile(work := numba.void(*kinds))
    signature = numba.types.FunctionType(work), *numba.typeof(arguments), numba.intp
    return partial(numba.njit(signature, cache=True, parallel=True)(_steps), _work, *arguments)
