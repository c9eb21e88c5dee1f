"""The results folder's lasting contents. Records and waivers are only ever added, each whole or not at all."""

import errno
import fcntl
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, TypeVar

from pydantic import AwareDatetime, BaseModel, ValidationError

from seatrial.model.base import Frozen, InputError
from seatrial.model.job import Job
from seatrial.model.record import Participant, Record
from seatrial.model.system import System

Model = TypeVar("Model", bound=BaseModel)
ORIGIN = "origin.json"
"""Marks a results folder that holds another site's records or other tools'. Nothing is measured into it."""
_LOST = ".lost"
"""The user's word that an attempt cannot be restored. Its number stays taken, and its job is measured again."""
_ATTEMPT = re.compile(r"([0-9]{4}|[1-9][0-9]{4,})\.(json|lost)")
_LIKE_A_RECORD = re.compile(r"\.json|^[0-9a-f]{4}")


class Waiver(Frozen):
    """Excuses a device's failures in the named attempts, and no later ones."""

    device: str
    attempts: tuple[tuple[str, int], ...]
    reason: str
    waived_at: AwareDatetime


class TooNew(InputError):
    """A document in a format that this release does not know yet."""


def parse(model: type[Model], content: bytes, name: object, remedy: str) -> Model:
    try:
        return model.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        if any(detail["loc"] == ("schema",) and detail["type"] == "literal_error" for detail in error.errors()):
            raise TooNew(f"{name} was written by a newer Seatrial. Upgrade to read it.") from None
        cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
        raise InputError(f"{name} is damaged ({cause}). {remedy}") from None


def read(model: type[Model], path: Path, remedy: str = "Restore it, or move it out of the results.") -> Model:
    # Passing over a damaged file could hide a fault.
    return parse(model, path.read_bytes(), path, remedy)


def record_file(results: Path, key: str, attempt: int) -> Path:
    return results / "store" / key / f"{attempt:04}.json"


def entries(folder: Path) -> list[Path]:
    """All but hidden files, with numbers in their order. A glob would take a folder that it cannot read for empty."""
    try:
        names = [path.name for path in folder.iterdir()]
    except FileNotFoundError:
        if folder.is_symlink():
            raise InputError(f"{folder} leads to {folder.readlink()}, which is missing. Restore it.") from None
        return []
    shown = (name for name in names if not name.startswith(".") and name != "lost+found")
    return [folder / name for name in sorted(shown, key=lambda name: (len(name), name))]


def _numbered(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if _ATTEMPT.fullmatch(path.name)]


def sync(path: Path) -> None:
    """See that a file, or the names in a folder, outlast a loss of power."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some file systems cannot do it for a folder
            raise
    finally:
        os.close(descriptor)


@contextmanager
def _draft(folder: Path, content: bytes) -> Iterator[Path]:
    """A hidden file that holds all of `content` and is safely on the disk."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".draft-{os.urandom(6).hex()}"
    try:
        with path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield path
    finally:
        path.unlink(missing_ok=True)


def _encoded(document: BaseModel) -> bytes:
    return f"{document.model_dump_json()}\n".encode()


def _append(folder: Path, document: Model, number_field: str | None = None) -> Model:
    """Give `document` the next number. A link, unlike a rename, cannot replace what another process just wrote."""
    for number in count(1 + max((int(path.stem) for path in _numbered(folder)), default=0)):
        numbered = document.model_copy(update={number_field: number} if number_field else {})
        with _draft(folder, _encoded(numbered)) as draft, suppress(FileExistsError):
            os.link(draft, folder / f"{number:04}.json")
            break
    sync(folder)
    return numbered


