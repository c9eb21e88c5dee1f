"""The CPU's lists and step, compiled by Numba. It is one file because Numba's cache watches only a function's file.

The two inner loops are built as portable LLVM vector code. Left to itself, LLVM gathers each coordinate separately and
does not vectorise appending to a list.
"""

import math
from functools import reduce
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from seatrial.workloads.lj.fluid import GRAINS, Array

LANES = 8
_INTS, _FLOATS = ir.VectorType(cgutils.int32_t, LANES), ir.VectorType(ir.FloatType(), LANES)
_SET_BITS = np.array([sorted(range(LANES), key=lambda k: not mask >> k & 1) for mask in range(2**LANES)], np.int8)
"""For each mask, the lanes that it selects come first."""
_FUSE = ("contract",)


class Scales(NamedTuple):
    grain: np.float32
    dt: np.float32
    dt_in_grains: np.float32
    cutoff_squared: np.float32
    shift: np.float32
    reach_in_grains: np.float32
    glide_x: np.int32
    glide_y: np.int32
    glide_z: np.int32
    slices: int
    rows: int


def _shuffle(b: Any, first: Any, second: Any, picks: Any) -> Any:
    return b.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(picks))(list(picks)))


def _splat(b: Any, scalar: Any) -> Any:
    single = b.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, cgutils.int32_t(0))
    return _shuffle(b, single, single, [0] * LANES)


def _at(b: Any, pointer: Any, index: Any, kind: Any) -> Any:
    return b.bitcast(b.gep(pointer, [index]), kind.as_pointer())


