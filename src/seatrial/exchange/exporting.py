"""Writes a published version in other tools' formats."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version as release
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from seatrial.analysis.findings import show_options
from seatrial.analysis.junit import NOT_XML
from seatrial.analysis.published import MANIFEST
from seatrial.campaign.standing import Standing
from seatrial.exchange import rebuild, snapshot
from seatrial.exchange.materials import sha256
from seatrial.exchange.phoronix import NAMING, ROOT, Passport
from seatrial.exchange.snapshot import Traits
from seatrial.model.base import InputError
from seatrial.model.record import HEADLINE, Metric
from seatrial.model.system import Device

_PUBLISHED = {"csv": "measurements.csv", "parquet": "measurements.parquet", "junit": "verdicts.xml"}
_TIME = "%Y-%m-%d %H:%M:%S"


@dataclass(frozen=True)
class _Entry:
    naming: tuple[str, ...]
    system: str
    device: Device
    passport: Passport
    metric: Metric | None
    """None unless its work passed and still counts."""
    error: str | None


def _entry(standing: Standing, traits: Traits, rank: int | None) -> _Entry:
    job, record = standing.task.job, standing.newest
    devices = [seat.device for seat in (job.seats if rank is None else [job.seats[rank]])]
    device, own = devices[0], record and record.participants[rank or 0]
    outcome = record if rank is None else own
    status, error = (outcome.status, outcome.reason) if outcome else ("skipped", "not measured")
    if status == "passed" and standing.expired:
        status, error = "skipped", f"its pass expired: {standing.expired}"
    # A card that shared its node with the others' work must not be taken for one that ran alone.
    is_crowded = len(job.seats) > 1 and not (traits.mpi or traits.health or (record and record.origin == "import"))
    options = job.options | ({"together": len(job.seats)} if is_crowded else {})
    count = len({(each.node, each.name) for each in devices})
    name = device.name if count == 1 or not device.gpu else f"{count} gpus"
    node = device.node + (f"-and-{others}-more" if (others := len({each.node for each in devices}) - 1) else "")
    naming = (f"seatrial/{job.workload}-{job.workload_version}.0.0", job.workload, "", *[show_options(options)] * 2)
    is_from_phoronix = own and own.facts.keys() >= set(NAMING)
    passport = Passport(
        traits=traits.model_copy(update={"version": job.workload_version}),
        options=options,
        node=node,
        device=device.name,
        devices=count,
        model=device.model,
        status=status,
        check=own.check if own and status == "passed" else None,
        checked=not (record and record.source) or record.source.checked,
    )
    metric = standing.metric(HEADLINE, rank) if status == "passed" else None
    named = tuple(own.facts[each] for each in NAMING) if own and is_from_phoronix else (*naming, traits.unit)
    return _Entry(named, node if is_from_phoronix else f"{node} {name}", device, passport, metric, error)


def _add(parent: Element, tag: str, children: Mapping[str, str]) -> Element:
    element = SubElement(parent, tag)
    for name, text in children.items():
        SubElement(element, name).text = NOT_XML.sub("", text)
    return element


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}: {value}" for name, value in values.items() if value)


def _system(entry: _Entry, when: str) -> dict[str, str]:
    host, gpu = entry.device.host, entry.device.gpu
    memory = host.memory and f"{host.memory >> 20}MB"
    hardware = {"Processor": host.cpu, "Motherboard": host.board, "Memory": memory, "Graphics": gpu and gpu.model}
    software = {"OS": host.os, "Kernel": f"{host.kernel} ({host.architecture})", "Display Driver": gpu and gpu.driver}
    described = {"Identifier": entry.system, "Hardware": _listed(hardware), "Software": _listed(software)}
    return described | {"User": "", "TimeStamp": when, "TestClientVersion": "", "Notes": "", "JSON": ""}


def _data(entry: _Entry) -> dict[str, str]:
    extras = {"seatrial": entry.passport.model_dump(mode="json")} | ({} if entry.metric else {"error": entry.error})
    return {
        "Identifier": entry.system,
        "Value": repr(entry.metric.value) if entry.metric else "",
        "RawString": ":".join(map(repr, entry.metric.samples)) if entry.metric else "",
        "JSON": json.dumps(extras),
    }


def _entries(version: Path, contents: snapshot.Contents) -> Iterator[_Entry]:
    traits = {each.name: each for each in contents.snapshot.workloads}
    for standing in rebuild.judgement_of(contents, version.resolve().parents[1]).standings:
        own = traits[standing.task.job.workload]
        yield from (
            _entry(standing, own, rank) for rank in ([None] if own.mpi else range(len(standing.task.job.seats)))
        )


def _phoronix(version: Path) -> bytes:
    contents, root = snapshot.load(version), Element(ROOT)
    taken, entries = contents.snapshot, list(_entries(version, contents))
    when, client = f"{taken.judged_at:{_TIME}}", f"Seatrial {release('seatrial')}"
    about = {"Title": taken.campaign, "LastModified": when, "TestClient": client, "Description": f"From {taken.site}."}
    _add(root, "Generated", about)
    dates = {each.node: f"{record.started_at:{_TIME}}" for record in contents.records for each in record.participants}
    for entry in {each.system: each for each in entries}.values():
        _add(root, "System", _system(entry, dates.get(entry.device.node, when)))
    results: dict[tuple[str, ...], list[_Entry]] = {}
    for entry in entries:
        results.setdefault(entry.naming, []).append(entry)
    for naming, own in results.items():
        is_up = all(each.metric.higher_is_better for each in own if each.metric)
        layout = {"Proportion": "HIB" if is_up else "LIB", "DisplayFormat": "BAR_GRAPH"}
        data = SubElement(_add(root, "Result", dict(zip(NAMING, naming, strict=True)) | layout), "Data")
        for entry in own:
            _add(data, "Entry", _data(entry))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True, short_empty_elements=False)) + b"\n"


def _published(version: Path, name: str) -> bytes:
    content = (version / name).read_bytes()
    if json.loads((version / MANIFEST).read_bytes())["files"].get(name) != sha256(content):
        raise InputError(f"{version / name} has been changed since it was published. Restore it.")
    return content


def export(version: Path, kind: str) -> bytes:
    if kind == "phoronix":
        return _phoronix(version)
    if kind == "json":
        records = [record.model_dump(mode="json") for record in snapshot.load(version).records]
        return (json.dumps(records, indent=1) + "\n").encode()
    return _published(version, _PUBLISHED[kind])
