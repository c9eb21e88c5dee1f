"""Makes a version's snapshot and records fit to leave the site.

Each field is dropped, replaced by a pseudonym, known to be harmless, or else scrubbed as free text. A field that is
added later is therefore scrubbed until it is named here.
"""

import hmac
import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any

from seatrial import workloads
from seatrial.analysis.findings import show_options
from seatrial.campaign import commands, hosts, plan
from seatrial.campaign.config import Config
from seatrial.exchange import rebuild, scrub
from seatrial.exchange.materials import INPUTS
from seatrial.exchange.snapshot import Contents, Snapshot
from seatrial.model.command import IMAGE, PROGRAM, Definition
from seatrial.model.record import Record
from seatrial.model.system import Device
from seatrial.workloads._command.image import is_file

_HARMLESS = {
    *("origin", "workload", "status", "verdict", "state", "name", "unit", "metric", "min", "max", "throttled"),
    *("started_at", "finished_at", "probed_at", "judged_at", "waived_at", "expect", "workloads", "materials"),
    *("cpu", "architecture", "simd", "governor", "board", "bios", "os", "hypervisor", "image", "software"),
    *("model", "pci", "capability", "vbios", "driver", "cuda", "virtualisation"),
}
PORTABLE = ("campaign", "runtime", "sampling", "repeats", "max_age", "wait", "queue_timeout", "outliers")
"""The settings that say nothing of a site, and mean the same at any."""
_PSEUDONYMS = {"node": "node", "hostname": "host", "serial": "serial"}


def keyed(secret: bytes, *words: object) -> str:
    return hmac.new(secret, json.dumps(words).encode(), "sha256").hexdigest()[:24]


def _each_text(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _each_text(change, each) for name, each in value.items()}
    if isinstance(value, list):
        return [_each_text(change, each) for each in value]
    return change(value) if isinstance(value, str) else value


def _devices(contents: Contents) -> Iterator[Device]:
    for each in contents.snapshot.nodes:
        yield from each.system.devices(each.node) if each.system else ()
    yield from (each.system for record in contents.records for each in record.participants)


def _secrets(contents: Contents, config: Config) -> Iterator[str]:
    environments = [os.environ, config.environment, *(node.environment for node in config.nodes.values())]
    environments += [device.host.environment for device in _devices(contents)]
    yield from scrub.telling({item for each in environments for item in each.items()})
    # Why a node was lost is told by SSH or Slurm, which name hosts and accounts that no config does.
    gaps = (gap for each in contents.snapshot.nodes for gap in each.gaps)
    yield from (gap.cause for gap in gaps if gap.cause and not gap.device and gap.remedy != plan.LEAVE_OUT)
    yield from (each for entry in commands.among(config.workloads).values() for each in scrub.credentials(entry))
    yield from filter(None, (config.image.ready, *(node.python for node in config.nodes.values())))


def _strangers(contents: Contents) -> list[Record]:
    """Faults of a site's own workloads from other configs, whose secrets this one does not know."""
    keys = {job.key for job in contents.snapshot.jobs}
    return [each for each in contents.records if each.key not in keys and not workloads.is_ours(each.workload)]


def _words_of(record: Record) -> Iterator[str]:
    """All that a finding may quote of it."""
    details = (each.check.detail for each in record.participants if each.check)
    reasons = (each.reason for each in record.participants)
    return filter(None, (record.reason, *reasons, *details, f"{show_options(record.options)}: " * bool(record.options)))


def _bare(record: Record) -> Record:
    return record.model_copy(update={"options": {}, "conditions": {}})


def _access(config: Config) -> Iterator[str]:
    """The words by which nodes are reached."""
    for node in config.nodes.values():
        yield from filter(None, (node.partition, node.account, node.qos, node.reservation))
        for host in hosts.expand(f"{node.host or ''},{node.address or ''}"):
            yield from host.split("@")