def write_whole(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, in place of any that is there."""
    with _draft(path.parent, content) as draft:
        draft.replace(path)


def put(path: Path, document: BaseModel) -> None:
    write_whole(path, _encoded(document))


def _refuse_if_like_a_record(path: Path) -> None:
    if _LIKE_A_RECORD.search(path.name) or not path.is_file():
        raise InputError(f"{path} is out of place, and may hold a failure. Give it its own name back, or remove it.")


def _of_key(folder: Path, is_ours: bool, lost: dict[str, int]) -> Iterator[Record]:
    """Whatever might hide an attempt is refused. Only what came from elsewhere may skip numbers."""
    last = 0
    for path in entries(folder):
        if not _ATTEMPT.fullmatch(path.name):
            _refuse_if_like_a_record(path)
            continue
        number, remedy = int(path.stem), "It may have held a failure. Restore it, or give it up"
        if is_ours and number > last + 1:
            missing = folder / f"{last + 1:04}.json"
            raise InputError(f"{missing} is missing. {remedy} by making an empty {missing.stem}{_LOST} there.")
        last = number
        if path.suffix == _LOST:
            lost[folder.name] = number
            continue
        record = read(Record, path, f"{remedy} by renaming it to {path.stem}{_LOST}.")
        if is_ours and record.origin != "measured":
            raise InputError(f"{path} was not measured here, so it cannot count here. Move it out of the store.")
        if (record.key, record.attempt) != (folder.name, number):
            home = record_file(folder.parents[1], record.key, record.attempt)
            raise InputError(f"{path} belongs at {home}. Move it back; or if that is another record, into pending/.")
        yield record


def _stored(results: Path, lost: dict[str, int]) -> Iterator[Record]:
    is_ours = not (results / ORIGIN).exists()
    for folder in entries(results / "store"):
        if folder.is_file():
            _refuse_if_like_a_record(folder)
        else:
            yield from _of_key(folder, is_ours, lost)


def _waivers(results: Path) -> Iterator[Waiver]:
    for path in _numbered(results / "waivers"):
        waiver = read(Waiver, path, "Restore it, or remove it and waive the failures again.")
        for excused in (record_file(results, *each) for each in waiver.attempts):
            if not (excused.exists() or excused.with_suffix(_LOST).exists()):  # it would excuse the next of that number
                raise InputError(f"{path} excuses {excused}, which is missing. Restore that, or remove the waiver.")
        yield waiver


class Store:
    """What a results folder held when this was made, and what has been added through it since."""

    def __init__(self, results: Path, only: tuple[Iterable[Record], Iterable[Waiver]] | None = None) -> None:
        """`only` gives records, oldest first, and waivers to use in place of all that the folder holds."""
        self.lost: dict[str, int] = {}
        """By key, the last attempt that was given up."""
        records, waivers = only or (_stored(results, self.lost), _waivers(results))
        self.results, self.waivers = results, list(waivers)
        self.attempts: dict[str, list[Record]] = {}
        for record in records:
            self.attempts.setdefault(record.key, []).append(record)
        self._by_place: dict[tuple[str, str, str], list[Record]] = {}
        for *_, newest in self.attempts.values():
            first = newest.participants[0]
            self._by_place.setdefault((newest.workload, first.node, first.device), []).append(newest)

    def similar(self, job: Job) -> list[Record]:
        """What earlier runs stored for the same workload and device, under any key."""
        first = job.seats[0].device
        return self._by_place.get((job.workload, first.node, first.name), [])

    def add(self, record: Record) -> Record:
        stored = _append(self.results / "store" / record.key, record, "attempt")
        self.attempts.setdefault(record.key, []).append(stored)
        return stored

    def waive(self, waiver: Waiver) -> None:
        self.waivers.append(_append(self.results / "waivers", waiver))

    def waiver_for(self, record: Record, participant: Participant) -> Waiver | None:
        identity, attempt = participant.system.identity, (record.key, record.attempt)
        return next((each for each in self.waivers if each.device == identity and attempt in each.attempts), None)

    def failures(self) -> Iterator[tuple[Record, Participant]]:
        """Every failure and fault ever recorded, waived or not."""
        for records in list(self.attempts.values()):
            for record in records:
                yield from ((record, each) for each in record.participants if each.fault or each.status == "failed")


def _probe_file(results: Path, campaign: str, node: str) -> Path:
    return results / "probes" / campaign / f"{node}.json"


def keep_probe(results: Path, campaign: str, node: str, system: System | None) -> None:
    """Keep a node's probe for runs that only judge. One that failed removes the last, which no longer holds."""
    path = _probe_file(results, campaign, node)
    if system is None:
        path.unlink(missing_ok=True)
        return
    put(path, system)


def last_probe(results: Path, campaign: str, node: str) -> System | None:
    path = _probe_file(results, campaign, node)
    return read(System, path, "`seatrial run` probes the node again.") if path.exists() else None


def check_writable(results: Path) -> None:
    """Find out before measuring whether a record could be kept."""
    if (results / ORIGIN).exists():
        raise InputError(f"{results} holds results from elsewhere, and takes none of ours. Choose another --results.")
    try:
        (results / "store").mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=results / "store", prefix=".draft-") as file:
            os.link(file.name, f"{file.name}-link")
            Path(f"{file.name}-link").unlink()
    except OSError as error:
        raise InputError(f"Cannot keep results in {results}: {error.strerror}. Choose another --results.") from None


def lock(results: Path) -> IO[str]:
    """Hold the results for one run. The kernel lets go when the file closes or the process dies."""
    check_writable(results)
    file = (results / ".lock").open("a+")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with file:
            file.seek(0)
            holder = file.read().strip()
        raise InputError(f"Another run ({holder}) is using {results}. Wait for it, or use other --results.") from None
    file.truncate(0)
    with suppress(OSError):  # only a courtesy to the next run
        os.write(file.fileno(), f"process {os.getpid()} on {os.uname().nodename}\n".encode())
    return file
