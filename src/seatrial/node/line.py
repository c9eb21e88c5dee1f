"""A node's end of its connection to the controller: standard input and output.

Input is a lifeline. It ends when the controller dies, even of SIGKILL, or hangs up; and then the job stops.
"""

import os
import select
import signal
import sys
import time
from collections.abc import Mapping

from seatrial.model.messages import Assignment, Lane, Message, Point
from seatrial.model.record import Record

RECORD_MARK = "\n@record "


class Line:
    def __init__(self) -> None:
        self._unread = b""
        self._is_cut = False
        self._said: set[Point] = set()
        self._heard: dict[Point | None, Message] = {}
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._cut)
        while b"\n" not in self._unread:
            if not self._read(1) and self._is_cut:
                sys.exit("No job arrived.")
        first, _, self._unread = self._unread.partition(b"\n")
        assignment = Assignment.model_validate_json(first)
        self.job, self.node, self._silence = assignment.job, assignment.node, assignment.silence
        self._is_alone = len(self.job.nodes) == 1

    def _cut(self, *_: object) -> None:
        self._is_cut = True

    def _read(self, seconds: float) -> bool:
        if not select.select([0], [], [], seconds)[0]:
            return False
        data = os.read(0, 1 << 20)
        self._unread += data
        self._is_cut |= not data
        self._last_heard = time.monotonic()
        return bool(data)

    def stopped(self, after: float = 0) -> bool:
        """Whether the job must stop. It takes in what the controller has said, waiting up to `after` seconds."""
        self._read(after)
        *lines, self._unread = self._unread.split(b"\n")
        for message in map(Message.model_validate_json, filter(None, lines)):  # an empty line is a heartbeat
            self._heard[message.point] = message
        if self._silence and time.monotonic() - self._last_heard > self._silence:
            self._cut()
        return self._is_cut

    def send(self, message: Message) -> None:
        sys.stdout.buffer.write(message.model_dump_json().encode() + b"\n")
        sys.stdout.buffer.flush()

    def conclude(self, record: Record) -> None:
        """The log gets the record too, for the next run to find should this one's controller be dead."""
        self.send(Message(record=record))
        print(RECORD_MARK + record.model_dump_json(), file=sys.stderr, flush=True)

    def show(self, lanes: tuple[Lane, ...]) -> None:
        self.send(Message(lanes=lanes))

    def arrive(self, point: Point, proxies: Mapping[str, list[str]] | None = None) -> bool:
        """Say that this node is at `point`, and return whether it may go on."""
        if not self._is_alone and point not in self._said:
            self._said.add(point)
            self.send(Message(point=point, proxies=dict(proxies or {})))
        return self._is_alone or point in self._heard

    def meet(self, point: Point, proxies: Mapping[str, list[str]] | None = None) -> dict[str, list[str]]:
        """Wait at `point` until this node may go on or must stop. Returns the proxies that any node brought."""
        while not self.arrive(point, proxies) and not self.stopped(after=1):
            print(flush=True)  # a heartbeat
        return self._heard[point].proxies if point in self._heard else {}
