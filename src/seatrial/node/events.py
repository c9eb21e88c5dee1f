"""What a measuring process tells its supervisor."""

from collections.abc import Callable
from typing import Literal

from seatrial.model.base import Frozen
from seatrial.model.outcome import Check, Figure, Progress, Vital

Stage = Literal["starting", "warming up", "ready", "preparing", "running", "checking", "done"]
_MARK = b"@seatrial "


class Sample(Frozen):
    seconds: float
    work: float
    check: Check
    figures: tuple[Figure, ...] = ()

    @property
    def rate(self) -> float:
        return next((each.value for each in self.figures if each.is_headline), self.work / self.seconds)


class Crash(Frozen):
    message: str
    by_device: bool
    """Whether the device may be to blame, as against a bug, a lack of memory or a signal from outside."""
    is_plain: bool = False
    """The message is the whole reason."""


class Event(Frozen):
    rank: int = 0
    stage: Stage | None = None
    progress: Progress | None = None
    sample: Sample | None = None
    wrong: str | None = None
    crash: Crash | None = None
    facts: dict[str, str] | None = None
    vitals: tuple[Vital, ...] = ()

    def write(self, descriptor: int) -> None:
        """As one marked line, because under MPI it shares a stream with whatever libraries print."""
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(_MARK + self.model_dump_json(exclude_defaults=True).encode() + b"\n")

    @classmethod
    def from_line(cls, line: bytes) -> "Event | None":
        _, marked, document = line.partition(_MARK)
        return cls.model_validate_json(document) if marked else None


Emit = Callable[[Event], None]
