"""Points in one wide cloud, of which the first five are the seeds. Every label and every count must be exact.

Points are stored in strips, each holding one feature of all its points after the other. The outputs are the labels of
the last round, and each cluster's centre followed by its count.
"""

import numpy as np

from seatrial.model.outcome import Check
from seatrial.workloads._kernel import resolved
from seatrial.workloads._kernel.case import Array, Blank, Case, equal, filled, random, repeating
from seatrial.workloads.kmeans import CLUSTERS, FEATURES, KmeansOptions

STRIP = 256
_PERIOD, _LIMIT = 4093, 1e-5
_TIE, _NUDGE = 1e-4, 1e-3
"""Squared distances closer than the first could be ordered either way in fp32, so such a point moves by the second."""


def _lloyd(tile: Array, weights: Array, rounds: int) -> tuple[Array, Array, Array]:
    """The labels, the centres with their counts, and for each point that came near a tie the way out of it."""
    centres, away = tile[:CLUSTERS], np.zeros_like(tile)
    for _ in range(rounds):
        distances = np.square(centres).sum(axis=1) - 2 * tile @ centres.T
        labels, (nearest, second) = distances.argmin(axis=1), np.sort(distances)[:, :2].T
        tied = np.flatnonzero(second - nearest < _TIE)
        won, lost = distances[tied].argsort()[:, :2].T
        away[tied] = centres[won] - centres[lost]
        members = weights * (labels == np.arange(CLUSTERS)[:, None])
        counts = members.sum(axis=1, keepdims=True)
        before, centres = centres, members @ tile / counts
        if np.array_equal(before, centres):
            break
    return labels, np.hstack([centres, counts]), away


def pose(options: KmeansOptions) -> Case:
    points = resolved(options.points)
    tile = random().standard_normal((min(points, _PERIOD), FEATURES), np.float32)
    weights = points // len(tile) + (np.arange(len(tile)) < points % len(tile))
    while True:
        labels, centres, away = _lloyd(tile.astype(np.float64), weights, options.rounds)
        if not away.any():
            break
        tile += _NUDGE * away
    expected = repeating(np.tile(labels.astype(np.uint8), 64))

    def judge(found: Array, moved: Array) -> Check:
        check = equal(found, expected, 64 * len(tile))
        error = float(np.abs(moved - centres).max())
        return Check.within("labels are exact; largest error of a centre", error, _LIMIT) if check.passed else check

    by_feature = np.ascontiguousarray(np.resize(tile, (len(tile) + STRIP, FEATURES)).T)
    windows = np.lib.stride_tricks.sliding_window_view(by_feature, STRIP, axis=1).swapaxes(0, 1)
    starts = np.arange(0, points, STRIP) % len(tile)
    strips = filled(np.empty((len(starts), FEATURES, STRIP), np.float32), lambda rows: windows[starts[rows]], 32)
    return Case([strips], [Blank((points,), np.uint8), Blank(centres.shape, np.float64)], judge)
