"""A job has a stand-in record on the disk from its start, since its run may die before the real one is stored.

The stand-in takes in each fault as soon as it is heard of. Its run keeps the file locked, and removes it once the
record is stored. One that is found unlocked was left by a run that died, and is stored in the record's place;
unless the node outlived that run, and its log ends in a record that says more.
"""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

from seatrial.campaign.store import Store, entries, parse, sync
from seatrial.model.base import InputError
from seatrial.model.record import Record
from seatrial.node.line import RECORD_MARK

PENDING = "pending"
_ROOM = 2**17
"""Bytes for each device of a job, with the longest telemetry that a record keeps."""


def _link_to_log(stand_in: Path) -> Path:
    return stand_in.with_name(f".{stand_in.stem}.log")


def _remove(stand_in: Path) -> None:
    for path in (stand_in, _link_to_log(stand_in)):
        path.unlink(missing_ok=True)


class StandIn:
    """Holds room on the disk too, so that a job starts only if its record can be kept."""

    def __init__(self, results: Path, record: Record, log: Path | None = None) -> None:
        self.path = results / PENDING / f"{os.urandom(6).hex()}.json"
        self._draft = self.path.with_name(f".{self.path.stem}")
        self._lock, self._room = ExitStack(), ExitStack()
        devices = {(each.node, each.device) for each in record.participants}
        try:
            self.path.parent.mkdir(exist_ok=True)
            room = self._room.enter_context(tempfile.TemporaryFile(dir=self.path.parent, prefix="."))  # noqa: SIM115
            os.posix_fallocate(room.fileno(), 0, _ROOM * len(devices) + len(record.model_dump_json()))
            if log:
                _link_to_log(self.path).symlink_to(os.path.relpath(log.resolve(), self.path.parent.resolve()))
            self._write(record)
        except OSError as error:
            self.close()
            raise OSError(error.errno, error.strerror, str(self.path.parent)) from None

    def _write(self, record: Record) -> None:
        with ExitStack() as stack:
            file = stack.enter_context(self._draft.open("wb"))
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(record.model_dump_json().encode())
            file.flush()
            os.fsync(file.fileno())
            self._draft.replace(self.path)
            self._lock.close()
            self._lock = stack.pop_all()
        sync(self.path.parent)

    def update(self, record: Record) -> bool:
        """Whether the disk took it."""
        for _ in range(2):
            with suppress(OSError):
                self._write(record)
                return True
            self._room.close()
        return False

    def settle(self, record: Record) -> bool:
        """Hold the job's own record, which nothing in the log may replace. Returns whether the disk took it."""
        if is_held := self.update(record):
            _link_to_log(self.path).unlink(missing_ok=True)
        return is_held

    def remove(self) -> None:
        _remove(self.path)

    def close(self) -> None:
        """Leave the file, if it is still there, to the next run."""
        self._room.close()
        self._lock.close()
        with suppress(OSError):
            self._draft.unlink()


def _accused(record: Record) -> set[int]:
    return {each.rank for each in record.participants if each.fault or each.status == "failed"}


def _fullest(stand_in: Record, log: Path) -> Record:
    with suppress(OSError, ValueError):  # logs may be deleted, and most end in no record
        own = Record.model_validate_json(log.read_bytes().rpartition(RECORD_MARK.encode())[2].partition(b"\n")[0])
        if own.key == stand_in.key and (own.status == "passed" or _accused(own) > _accused(stand_in)):
            end = datetime.fromtimestamp(log.stat().st_mtime, UTC)  # by the controller's clock, like any record
            return own.model_copy(update={"started_at": end - (own.finished_at - own.started_at), "finished_at": end})
    return stand_in


def _left(store: Store, mode: str, lock: int) -> Iterator[tuple[Path, Record | None]]:
    """Each abandoned file, with its record unless the store got that before the run died."""
    for path in entries(store.results / PENDING):
        with suppress(BlockingIOError, FileNotFoundError), path.open(mode) as file:
            fcntl.flock(file, lock | fcntl.LOCK_NB)
            if path.suffix == ".json" and os.fstat(file.fileno()).st_nlink:  # else its run is just done with it
                record = parse(Record, file.read(), path, "It may have held a failure. Restore it, or remove it.")
                if record.origin != "measured":
                    raise InputError(f"{path} was not measured here, so it cannot count here. Remove it.")
                fullest = _fullest(record, _link_to_log(path))
                ends = {each.finished_at for each in store.attempts.get(record.key, ())}
                yield path, fullest if ends.isdisjoint((record.finished_at, fullest.finished_at)) else None


def recover(store: Store) -> None:
    for path, record in _left(store, "r+b", fcntl.LOCK_EX):
        if record:
            store.add(record)
        _remove(path)


def foresee(store: Store) -> None:
    """Let `store` show what `recover` would add, without writing."""
    for _, record in _left(store, "rb", fcntl.LOCK_SH):
        if record:
            earlier = store.attempts.setdefault(record.key, [])
            number = 1 + max(store.lost.get(record.key, 0), earlier[-1].attempt if earlier else 0)
            earlier.append(record.model_copy(update={"attempt": number}))
