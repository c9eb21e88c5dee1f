"""Turns other tools' files into records, and keeps them beside the store."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from seatrial.campaign import store
from seatrial.exchange import gpu_burn_log, hpl_log, labels, phoronix, shelf, snapshot
from seatrial.exchange.materials import sha256
from seatrial.exchange.reading import Reading, Unreadable
from seatrial.exchange.shelf import Origin
from seatrial.exchange.snapshot import Contents, JobEntry, NodeEntry, SeatEntry, Snapshot, Traits
from seatrial.model.base import InputError
from seatrial.model.command import COLOURS
from seatrial.model.key import digest
from seatrial.model.record import Participant, Provenance, Record, reason_of, worst
from seatrial.model.system import Device, Host, System
from seatrial.model.units import show_bytes

SITE = "imports"
LARGEST_FILE = 2**28
MOST_RESULTS = 100_000
_NO_VERDICT_ON_SPEED = {"reference": "none", "outliers": {"fail": False}}
"""Files from many years are no fleet, and other programs are not held to our figures."""


@dataclass(frozen=True)
class Found:
    """The results in one file."""

    path: Path
    sha256: str
    readings: Sequence[Reading]


def _limited(readings: Iterable[Reading]) -> Iterator[Reading]:
    count = 0
    for reading in readings:
        if (count := count + len(reading.parts)) > MOST_RESULTS:
            raise Unreadable(f"it has more than {MOST_RESULTS:,} results, counting each GPU's. Split it.")
        yield reading


def _in_logs(text: str) -> Iterator[Reading]:
    for label, stream in labels.streams(text).items():
        # Only now, since gpu-burn's progress returns the carriage many times within one labelled line.
        lines = re.sub(r"\r+\n?", "\n", stream)
        try:
            for reading in chain(hpl_log.read(lines), gpu_burn_log.read(lines)):
                node = reading.node or (f"rank-{label}" if label.isdecimal() else label or None)
                yield reading.model_copy(update={"node": node})
        except Unreadable as error:
            raise Unreadable(f"among the lines of {label}, {error}" if label else str(error)) from None


def read_file(path: Path, note: Callable[[str], None] = lambda text: None) -> Found:
    with path.open("rb") as file:
        content = b"" if (is_large := path.stat().st_size > LARGEST_FILE) else file.read(LARGEST_FILE + 1)
    if is_large or len(content) > LARGEST_FILE:
        raise InputError(f"{path} is larger than {show_bytes(LARGEST_FILE)}. Cut it down to the results.")
    text = COLOURS.sub("", content.decode("utf-8-sig", errors="replace")).replace("\xa0", " ")
    if not text.strip():
        raise InputError(f"{path} is empty. Check that the run wrote its output there.")
    try:
        readings = list(_limited(phoronix.read(text, lambda said: note(f"{path}: {said}"))))
        readings = readings or list(_limited(_in_logs(text)))
    except Unreadable as error:
        raise InputError(f"{path}: {error}") from None
    if not readings:
        advice = "A bundle is added with `seatrial bundle add`." if text.startswith("PK") else "Is it plain UTF-8 text?"
        raise InputError(f"{path} is not HPL's output, a gpu-burn log or Phoronix's composite.xml. {advice}")
    return Found(path, sha256(content), readings)


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._]+", "-", text).strip("-._")[:80] or "unnamed"


def _node(reading: Reading, wanted: str, hosts: dict[str, Host]) -> str:
    """Two machines that differ never share a name, whatever their files call them."""
    for node in (wanted, f"{wanted}-{digest(reading.host)[:6]}"):
        if hosts.setdefault(node, host := reading.described_host(node)) == host:
            break
    return node


def _record(reading: Reading, key: str, node: str, found: Found) -> Record:
    host = reading.described_host(node)
    devices = (Device(node=node, host=host, gpu=part.gpu) for part in reading.parts)
    participants = [
        Participant(rank=rank, node=node, device=d.name, system=d, cores=(), **part.model_dump(exclude={"gpu"}))
        for rank, (part, d) in enumerate(zip(reading.parts, devices, strict=True))
    ]
    finished = reading.finished_at or reading.started_at or datetime.fromtimestamp(found.path.stat().st_mtime, UTC)
    return Record(
        key=key,
        attempt=1,
        site=SITE,
        origin="import",
        source=Provenance(tool=reading.tool, file=found.path.name, sha256=found.sha256, checked=reading.checked),
        workload=reading.traits.name,
        workload_version=reading.traits.version,
        options=reading.options,
        status=worst(each.status for each in participants),
        reason=reason_of(participants),
        started_at=reading.started_at or finished,
        finished_at=finished,
        participants=tuple(participants),
        metrics=reading.metrics,
        telemetry=(),
        conditions={},
    )


def records_of(found: Found, node: str | None = None, hosts: dict[str, Host] | None = None) -> Iterator[Record]:
    """A key hashes what was read and not the file's bytes, so that the same result is never kept twice."""
    hosts, seen = {} if hosts is None else hosts, Counter[str]()
    contents = [digest(each.model_dump(mode="json", exclude={"traits": {"summary"}})) for each in found.readings]
    # Files from many machines tend to have one name.
    unnamed = f"{_slug(found.path.stem)}-{contents[0][:6]}"
    for reading, content in zip(found.readings, contents, strict=True):
        seen[content] += 1
        name = _node(reading, node or (_slug(reading.node) if reading.node else unnamed), hosts)
        yield _record(reading, digest([content, seen[content], name]), name, found)


