"""Peers that run beside Seatrial on the same cores. Each module's `rows` takes turns between the two."""

from typing import NamedTuple

ROUNDS = 3


class Row(NamedTuple):
    work: str
    unit: str
    ours: float
    theirs: float
    peer: str


class MissingPeerError(Exception):
    """Says how to get it."""
