"""What the controller and a node say to each other during a job: one JSON document on each line."""

from typing import Literal

from seatrial.model.base import Frozen
from seatrial.model.job import Job
from seatrial.model.record import Record


class Lane(Frozen):
    """How one device of a running job is doing."""

    node: str
    device: str
    stage: str
    rate: float | None = None
    errors: int | None = None
    wrong: str | None = None
    """Evidence of a wrong result, sent ahead so that it is kept even if the record never arrives."""
    broke: str | None = None
    """Likewise, of a hang or crash that would stay with the device if the job ended now."""
    seconds_left: float | None = None
    sensors: dict[str, float] = {}


Point = Literal["turn", "locked", "idle", "ready"]
"""Where the nodes of one job wait for each other."""


class Assignment(Frozen):
    """The controller's first line."""

    job: Job
    node: str
    silence: float | None = None
    """Seconds without a line after which the node takes the connection for dead."""


class Message(Frozen):
    """From a node: progress, its arrival at a point, and at the very end its record. To a node: leave to go on."""

    lanes: tuple[Lane, ...] = ()
    point: Point | None = None
    proxies: dict[str, list[str]] = {}
    """For MPI across nodes, the arguments with which each node starts its process manager."""
    record: Record | None = None