class Disguise:
    """`lineages` has, for each key, something that tells it from the same key in a store that was begun afresh."""

    def __init__(self, contents: Contents, secret: bytes, kept: Collection[str], lineages: Mapping[str, str]) -> None:
        self._secret, self._kept, self._lineages = secret, kept, lineages
        self._config, strangers = Config.model_validate(contents.snapshot.config), _strangers(contents)
        self._strangers = {record.key for record in strangers}
        records = [_bare(each) if each.key in self._strangers else each for each in contents.records]
        self._contents = Contents(contents.snapshot, records)
        devices = list(_devices(contents))
        self._uuids = sorted({uuid for d in devices if d.gpu for uuid in (d.gpu.card_uuid, d.gpu.uuid)})
        names = dict.fromkeys({*scrub.users(), *_access(self._config)} - {"root"}, scrub.WITHHELD)
        for device in devices:
            host, serial = device.host.hostname, device.gpu and device.gpu.serial
            names |= dict.fromkeys((host, host.partition(".")[0]), self._alias("host", host))
            names |= {serial: self._alias("serial", serial)} if serial else {}
        nodes = {each.node for each in contents.snapshot.nodes} | {device.node for device in devices}
        names |= {node: self._alias("node", node) for node in sorted(nodes)}
        self.private = [name for name, new in names.items() if name != new]
        """Words that should be nowhere in the bundle."""
        self._rename = scrub.renamer(names)
        self._commands = commands.among(self._config.workloads)
        secrets = [*_secrets(contents, self._config), *(text for each in strangers for text in _words_of(each))]
        self._shell = scrub.scrubber(secrets, names, self._uuid, "names" in kept, scrub.SHELL)
        self._identities = {each: keyed(secret, "command", each)[: len(each)] for each in self._telling_identities()}
        self.text = scrub.scrubber(secrets, names | self._identities, self._uuid, "names" in kept)

    def _telling_identities(self) -> set[str]:
        """A command's identity is a hash of its text, so it would confirm a guess at a name or secret in that."""
        texts = {name: str(entry[commands.OPTION]) for name, entry in self._commands.items()}
        plain = {
            name
            for name, text in texts.items()
            if self._rename(text) == text and set(scrub.MARKS.findall(self._shell(text))) <= {"path"}
        }
        jobs = [job for job in self._contents.snapshot.jobs if job.workload in texts]
        harmless = {str(job.options.get(commands.OPTION)) for job in jobs if job.workload in plain}
        return {str(job.options.get(commands.OPTION)) for job in jobs} - harmless

    def _alias(self, kind: str, name: str) -> str:
        return name if "names" in self._kept else f"{kind}-{keyed(self._secret, kind, name)[:12]}"

    def _uuid(self, uuid: str) -> str:
        return (
            uuid if "names" in self._kept else self._alias("MIG" if uuid[:3].upper() == "MIG" else "GPU", uuid.lower())
        )

    def _key(self, key: str) -> str:
        """A key is a plain hash of host names and variables, among other things, so it would confirm a guess."""
        bare = ["bare"] * (key in self._strangers)  # the receiver may have the same record whole
        return keyed(self._secret, "key", key, self._lineages.get(key), "names" in self._kept, *bare)

    def _device(self, word: str) -> str:
        """A device as a config, a gap or a waiver names it, which may be by the start of its UUID."""
        if word.startswith("cpu@"):
            return f"cpu@{self._alias('host', word.removeprefix('cpu@'))}"
        if not word.lower().startswith(("gpu-", "mig-")):
            return word
        return self._uuid(next((uuid for uuid in self._uuids if uuid.lower().startswith(word.lower())), word))

    def _option(self, workload: str, text: str) -> str:
        """Ours hold nothing private. Two values that lose a part must stay two, or their results would be pooled."""
        if workloads.is_ours(workload) or text.startswith((INPUTS, "sha256:")):
            return text
        if text in self._identities:
            return self._identities[text]
        shown = self._shell(text) if workload in self._commands else self.text(text)
        return text if shown == text else f"{shown}-{keyed(self._secret, 'option', text)[:6]}"

    def _options(self, workload: str, value: Any) -> Any:
        return _each_text(partial(self._option, workload), value)

    def _conditions(self, workload: str, conditions: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        for name, value in conditions.items():
            match name.split("/"):
                case [_, "environment" | "program", _, *_] | [commands.CONDITIONS | plan.VARIABLES, *_]:
                    continue
                case ["options", _]:
                    yield name, self._options(workload, value)
                case ["rank", rank] if rank.isdecimal():
                    node, _, seat = value.partition(" ")
                    yield name, f"{self._alias('node', node)} {seat}"
                case ["workload"] | ["sampling", "budget" | "interval"]:
                    yield name, value
                case [node, first, *rest]:
                    field = first if first in ("software", "code") else [first, *rest][-1]
                    yield "/".join((self._alias("node", node), first, *rest)), self._field(field, value, workload)
                case _:
                    yield name, self.text(value)

    def _field(self, name: str, value: Any, workload: str) -> Any:
        if value is None or name in _HARMLESS:
            return value
        if name in _PSEUDONYMS:
            return value and self._alias(_PSEUDONYMS[name], value)
        match name:
            case "environment":
                return {}
            case "code" if isinstance(value, dict):  # without the names of a command's programs and image
                return {each: found for each, found in value.items() if not each.startswith((PROGRAM, IMAGE))}
            case "code":
                return value
            case "price":
                return value if "prices" in self._kept else None
            case "uuid" | "card_uuid":
                return self._uuid(value)
            case "boot_id":
                return keyed(self._secret, "boot", value)
            case "key":
                return self._key(value)
            case "attempts":
                return sorted([self._key(key), attempt] for key, attempt in value)
            case "device":
                return self._device(value)
            case "devices":
                return [self._device(word.strip()) for word in (value.split(",") if isinstance(value, str) else value)]
            case "kernel":
                return self._rename(value)
            case "options":
                return self._options(workload, value)
            case "conditions":
                return dict(sorted(self._conditions(workload, value)))
            case "facts" | "labels" | "unknown":
                is_kept = name != "facts" or workloads.is_ours(workload)
                return {self.text(key): self.text(each) for key, each in value.items() if is_kept}
        return self._walk(value, workload)

    def _walk(self, value: Any, workload: str = "") -> Any:
        if isinstance(value, dict):
            workload = (value["limit"] if isinstance(value.get("limit"), dict) else value).get("workload", workload)
            return {name: self._field(name, each, workload) for name, each in value.items()}
        if isinstance(value, list):
            return [self._walk(each, workload) for each in value]
        return self.text(value) if isinstance(value, str) else value

    def _sweep(self, workload: str, settings: Any) -> Any:
        if not isinstance(settings, dict):
            return settings and [self._sweep(workload, each) for each in settings]
        rules: dict[str, Callable[[Any], Any]] = {
            "devices": lambda words: self._field("devices", words, workload),
            "nodes": lambda listed: [
                self._alias("node", node)
                for node in hosts.expand(listed if isinstance(listed, str) else ",".join(listed))
            ],
        }
        if workload in self._commands:
            rules |= dict.fromkeys(Definition.model_fields, partial(_each_text, self._shell))
            rules["image"] = lambda name: name if self._is_public(name) and not is_file(name) else scrub.WITHHELD
        return {
            name: rules[name](value) if name in rules and value else self._options(workload, value)
            for name, value in settings.items()
        }

    def _is_public(self, image: str) -> bool:
        """A registry's name is a host's."""
        hidden = r"^[/~.]" if "names" in self._kept else r"^[/~.]|^[^/]*[.:][^/]*/"
        return not re.search(hidden, image) and self.text(image) == image

    def _image(self) -> dict[str, str]:
        """A ready image is a file or a tag of the sender's."""
        image = self._config.image.model_dump(exclude_none=True, exclude={"ready"})
        return {name: value for name, value in image.items() if self._is_public(value)}

    def _settings(self, site: str) -> dict[str, Any]:
        written = self._contents.snapshot.config
        config = {"site": site} | {name: written[name] for name in PORTABLE if name in written}
        config |= self._walk(
            {name: written[name] for name in ("condition", "devices", "limits", "overhead") if name in written}
        )
        reference = rebuild.portable_reference(self._config).model_dump(exclude_none=True)
        config |= {"reference": reference} if reference else {}
        config |= {"image": image} if (image := self._image()) else {}
        return config | {"workloads": {name: self._sweep(name, each) for name, each in written["workloads"].items()}}

    def contents(self, site: str) -> Contents:
        taken = self._walk(self._contents.snapshot.model_dump(mode="json", exclude={"config"}))
        # Their order would follow the real names.
        taken["nodes"].sort(key=lambda each: each["node"])
        taken["jobs"].sort(key=lambda job: job["seats"][0]["node"])
        taken["objections"].sort(key=lambda each: list(each.values()))
        records = (self._walk(record.model_dump(mode="json")) | {"site": site} for record in self._contents.records)
        return Contents(
            Snapshot.model_validate(taken | {"config": self._settings(site)}),
            sorted(map(Record.model_validate, records), key=lambda record: (record.key, record.attempt)),
        )
