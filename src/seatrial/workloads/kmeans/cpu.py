"""Threads share the strips. One pass labels a strip and, while it is still in cache, adds it to its clusters."""
# mypy: disable-error-code="untyped-decorator"

import numba
import numpy as np

from seatrial.workloads._kernel.case import Array, Step
from seatrial.workloads._kernel.cpu import threaded, vectorised
from seatrial.workloads.kmeans import CLUSTERS, FEATURES, KmeansOptions
from seatrial.workloads.kmeans.problem import STRIP

_ZERO, _ONE = np.float32(0), np.float32(1)


@vectorised
def _strip(strip: Array, centres: Array, labels: Array, sums: Array, work: Array) -> None:
    """Spelt out for the five clusters, so that a feature is loaded once for them all."""
    count, (a, b, c, d, e) = len(labels), (work[0], work[1], work[2], work[3], work[4])
    for k in range(CLUSTERS):
        for i in range(count):
            work[k, i] = centres[k, FEATURES]
    for f in range(0, FEATURES, 2):
        x, y = strip[f], strip[f + 1]
        for k in range(CLUSTERS):
            score, of_x, of_y = work[k], centres[k, f], centres[k, f + 1]
            for i in range(count):
                score[i] -= of_x * x[i] + of_y * y[i]
    for i in range(count):
        least = min(a[i], b[i], c[i], d[i], e[i])
        labels[i] = (a[i] != least) * (1 + (b[i] != least) * (1 + (c[i] != least) * (1 + (d[i] != least))))
    for k in range(CLUSTERS):
        member, members = work[k], _ZERO
        for i in range(count):
            member[i] = _ONE if labels[i] == k else _ZERO
            members += member[i]
        sums[k, FEATURES] += members
    for f in range(FEATURES):
        x, in_a, in_b, in_c, in_d, in_e = strip[f], _ZERO, _ZERO, _ZERO, _ZERO, _ZERO
        for i in range(count):
            in_a, in_b, in_c = in_a + a[i] * x[i], in_b + b[i] * x[i], in_c + c[i] * x[i]
            in_d, in_e = in_d + d[i] * x[i], in_e + e[i] * x[i]
        for k, total in enumerate((in_a, in_b, in_c, in_d, in_e)):
            sums[k, f] += total


@threaded
def _round(strips: Array, centres: Array, labels: Array, sums: Array) -> None:
    for thread in numba.prange(len(sums)):
        part, work = np.intp(thread), np.empty((CLUSTERS, STRIP), np.float32)
        for s in range(len(strips) * part // len(sums), len(strips) * (part + 1) // len(sums)):
            _strip(strips[s], centres, labels[s * STRIP :][:STRIP], sums[part], work)


def bind(options: KmeansOptions, strips: Array, labels: Array, result: Array) -> Step:
    def step() -> None:
        centres = strips[0, :, :CLUSTERS].T
        for _ in range(options.rounds):
            # The nearest centre c of a point x is the one with the least |c|²/2 - c·x.
            halves = np.square(centres).sum(axis=1, keepdims=True) / 2
            parts = np.zeros((numba.get_num_threads(), *result.shape))
            _round(strips, np.ascontiguousarray(np.hstack([centres, halves]), np.float32), labels, parts)
            result[:] = parts.sum(axis=0)
            result[:, :-1] /= result[:, -1:]
            centres = result[:, :-1]

    return step
