"""A kernel's problem, and the means to make and check large ones quickly.

Inputs repeat a random tile of prime length. The reference is then worked out for the tile alone, on the host and in
higher precision, and yet every element of the output is compared with it.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from seatrial.model.outcome import Check

Array = NDArray[Any]
Step = Callable[[], object]
Expected = Callable[[slice], Array]
"""Gives the right values for some rows of an output."""
T = TypeVar("T")

PERIOD = 262_139
"""A prime, and a megabyte of fp32."""
_BYTE_PERIOD = 1_048_573
SPOILT = 0xFF
"""Bytes of this make NaN in every floating-point type."""
_MOST_THREADS = 16
"""NumPy holds Python's lock too often for more."""


class Blank(NamedTuple):
    shape: tuple[int, ...]
    dtype: DTypeLike = np.float32


@dataclass(frozen=True)
class Case:
    inputs: Sequence[Array]
    outputs: Sequence[Blank]
    judge: Callable[..., Check]
    """Takes the outputs, on the host."""
    scratch: Sequence[Blank] = ()


def random(stream: int = 0) -> np.random.Generator:
    return np.random.default_rng((2027, stream))


def as_bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def in_stretches(action: Callable[[slice], T], length: int, stretch: int = PERIOD) -> list[T]:
    """`action` on each stretch of `range(length)`, in threads."""

    def quietly(first: int) -> T:
        with np.errstate(all="ignore"):  # a wrong output may hold anything, and that is for the check to say
            return action(slice(first, min(first + stretch, length)))

    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_THREADS)) as pool:
        return list(pool.map(quietly, range(0, length, stretch)))


def repeating(tile: Array) -> Expected:
    """For stretches as long as the tile."""
    return lambda rows: tile[: rows.stop - rows.start]


def filled(target: Array, values: Expected, stretch: int = PERIOD) -> Array:
    in_stretches(lambda rows: np.copyto(target[rows], values(rows)), len(target), stretch)
    return target


def spoil(array: Array) -> None:
    filled(as_bytes(array), lambda rows: np.array(SPOILT, np.uint8), _BYTE_PERIOD)


def tiled(tile: Array, length: int) -> Array:
    """`length` rows that repeat those of `tile`."""
    return filled(np.empty((length, *tile.shape[1:]), tile.dtype), repeating(tile), len(tile))


def close(output: Array, expected: Expected, stretch: int, scale: float, limit: float) -> Check:
    """Passes if no element is as much as `limit` times `scale` from what it should be."""
    gaps = in_stretches(lambda rows: np.abs(output[rows] - expected(rows)).max(), len(output), stretch)
    return Check.within(f"largest relative error of {output.size:,} values", float(np.max(gaps) / scale), limit)


def close_to_tile(output: Array, tile: Array, limit: float) -> Check:
    """Relative to the tile's largest value."""
    return close(output, repeating(tile), len(tile), float(np.abs(tile).max()), limit)


def equal(output: Array, expected: Expected, stretch: int = PERIOD) -> Check:
    wrong = sum(in_stretches(lambda rows: np.count_nonzero(output[rows] != expected(rows)), len(output), stretch))
    return Check(passed=not wrong, detail=f"{wrong:,} of {output.size:,} values differ from the exact result")


def remembering(judge: Callable[[Array], Check]) -> Callable[[Array], Check]:
    """For a slow check of a result that cannot vary: the same output as has passed before passes again."""
    passed: list[tuple[Array, Check]] = []

    def remembered(output: Array) -> Check:
        if passed and np.array_equal(output, passed[0][0]):
            return passed[0][1]
        if (check := judge(output)).passed:
            passed[:] = [(output.copy(), check)]
        return check

    return remembered


def noise(stream: int = 0) -> Array:
    """A tile of bytes, none of which looks spoilt."""
    return random(stream).integers(0, SPOILT, _BYTE_PERIOD, np.uint8)


def balanced() -> Array:
    """A tile of small whole numbers that add up to 1, so that fp32 sums of any length are exact in any order."""
    half = random().integers(-127, 128, PERIOD // 2)
    return random(1).permutation(np.concatenate([half, -half, [1]]))
