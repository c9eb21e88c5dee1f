"""The processes of one job: starting them, hearing them, and ending them whatever state they are in."""

import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from seatrial.model.base import ending
from seatrial.model.job import Job
from seatrial.node import worker
from seatrial.node.events import Crash, Event
from seatrial.workloads.allowance import shortage

_GRACE = 1.0
_OWN_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)
_GARBLED = Crash(message="one of its reports arrived garbled. The log has it", by_device=False)


@dataclass
class _Child:
    pid: int
    rank: int
    unfinished_line: bytes = b""


def _ending(status: int) -> Crash:
    code, short = os.waitstatus_to_exitcode(status), shortage()
    message = f"the process {'died of' if code < 0 else 'ended early with'} {ending(code)}"
    return Crash(message="; ".join(filter(None, (message, short))), by_device=-code in _OWN_FAULTS and not short)


def _event_in(line: bytes, rank: int) -> Event | None:
    try:
        return Event.from_line(line)
    except ValueError:  # cut short by a kill, or mixed with other ranks' output. It may have told of a wrong result
        return Event(rank=rank, crash=_GARBLED)


def _reap(pid: int, seconds: float) -> int | None:
    """A child's wait status, or None if it is still there: one stuck in a driver outlives even SIGKILL."""
    deadline = time.monotonic() + seconds
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            return None
        time.sleep(0.001)
    return ended[1]


class Crew:
    """Children that write events to a pipe each. They are forked, so make this before any thread."""

    def __init__(self, patience: float = 0) -> None:
        self._patience = patience
        self._children: dict[int, _Child] = {}
        self._gate, self._latch = os.pipe()
        self.released = False

    def start(self, rank: int, body: Callable[[int], object]) -> None:
        """Run `body` in a child with a process group of its own. It gets the descriptor to write events to."""
        reading, writing = os.pipe()
        parent = os.getpid()
        if pid := os.fork():
            os.close(writing)
            self._children[reading] = _Child(pid, rank)
        else:
            self._be_child(parent, lambda: body(writing))

    def _be_child(self, parent: int, body: Callable[[], object]) -> NoReturn:
        try:
            os.setsid()
            worker.die_with_parent()
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            os.close(self._latch)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(2, 1)  # standard output carries the supervisor's messages
            if os.getppid() == parent:
                body()
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(1)

    def start_workers(self, job: Job, ranks: Iterable[int]) -> None:
        for rank in ranks:

            def measure(pipe: int, rank: int = rank) -> None:
                worker.take_seat(job, rank)
                worker.work(job, rank, lambda event: event.write(pipe), lambda: os.read(self._gate, 1))

            self.start(rank, measure)

    def release(self) -> None:
        """Let every worker that waits for the start go, at the same moment."""
        if not self.released:
            os.close(self._latch)
            self.released = True

    def hear(self, seconds: float) -> Iterator[Event]:
        """What arrives within `seconds`. A child's end arrives as a crash, which means nothing once it is done."""
        for pipe in select.select(list(self._children), [], [], seconds)[0]:
            child = self._children[pipe]
            data = os.read(pipe, 1 << 16)
            *lines, child.unfinished_line = (child.unfinished_line + data).split(b"\n")
            for line in lines:
                if event := _event_in(line, child.rank):
                    yield event
                if not event or event.crash is _GARBLED:
                    print(line.decode(errors="replace"), file=sys.stderr, flush=True)
            if not data and (status := _reap(child.pid, _GRACE)) is not None:
                self._forget(pipe)
                yield Event(rank=child.rank, crash=_ending(status))

    def _forget(self, pipe: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._children[pipe].pid, signal.SIGKILL)  # whatever it left behind
        del self._children[pipe]
        os.close(pipe)

    def dismiss(self) -> None:
        """End everyone. SIGTERM comes first so that mpiexec can clear away its ranks' shared memory."""
        deadline = time.monotonic() + self._patience
        while self._children and (left := deadline - time.monotonic()) > 0:
            list(self.hear(left))
        for number in (signal.SIGTERM, signal.SIGKILL):
            for child in self._children.values():
                os.kill(child.pid, number)
            deadline = time.monotonic() + _GRACE
            for pipe, child in list(self._children.items()):
                if _reap(child.pid, deadline - time.monotonic()) is not None:
                    self._forget(pipe)
