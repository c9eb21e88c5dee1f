"""Measures as one of the ranks that the user's own mpiexec or srun started. Rank 0 also keeps the record."""

import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from seatrial.model.base import date_of, describe
from seatrial.model.job import Job
from seatrial.model.record import Record
from seatrial.model.units import show_duration
from seatrial.node import lock, mpi, worker
from seatrial.node.events import Event
from seatrial.node.supervisor import Show, watch
from seatrial.node.telemetry import TICK

_GRACE = 2
_LAST_WORD = 20
"""Seconds that a crashed rank leaves rank 0 to store the record and end the job."""


class _Ranks:
    """Brings rank 0 its own events, and the others' bad news where the library lets a second thread listen."""

    def __init__(self, world: Any) -> None:
        from mpi4py import MPI

        self._own: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._rank = world.rank
        self.post = world.Dup() if MPI.Query_thread() == MPI.THREAD_MULTIPLE else None

    def send(self, event: Event) -> None:
        if self._rank == 0:
            self._own.put(event)
        elif self.post and (event.crash or event.wrong):
            self.post.send(event, 0)

    def hear(self, seconds: float) -> Iterator[Event]:
        with suppress(queue.Empty):
            yield self._own.get(timeout=seconds)
        while self.post and (message := self.post.improbe()):
            yield message.recv()

    def linger(self) -> None:
        deadline = time.monotonic() + _LAST_WORD
        while self.post and time.monotonic() < deadline:
            self.post.iprobe()  # MPI moves a message on only from within its calls
            time.sleep(TICK)

    def release(self) -> None:
        """Ranks wait for each other through MPI."""

    def dismiss(self) -> None:
        """The ranks are the launcher's to end."""


def _take_node(job: Job, rank: int, node_lock: int) -> bool:
    """Each node's first rank takes its lock, in the order of the nodes' names so that two jobs cannot deadlock."""
    ranks, deadline = mpi.world(len(job.seats)), time.monotonic() + job.wait
    nodes = [seat.device.node for seat in job.seats]
    for node in sorted(set(nodes)):
        holder, taken = nodes.index(node), False
        while rank == holder and not (taken := lock.try_lock(node_lock)) and time.monotonic() < deadline:
            time.sleep(TICK)
        if not ranks.bcast(taken, holder):
            return False
    return True


def _measure(job: Job, rank: int, show: Show, keep: Callable[[Record], None]) -> None:
    team = _Ranks(ranks := mpi.world(len(job.seats)))

    def supervise() -> None:
        try:
            keep(watch(job, team, {}, show, lambda: False))
        except Exception as error:
            print(describe(error), file=sys.stderr, flush=True)
            ranks.Abort(3)
        if not worked.wait(_GRACE):  # The time is up, or the ranks hang.
            ranks.Abort(3)

    supervisor, worked = threading.Thread(target=supervise, daemon=True), threading.Event()
    if rank == 0:
        supervisor.start()
    finished = mpi.work_as_rank(job, rank, team.send)
    worked.set()
    if rank == 0:
        supervisor.join()
    elif not finished:
        team.linger()
    if not finished:
        ranks.Abort(3)
    if team.post:
        team.post.Free()


def measure_as_rank(job: Job, rank: int, show: Show, keep: Callable[[Record], None]) -> None:
    """Every rank calls this with the same job. Rank 0 hands the record to `keep`; a crash or hang then ends the job."""
    began, node_lock = time.monotonic(), lock.open_lock()
    worker.take_seat(job, rank)
    try:
        if _take_node(job, rank, node_lock):
            _measure(job, rank, show, keep)
        elif rank == 0:
            reason = f"another measurement still holds a node after {show_duration(job.wait)}"
            keep(Record.without_result(job, date_of(began), "skipped", reason))
    finally:
        os.close(node_lock)