def _call(b: Any, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return b.call(cgutils.get_or_insert_function(b.module, signature, f"llvm.{name}"), arguments, fastmath=flags)


def _separation(b: Any, here: list[Any], there: list[Any]) -> tuple[list[Any], Any]:
    """In grains, and its square."""
    apart = [b.sitofp(b.sub(*ends), _FLOATS) for ends in zip(here, there, strict=True)]
    return apart, reduce(lambda x, y: b.fadd(x, y, flags=_FUSE), (b.fmul(d, d, flags=_FUSE) for d in apart))


def _transposed(b: Any, rows: list[Any]) -> list[Any]:
    """x, y and z of rows of four, by shuffles that stay within 128 bits. Lanes come out in no useful order."""
    while len(rows) > 4:
        rows = [_shuffle(b, *pair, range(2 * pair[0].type.count)) for pair in zip(rows[::2], rows[1::2], strict=True)]

    def mix(first: Any, second: Any, *picks: int) -> Any:
        return _shuffle(b, first, second, [k + p % 4 + p // 4 * LANES for k in range(0, LANES, 4) for p in picks])

    xy, zw = ([mix(*pair, *picks) for pair in (rows[:2], rows[2:])] for picks in ((0, 4, 1, 5), (2, 6, 3, 7)))
    return [mix(*xy, 0, 1, 4, 5), mix(*xy, 2, 3, 6, 7), mix(*zw, 0, 1, 4, 5)]


def _emit_pairs(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
    positions, listed = (context.make_array(signature.args[k])(context, b, arguments[k]).data for k in (0, 1))
    atom, first, last, *scalars = arguments[2:]
    area, cutoff_squared, shift = (_splat(b, scalar) for scalar in scalars)
    zero, one, half = (_FLOATS([value] * LANES) for value in (0, 1, 0.5))

    def row(index: Any) -> Any:
        return b.load(_at(b, positions, b.mul(index, atom.type(4)), ir.VectorType(cgutils.int32_t, 4)), align=4)

    def times(x: Any, y: Any) -> Any:
        return b.fmul(x, y, flags=_FUSE)

    here = [_shuffle(b, row(atom), row(atom), [axis] * LANES) for axis in range(3)]
    sums = [cgutils.alloca_once_value(b, zero) for _ in range(4)]
    with cgutils.for_range_slice(b, first, last, atom.type(LANES)) as (slot, _):
        others = [b.load(b.gep(listed, [b.add(slot, atom.type(lane))])) for lane in range(LANES)]
        apart, square = _separation(b, here, _transposed(b, [row(b.zext(other, atom.type)) for other in others]))
        square = times(square, area)
        inside = b.and_(b.fcmp_ordered("<", square, cutoff_squared), b.fcmp_ordered(">", square, zero))
        inverse = b.select(inside, b.fdiv(one, square), zero)
        sixth = times(times(inverse, inverse), inverse)
        push = times(times(inverse, sixth), b.fsub(sixth, half))
        potential = b.select(inside, b.fsub(times(sixth, b.fsub(sixth, one)), shift, flags=_FUSE), zero)
        for total, term in zip(sums, [*(times(push, d) for d in apart), potential], strict=True):
            b.store(b.fadd(b.load(total), term, flags=_FUSE), total)
    name, real = f"vector.reduce.fadd.v{LANES}f32", ir.FloatType()
    totals = [_call(b, name, real, real(-0.0), b.load(total), flags=("reassoc",)) for total in sums]
    return context.make_tuple(b, signature.return_type, totals)


@intrinsic  # type: ignore[untyped-decorator]
def _pairs(
    _: Any, positions: Any, listed: Any, atom: Any, first: Any, last: Any, area: Any, limit: Any, shift: Any
) -> Any:
    """Sums over listed[first:last], which is whole vectors: force over 48 grains, and potential over 4 less `shift`."""
    real, index = numba.float32, numba.intp
    return numba.types.UniTuple(real, 4)(positions, listed, index, index, index, real, real, real), _emit_pairs


def _emit_append(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
    columns, listed, table = (context.make_array(signature.args[k])(context, b, arguments[k]) for k in (0, 1, 2))
    end, atom, first, last, reach_squared = arguments[3:]
    length = cgutils.unpack_tuple(b, columns.shape)[1]
    axes = [b.gep(columns.data, [b.mul(length, length.type(axis))]) for axis in range(3)]
    here = [_splat(b, b.load(b.gep(axis, [atom]))) for axis in axes]
    _, square = _separation(b, here, [b.load(_at(b, axis, first, _INTS), align=4) for axis in axes])
    base, stop = (_splat(b, b.trunc(index, cgutils.int32_t)) for index in (first, last))
    is_candidate = b.icmp_signed("<", b.add(base, _INTS(list(range(LANES)))), stop)
    is_near = b.and_(is_candidate, b.fcmp_ordered("<", square, _splat(b, reach_squared)))
    mask = b.zext(b.bitcast(is_near, ir.IntType(LANES)), end.type)
    lanes = b.load(_at(b, table.data, b.mul(mask, end.type(LANES)), ir.VectorType(cgutils.int8_t, LANES)), align=1)
    b.store(b.add(base, b.zext(lanes, _INTS)), _at(b, listed.data, end, _INTS), align=4)
    return b.add(end, _call(b, "ctpop.i64", end.type, mask))


@intrinsic  # type: ignore[untyped-decorator]
def _append(
    _: Any, columns: Any, listed: Any, table: Any, end: Any, atom: Any, first: Any, last: Any, limit: Any
) -> Any:
    """Lists from `end` on those of one vector of atoms that are near `atom`, and returns the new end."""
    index = numba.intp
    return index(columns, listed, table, index, index, index, index, numba.float32), _emit_append


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _list_atoms(
    scales: Scales, columns: Array, starts: Array, listed: Array, lengths: Array, room: int, first: int, last: int
) -> None:
    """Searches the nine nearest rows of cells, each only as far along x as the lists' sphere cuts it."""
    slices, rows, end = scales.slices, scales.rows, 0
    reach_squared, width = scales.reach_in_grains**2, GRAINS / rows
    for atom in range(first, last):
        x, y, z, begin = np.intp(columns[0, atom]), np.intp(columns[1, atom]), np.intp(columns[2, atom]), end
        row, layer = y * rows >> 32, z * rows >> 32
        for dz in range(-1 if rows > 2 else 0, min(rows, 2)):
            gap_z = 0 if dz == 0 or rows < 3 else z - (layer + (dz > 0)) * width
            at_z = layer + dz + (rows if layer + dz < 0 else -rows if layer + dz == rows else 0)
            for dy in range(-1 if rows > 2 else 0, min(rows, 2)):
                gap_y = 0 if dy == 0 or rows < 3 else y - (row + (dy > 0)) * width
                at_y = row + dy + (rows if row + dy < 0 else -rows if row + dy == rows else 0)
                chord_squared = reach_squared - gap_y * gap_y - gap_z * gap_z
                if chord_squared < 0:
                    continue
                chord, cell = np.intp(math.sqrt(chord_squared)), (at_z * rows + at_y) * slices
                low = int((x - chord) * slices >> 32)
                left = min(int((x + chord) * slices >> 32) + 1 - low, slices)
                low += slices if low < 0 else 0
                while left:
                    high = min(low + left, slices)
                    other, stop = starts[cell + low], starts[cell + high]
                    while other < stop and end - begin <= room:
                        end = _append(columns, listed, _SET_BITS, end, atom, other, stop, reach_squared)
                        other += LANES
                    left, low = left - (high - low), 0
        lengths[atom] = end - begin
        for slot in range(end, end + LANES):
            listed[slot] = atom  # an atom exerts no force on itself
        end = begin + (min(end - begin, room) + LANES - 1) // LANES * LANES


@numba.njit(cache=True, parallel=True)  # type: ignore[untyped-decorator]
def rebuild(
    scales: Scales,
    positions: Array,
    velocities: Array,
    anchors: Array,
    sorted_velocities: Array,
    columns: Array,
    cells: Array,
    order: Array,
    starts: Array,
    lists: Array,
    lengths: Array,
    room: int,
) -> None:
    """Sorts the atoms by cell and lists their neighbours. A length above `room` marks a list that was cut short."""
    atoms, threads, slices, rows = len(positions), len(lists), scales.slices, scales.rows
    for atom in numba.prange(atoms):
        x, y, z = np.intp(positions[atom, 0]), np.intp(positions[atom, 1]), np.intp(positions[atom, 2])
        cells[atom] = ((z * rows >> 32) * rows + (y * rows >> 32)) * slices + (x * slices >> 32)
    for cell in range(len(starts)):
        starts[cell] = 0
    for cell in cells:
        starts[cell + 2] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for source in range(atoms):
        order[starts[cells[source] + 1]] = source
        starts[cells[source] + 1] += 1
    for atom in numba.prange(atoms):
        for axis in range(4):
            anchors[atom, axis] = positions[order[atom], axis]
            sorted_velocities[atom, axis] = velocities[order[atom], axis]
        for axis in range(3):
            columns[axis, atom] = anchors[atom, axis]
    for thread in numba.prange(threads):
        part = np.intp(thread)
        first, last = atoms * part // threads, atoms * (part + 1) // threads
        for slot in range(first, last):
            for axis in range(4):
                positions[slot, axis] = anchors[slot, axis]
        _list_atoms(scales, columns, starts, lists[part], lengths, room, first, last)


@numba.njit(cache=True, parallel=True)  # type: ignore[untyped-decorator]
def step(
    scales: Scales,
    positions: Array,
    moved: Array,
    anchors: Array,
    velocities: Array,
    lists: Array,
    lengths: Array,
    room: int,
    loss: float,
    is_last: bool,
    output: Array,
    totals: Array,
) -> tuple[float, float]:
    """Returns the sum of squared speeds, and the largest squared distance of an atom from its anchor.

    The thermostat's factor is 1 + `loss`, which would lose its digits if it were rounded to fp32.
    """
    atoms, threads = len(positions), len(lists)
    for thread in numba.prange(threads):
        part, end, speeds, furthest = np.intp(thread), 0, 0.0, 0.0
        listed, grain = lists[part], scales.grain
        for atom in range(atoms * part // threads, atoms * (part + 1) // threads):
            begin, end = end, end + (min(lengths[atom], room) + LANES - 1) // LANES * LANES
            sums = _pairs(positions, listed, atom, begin, end, grain * grain, scales.cutoff_squared, scales.shift / 4)
            number, distance = positions[atom, 3], 0.0
            for axis in range(3):
                force, before = np.float32(48) * grain * sums[axis], velocities[atom, axis]
                if is_last:
                    output[0, number, axis] = np.uint32(positions[atom, axis]).view(np.float32)
                    output[1, number, axis], output[2, number, axis], output[2, number, 3] = before, force, 2 * sums[3]
                kicked = before + (np.float32(loss) * before + scales.dt * force)
                velocity = velocities[atom, axis] = kicked + np.float32(loss) * kicked
                glide = scales.glide_x if axis == 0 else scales.glide_y if axis == 1 else scales.glide_z
                moved[atom, axis] = positions[atom, axis] + np.intp(np.rint(velocity * scales.dt_in_grains)) + glide
                distance += np.float64(np.int32(moved[atom, axis] - anchors[atom, axis])) ** 2
                speeds += velocity * velocity
            moved[atom, 3], furthest = number, max(furthest, distance)
        totals[part, 0], totals[part, 1] = speeds, furthest
    all_speeds, all_furthest = 0.0, 0.0
    for done in range(threads):
        all_speeds, all_furthest = all_speeds + totals[done, 0], max(all_furthest, totals[done, 1])
    return all_speeds, all_furthest * float(scales.grain) ** 2