def _nodes(records: Sequence[Record]) -> Iterator[NodeEntry]:
    described: dict[str, dict[str, Device]] = {}
    for each in (participant for record in records for participant in record.participants):
        described.setdefault(each.node, {})[each.device] = each.system
    dates = {record.participants[0].node: record.finished_at for record in records}
    for node, devices in sorted(described.items()):
        host, gpus = next(iter(devices.values())).host, tuple(each.gpu for each in devices.values() if each.gpu)
        system = System(probed_at=dates[node], boot_id=None, host=host, gpus=gpus, obstacles=(), software={}, code={})
        yield NodeEntry(node=node, system=system, devices=tuple(devices))


def _contents(campaign: str, records: Sequence[Record], traits: dict[str, Traits]) -> Contents:
    jobs = (
        JobEntry(
            **record.model_dump(include={"key", *snapshot.PROBLEM}),
            seats=tuple(SeatEntry(node=each.node, device=each.device) for each in record.participants),
        )
        for record in records
    )
    taken = Snapshot(
        config={"campaign": campaign, "site": SITE, "workloads": dict.fromkeys(traits), **_NO_VERDICT_ON_SPEED},
        judged_at=max(record.finished_at for record in records),
        workloads=tuple(traits.values()),
        nodes=tuple(_nodes(records)),
        jobs=tuple(jobs),
        attempts=tuple((record.key, record.attempt) for record in records),
    )
    return Contents(taken, records)


def add(files: Sequence[Found], results: Path, campaign: str, node: str | None) -> tuple[list[Record], int, Path]:
    """Gives the files' records, how many of them are new, and the version that has all of the campaign's."""
    home = results / SITE
    with shelf.changing(results, home) as draft:
        store.put(draft / store.ORIGIN, Origin(kind="import"))
        latest = draft / campaign / "latest"
        earlier = snapshot.load(latest) if latest.exists() else None
        records = {each.key: each for each in earlier.records} if earlier else {}
        traits = {each.name: each for each in earlier.snapshot.workloads} if earlier else {}
        traits |= {reading.traits.name: reading.traits for found in files for reading in found.readings}
        hosts = {each.node: each.system.host for record in records.values() for each in record.participants}
        read, before = [], len(records)
        for record in (record for found in files for record in records_of(found, node, hosts)):
            kept = store.record_file(draft, record.key, 1)
            read.append(records.setdefault(record.key, store.read(Record, kept) if kept.exists() else record))
        _, version, _ = shelf.publish(draft, _contents(campaign, list(records.values()), traits))
    return read, len(records) - before, home / version
