"""Makes attempts at jobs and stores them: the part that a campaign and a single measurement share."""

import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from seatrial.campaign.launch import Show, unfinished
from seatrial.campaign.pending import PENDING, StandIn
from seatrial.campaign.processes import Processes
from seatrial.campaign.store import Store
from seatrial.model.base import InputError, date_of
from seatrial.model.job import Job
from seatrial.model.messages import Lane
from seatrial.model.record import Record
from seatrial.pipeline.progress import Display

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def new_run_name() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"


def stop_on_signals(processes: Processes) -> Callable[[], None]:
    """Let Ctrl-C end the jobs in good order, and a second one end this process. Returns what undoes that."""
    before: dict[int, Any] = {number: signal.getsignal(number) for number in _STOP_SIGNALS}

    def stop(number: int, frame: object) -> None:
        if processes.stopping and number == signal.SIGINT:
            os._exit(3)
        processes.stop()

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    for number, handler in before.items():
        if number != signal.SIGHUP or handler != signal.SIG_IGN:  # nohup means what it says
            signal.signal(number, stop)
    return restore


def _rescue(record: Record) -> str:
    """Save a record that the results' disk will not take, and say where."""
    with suppress(OSError):
        with tempfile.NamedTemporaryFile("w", prefix="seatrial-record-", suffix=".json", delete=False) as file:
            file.write(record.model_dump_json())
        return f"Move {file.name}"
    print(record.model_dump_json(), file=sys.stderr)
    return "Save the line above as record.json"


def _keep(store: Store, record: Record, is_pending: bool) -> Record:
    """Store a record, or else say how it gets there. `is_pending` if its stand-in holds it."""
    try:
        return store.add(record)
    except OSError as error:
        step = "Mend that" if is_pending else f"{_rescue(record)} into {store.results / PENDING}"
        outcome = ": ".join(filter(None, (record.status, record.reason)))
        raise InputError(
            f"Cannot store a record ({outcome}) in {store.results / 'store' / record.key}: {error.strerror}. "
            f"{step}, and the next run stores it."
        ) from None


class Attempt:
    """One attempt, from its stand-in to its stored record. `if_lost` is the reason if it never gets there."""

    def __init__(
        self, job: Job, why: str, store: Store, display: Display, log: Path | None, if_lost: str = "the run was killed"
    ) -> None:
        self._job, self._store, self._display, self._if_lost = job, store, display, if_lost
        self._began = time.monotonic()
        self._faults: set[tuple[str, str, bool]] = set()
        self._stand_in = StandIn(store.results, unfinished(job, date_of(self._began), if_lost), log)
        display.started(job, why)

    def show(self, lanes: Sequence[Lane]) -> None:
        faults = {(lane.node, lane.device, bool(lane.wrong)) for lane in lanes if lane.wrong or lane.broke}
        if faults != self._faults:
            self._faults = faults
            self._stand_in.update(unfinished(self._job, date_of(self._began), self._if_lost, lanes))
        self._display.update(self._job, lanes)

    def abandon(self) -> None:
        """The job could not be started or followed. Only a fault is worth keeping of that."""
        with closing(self._stand_in), suppress(OSError):
            if not self._faults:
                self._stand_in.remove()

    def finish(self, record: Record) -> Record:
        with closing(self._stand_in):
            stored = _keep(self._store, record, self._stand_in.settle(record))
            self._stand_in.remove()
        self._display.finished(self._job, stored)
        return stored


def attempt(
    job: Job, why: str, measure: Callable[[Job, Path, Show], Record], store: Store, log: Path, display: Display
) -> Record:
    made = Attempt(job, why, store, display, log)
    try:
        record = measure(job, log, made.show)
    except Exception:
        made.abandon()
        raise
    return made.finish(record)
