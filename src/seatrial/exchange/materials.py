"""What it takes to run a campaign again: input files, locks, image recipes and code. Each is kept under its hash."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from seatrial.campaign.deploy import node_code
from seatrial.campaign.images import CONTAINERS, REQUIREMENTS
from seatrial.campaign.load import Campaign
from seatrial.campaign.store import write_whole
from seatrial.model.base import InputError

CODE = "code.tar"
INPUTS = "inputs/"
_LOCKS = ("base", "node", "cuda12", "cuda13")


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _inputs(campaign: Campaign) -> tuple[dict[str, Any], dict[str, bytes]]:
    config, files = campaign.config.model_dump(mode="json", exclude_defaults=True), {}

    def rename(option: str, written: str | None) -> str | None:
        if written is None or written.lower() == "auto":
            return written
        path = campaign.source.folder / Path(written).expanduser()
        suffix = path.suffix if re.fullmatch(r"\.[A-Za-z0-9]{1,5}", path.suffix) else ""
        with suppress(OSError):  # one that went missing during the run must not cost the run its report
            content = path.read_bytes()
            files[name := f"{INPUTS}{option}-{sha256(content)[:16]}{suffix}"] = content
            return name
        return f"{INPUTS}{option}-missing"

    named = {(p.place, option) for p in campaign.points for option, value in p.options if isinstance(value, Path)}
    for (_, workload, *index), option in named:
        settings = config["workloads"][workload][index[0]] if index else config["workloads"][workload]
        if given := settings.get(option):
            is_sweep = isinstance(given, list)
            settings[option] = [rename(option, each) for each in given] if is_sweep else rename(option, given)
    for name, command in {point.workload.name: point.command for point in campaign.points}.items():
        if command and command.files:
            config["workloads"][name]["files"] = {each: rename("files", str(at)) for each, at in command.files.items()}
    for bound in campaign.bounds:
        for option, written in bound.limit.options.items():
            if str(bound.options[option]).startswith("sha256:"):
                config["limits"][bound.index]["options"][option] = rename(option, str(written))
    return config, files


def recipes() -> dict[str, bytes]:
    """This installation's locks and image recipes."""
    locks = {f"requirements/{name}.txt": (REQUIREMENTS / f"{name}.txt").read_bytes() for name in _LOCKS}
    return locks | {f"containers/{path.name}": path.read_bytes() for path in CONTAINERS.iterdir() if path.is_file()}


def gather(campaign: Campaign) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The config with its input files named by content, and every material by name."""
    config, files = _inputs(campaign)
    return config, dict(sorted((files | recipes() | {CODE: node_code()[1]}).items()))


def keep(results: Path, content: bytes) -> str:
    path = results / "materials" / sha256(content)
    if not path.is_file() or path.read_bytes() != content:
        write_whole(path, content)
    return path.name


def fetch(results: Path, name: str, digest: str) -> bytes:
    path = results / "materials" / digest
    if not path.is_file() or sha256(content := path.read_bytes()) != digest:
        raise InputError(f"{path}, the copy of {name} that this version used, is missing or damaged. Restore it.")
    return content
