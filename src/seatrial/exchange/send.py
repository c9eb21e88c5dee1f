"""Makes a bundle of a published version."""

import io
import os
import re
import tarfile
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version as release
from pathlib import Path

import yaml
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from seatrial.campaign import commands, store
from seatrial.campaign.config import Config
from seatrial.exchange import archive, keys, materials, rebuild, scrub, snapshot
from seatrial.exchange.archive import Manifest
from seatrial.exchange.privacy import Disguise, keyed
from seatrial.exchange.snapshot import Contents, Snapshot
from seatrial.model.base import InputError
from seatrial.model.key import SHARED_CODE
from seatrial.model.record import Record


@dataclass(frozen=True)
class Made:
    content: bytes
    manifest: Manifest
    verdict: str
    warnings: list[str]


def record_name(key: str, attempt: int) -> str:
    return f"records/{key}/{attempt:04}.json"


def _secret(results: Path, key: Ed25519PrivateKey | None) -> bytes:
    """What pseudonyms are keyed with, so that they last, and yet guessing names does not undo them."""
    if key:
        return keyed(key.private_bytes_raw(), "pseudonyms").encode()
    with suppress(FileExistsError):
        keys.write_secret(results / ".pseudonyms", os.urandom(32))
    if len(secret := (results / ".pseudonyms").read_bytes()) < 32:
        raise InputError(f"{results / '.pseudonyms'} is damaged. Restore it, or delete it to get new pseudonyms.")
    return secret


def _lineages(results: Path, contents: Contents) -> dict[str, str]:
    firsts = (store.record_file(results, key, 1) for key in {record.key for record in contents.records})
    return {path.parent.name: store.read(Record, path).finished_at.isoformat() for path in firsts if path.exists()}


def _code(packed: bytes, taken: Snapshot) -> dict[str, bytes]:
    """The node side, without the site's own packages that this campaign did not use."""
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        files = {each.name: file.read() for each in tar if (file := tar.extractfile(each))}
    listed = next(content.decode() for name, content in files.items() if name.endswith("dist-info/entry_points.txt"))
    packages = dict(re.findall(r"(?m)^(\S+) = (\w+)", listed))
    used = {"seatrial", *(packages.get(each.name) for each in taken.workloads)}
    return {
        f"code/{name}": content
        for name, content in files.items()
        if re.split("[/.]", name)[0] in used and archive.is_plain(name)
    }


def _materials(results: Path, version: Path, contents: Contents) -> dict[str, bytes]:
    taken = contents.snapshot
    files = {name: materials.fetch(results, name, digest) for name, digest in taken.materials.items()}
    digests = {f"sha256:{digest[:16]}" for digest in taken.materials.values()}
    changed = [
        f"the {name} of {job.workload}"
        for job in taken.jobs
        for name, value in job.options.items()
        if str(value).startswith("sha256:") and value not in digests
    ]
    own = {job.key for job in taken.jobs}
    changed += [
        f"a file of {record.workload}"
        for record in contents.records
        for name, value in record.conditions.items()
        if record.key in own and name.startswith(f"{commands.CONDITIONS}/files/") and value not in digests
    ]
    for what in changed + re.findall(rf"{materials.INPUTS}(\w+)-missing", str(taken.config["workloads"])):
        raise InputError(f"{version} cannot be bundled: {what} changed or went during its run. Run it again.")
    return _code(files.pop(materials.CODE), taken) | files


def _warnings(taken: Snapshot, files: dict[str, bytes], private: Collection[str]) -> Iterator[str]:
    ran = {item for each in taken.nodes if each.system for item in each.system.code.items()}
    for name in sorted({name for name, digest in ran if taken.code.get(name, digest) != digest}):
        what = "measuring code" if name == SHARED_CODE else f"code of {name}"
        yield f"The {what} had changed by the time this version was published, so code/ is not quite what ran."
    if taken.site == Config.model_fields["site"].default:
        yield f"The site is called '{taken.site}', so receivers must rename it. Set `site` in the config, or --site."
    for name, entry in commands.among(taken.config["workloads"]).items():
        yield f"See that the command of {name} holds no secret. It travels as: {entry[commands.OPTION]}"
    rename = scrub.renamer(dict.fromkeys(private, scrub.WITHHELD))
    for name, content in files.items():
        is_the_sites = name.startswith((materials.INPUTS, "code/")) and not name.startswith("code/seatrial/")
        if is_the_sites and rename(text := content.decode(errors="replace")) != text:
            yield f"{name} travels unchanged, and has a host's or user's name in it."
    for setting, name in (("site", taken.site), ("campaign", taken.campaign)):
        if rename(name) != name:
            yield f"The {setting}'s name, '{name}', travels unchanged, and has a host's or user's name in it."


def create(version: Path, key: Ed25519PrivateKey | None, kept: Collection[str] = (), site: str | None = None) -> Made:
    version = version.resolve()
    results = version.parents[1]
    if (results / store.ORIGIN).exists():
        raise InputError(f"{version} was not measured here. Pass on the bundle or the files that it came from.")
    original, secret = snapshot.load(version), _secret(results, key)
    disguise = Disguise(original, secret, kept, _lineages(results, original))
    contents = disguise.contents(site or original.snapshot.site)
    files = _materials(results, version, original)
    hashes = {name: materials.sha256(content) for name, content in files.items() if not name.startswith("code/")}
    taken = contents.snapshot.model_copy(update={"materials": hashes})
    warnings = list(_warnings(taken, files, disguise.private))

    with tempfile.TemporaryDirectory(prefix="seatrial-bundle-") as folder:
        judgement = rebuild.judgement_of(contents, Path(folder))
        rebuild.write_version(taken, judgement, Path(folder))
        files |= {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    files |= {record_name(each.key, each.attempt): f"{each.model_dump_json()}\n".encode() for each in contents.records}
    files["config.yaml"] = yaml.safe_dump(taken.config, sort_keys=False).encode()
    manifest = Manifest.model_validate(
        {
            "site": taken.site,
            "campaign": taken.campaign,
            "version": version.name,
            "seatrial": release("seatrial"),
            "signer": key and keys.public_half(key),
            "mark": keyed(secret, "mark"),
            "kept": sorted(kept),
            "files": {name: materials.sha256(content) for name, content in sorted(files.items())},
        }
    )
    return Made(archive.pack(manifest, files, key), manifest, judgement.verdict, warnings)
