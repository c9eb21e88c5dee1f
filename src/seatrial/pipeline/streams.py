"""Keeps progress that cannot be shown from costing a record or an exit code."""

from seatrial.node.streams import forgive


def forgive_lost_readers() -> None:
    forgive("stdout", is_needed=True)
    forgive("stderr")
