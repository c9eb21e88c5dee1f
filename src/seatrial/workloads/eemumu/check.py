"""Judges events by the closed form, which knows nothing of spinors: each event, the total and the asymmetry."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np

from seatrial.model.outcome import Check
from seatrial.workloads.eemumu.physics import ALPHA, AXIS, KEY, PICOBARN_GEV2, SIN2_WEAK, Z_MASS, Z_WIDTH, Array

_CHUNK, _MOST_COMPARING = 2**17, 8
"""Events at a time, which stay in cache, and the threads that compare them. More would mostly wait for the GIL."""
_EVENT_LIMIT, _SUM_LIMIT = 1e-13, 1e-10
_HOEFFDING = math.sqrt(math.log(2 / 1e-9) / 2)
"""A mean of n values within a range of 1 strays by more than this over √n less than once in a billion times."""


@dataclass(frozen=True)
class ClosedForm:
    """The spin-averaged |M|² is even (1 + cos²θ) + odd cos θ, with θ between the electron and the negative muon."""

    energy: float
    even: float
    odd: float

    @classmethod
    def at(cls, energy: float) -> "ClosedForm":
        s, vector, axial, e4 = energy**2, 2 * SIN2_WEAK - 0.5, -0.5, (4 * math.pi * ALPHA) ** 2
        chi = s / complex(s - Z_MASS**2, Z_MASS * Z_WIDTH) / (4 * SIN2_WEAK * (1 - SIN2_WEAK))
        even = 1 + 2 * vector**2 * chi.real + (vector**2 + axial**2) ** 2 * abs(chi) ** 2
        odd = 4 * axial**2 * chi.real + 8 * (vector * axial) ** 2 * abs(chi) ** 2
        return cls(energy, e4 * even, e4 * odd)

    @property
    def mean(self) -> float:
        return 4 / 3 * self.even

    @property
    def heaviest(self) -> float:
        return 2 * self.even + abs(self.odd)

    @property
    def asymmetry(self) -> float:
        return 3 / 8 * self.odd / self.even

    def picobarn(self, mean_weight: float) -> float:
        return mean_weight / (16 * math.pi * self.energy**2) * PICOBARN_GEV2


@dataclass(frozen=True)
class Reference:
    form: ClosedForm
    weights: Array
    """Of every event, negated where it is rejected."""
    tally: Array
    """The summed weights of forward and of backward events, then the numbers of each that are kept."""
    threads: int


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def philox(counter: tuple[int, ...], key: tuple[int, int]) -> tuple[int, ...]:
    """Philox4x32-10 of four 32-bit words. A product may wrap round into the sign, which the masks undo."""
    (a, b, c, d), word = counter, 0xFFFFFFFF
    for step in range(10):
        left, right, first, second = a * 0xD2511F53, c * 0xCD9E8D57, step * 0x9E3779B9, step * 0xBB67AE85
        a, b = (right >> 32 ^ b ^ key[0] + first) & word, right & word
        c, d = (left >> 32 ^ d ^ key[1] + second) & word, left & word
    return a, b, c, d


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _fill(
    form: tuple[float, ...], axis: tuple[float, ...], key: tuple[int, int], first: int, weights: Array, tally: Array
) -> None:
    even, odd, heaviest = form
    for k in range(len(weights)):
        high, low, azimuth, luck = philox((first + k, 0, 0, 0), key)
        z, phi = ((high << 20 | low >> 12) + 0.5) * 2.0**-51 - 1, azimuth * (2 * math.pi / 2**32)
        cosine = math.sqrt((1 - z) * (1 + z)) * (axis[0] * math.cos(phi) + axis[1] * math.sin(phi)) + axis[2] * z
        weight = even * (1 + cosine * cosine) + odd * cosine
        kept, side = luck * (heaviest / 2**32) < weight, 0 if cosine > 0 else 1
        weights[k] = weight * (2.0 * kept - 1)
        tally[side] += weight
        tally[2 + side] += kept


def reference(energy: float, events: int, threads: int) -> Reference:
    form, weights = ClosedForm.at(energy), np.empty(events)

    def fill(first: int) -> Array:
        tally = np.zeros(4)
        _fill((form.even, form.odd, form.heaviest), tuple(AXIS), KEY, first, weights[first : first + _CHUNK], tally)
        return tally

    with ThreadPoolExecutor(threads) as pool:
        tally = np.sum(list(pool.map(fill, range(0, events, _CHUNK))), axis=0)
    return Reference(form, weights, tally, min(threads, _MOST_COMPARING))


def _worst_event(expected: Reference, weights: Array) -> tuple[int, float]:
    def worst_from(first: int) -> int:
        part = slice(first, first + _CHUNK)
        return first + int(np.abs(weights[part] - expected.weights[part]).argmax())  # a NaN counts as greatest

    with ThreadPoolExecutor(expected.threads) as pool:
        suspects = list(pool.map(worst_from, range(0, len(weights), _CHUNK)))
    misses = np.abs(weights[suspects] - expected.weights[suspects])
    return suspects[misses.argmax()], float(misses.max())


def judge(expected: Reference, weights: Array, tally: Array) -> Check:
    """Reports the first test that fails, or else the comparison event by event."""
    form, events = expected.form, len(expected.weights)
    event, miss = _worst_event(expected, weights)
    forward, backward, kept_forward, kept_backward = map(float, tally)
    chance = _HOEFFDING / math.sqrt(events)
    weighted, kept = chance * form.heaviest / form.mean, max(expected.tally[2:].sum(), 1)
    tests = [
        (f"event {event:,} against the closed form: error over the largest weight", miss / form.heaviest, _EVENT_LIMIT),
        ("cross-section: relative error", (forward + backward) / events / form.mean - 1, weighted),
        ("asymmetry: error", (forward - backward) / events / form.mean - form.asymmetry, 2 * weighted),
        (
            "asymmetry of kept events: error",
            (kept_forward - kept_backward) / kept - form.asymmetry,
            2 * _HOEFFDING / math.sqrt(kept),
        ),
        ("summed weights: relative error", np.abs(tally - expected.tally)[:2].max() / events / form.mean, _SUM_LIMIT),
        ("count of kept events: error", np.abs(tally - expected.tally)[2:].max(), 0.5),
    ]
    checks = [Check.within(what, abs(float(error)), limit) for what, error, limit in tests]
    return next((check for check in checks if not check.passed), checks[0])
