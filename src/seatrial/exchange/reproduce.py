"""Turns a bundle into a config for this site. Of the sender's settings, only those that say what to measure pass."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from seatrial import workloads
from seatrial.analysis.systems import MAIN_PACKAGES
from seatrial.campaign import commands, load
from seatrial.campaign.config import Config, Handling
from seatrial.campaign.source import Source
from seatrial.exchange import scrub
from seatrial.exchange.materials import INPUTS, recipes
from seatrial.exchange.places import write_output
from seatrial.exchange.privacy import PORTABLE
from seatrial.exchange.receive import Bundle
from seatrial.model.base import InputError
from seatrial.model.key import SHARED_CODE
from seatrial.node import software


@dataclass(frozen=True)
class Reproduction:
    config: dict[str, Any]
    inputs: dict[str, bytes]
    left_out: list[str]
    differences: list[str]


def _foreign_settings(config: Config) -> dict[str, str]:
    images = {f"image.{name}": value for name in ("base", "ready") if (value := getattr(config.image, name))}
    return images | {f"environment.{name}": value for name, value in config.environment.items()}


def needing_approval(bundle: Bundle) -> dict[str, str]:
    """The settings that would make a node run something of the sender's choosing. Any option of a command may."""
    config = Config.model_validate(bundle.contents.snapshot.config)
    return _foreign_settings(config) | {
        f"workloads.{name}.{key}": str(value)
        for name, entry in commands.among(config.workloads).items()
        for key, value in entry.items()
        if key not in ("success", "failure", "metrics", *Handling.model_fields)
    }


def _kinds(words: object) -> list[str]:
    """A UUID names a card that is not here, so any GPU stands in for it."""
    listed = words if isinstance(words, list) else str(words).split(",")
    return list(dict.fromkeys(re.sub(r"(?i)^(gpu|mig)-.*", "gpu", str(word).strip()) for word in listed))


def _sweep(settings: object) -> object:
    if not isinstance(settings, dict):
        return list(map(_sweep, settings)) if isinstance(settings, list) else settings
    return {k: _kinds(v) if k == "devices" and v else v for k, v in settings.items() if k != "nodes"}


def _differences(bundle: Bundle, installed: list[str]) -> Iterator[str]:
    taken, here = bundle.contents.snapshot, software.code(installed)
    systems = [each.system for each in taken.nodes if each.system]
    changed = {name for each in systems for name, digest in each.code.items() if here.get(name, digest) != digest}
    own = commands.among(taken.config["workloads"])
    for theirs in taken.workloads:
        if theirs.name in own:
            if scrub.MARKS.search(str(own[theirs.name])):
                yield f"Parts of the command {theirs.name} stayed with the sender. Fill in what stands in [brackets]."
        elif theirs.name not in installed:
            yield f"{theirs.name} is not installed here. Its source is under code/ in the bundle."
        elif (ours := workloads.load(theirs.name).version) != theirs.version:
            yield f"{theirs.name} is version {ours} here and {theirs.version} there, so its results will not compare."
        elif theirs.name in changed:
            yield f"The code of {theirs.name} differs from the sender's, within one version."
    if SHARED_CODE in changed:
        yield f"The measuring code differs from the sender's, which was Seatrial {bundle.manifest.seatrial}."
    if others := [name for name, content in sorted(recipes().items()) if bundle.files.get(name) != content]:
        yield f"These locks and image recipes differ from the sender's, which the bundle has: {', '.join(others)}."
    for image in sorted({each.host.image.digest for each in systems if each.host.image and not each.host.image.recipe}):
        yield f"The sender used a ready image, which the bundle does not have: {image}."
    packages, natives = software.packages(), [each.software for each in systems if not each.host.image]
    for name in MAIN_PACKAGES:
        theirs_were = sorted({each[name] for each in natives if name in each})
        if name in packages and theirs_were and theirs_were != [packages[name]]:
            yield f"{name} is {packages[name]} here and {', '.join(theirs_were)} there."


def _used_inputs(config: Mapping[str, Any], files: Mapping[str, bytes], name: str) -> dict[str, bytes]:
    """Refuses a config that would not load, or that would read a file of this site's."""
    source = Source(name, folder=Path())
    # Loading the rest would look for images and files, which need not be there yet.
    campaign = load.build({key: value for key, value in config.items() if key not in ("image", "limits")}, source)
    options = [point.options for point in campaign.points]
    kinds = {point.workload.name: point.workload.options for point in campaign.points}
    for limit in source.validate(Config, config).limits:
        options.append(source.validate(kinds[limit.workload], limit.options, ("limits",)))
    paths = [value for each in options for _, value in each if isinstance(value, Path)]
    paths += [path for point in campaign.points if point.command for path in point.command.files.values()]
    named = sorted(set(map(str, paths)))
    for each in named:
        if not each.startswith(INPUTS) or each not in files:
            raise InputError(f"{name} names the file {each!r}, which is not among its inputs. No config was written.")
    return {each: files[each] for each in named}


def reproduce(bundle: Bundle, name: str, own: Mapping[str, object], approved: bool) -> Reproduction:
    """`own` has this site's settings, such as its name and its nodes."""
    taken = bundle.contents.snapshot
    theirs = Config.model_validate(taken.config)
    own_commands = commands.among(theirs.workloads)
    installed = [each for each in theirs.workloads if each in workloads.names() and each not in own_commands]
    taken_over = [each for each in theirs.workloads if each in installed or (approved and each in own_commands)]
    if not taken_over and own_commands:
        raise InputError(f"{name} has nothing to run here but the sender's commands. Read them, then give --approve.")
    if not taken_over:
        raise InputError(f"None of the workloads of {name} is installed here: {', '.join(theirs.workloads)!r}.")
    config: dict[str, Any] = {key: taken.config[key] for key in PORTABLE if key in taken.config} | dict(own)
    config |= {"devices": _kinds(theirs.devices)} if theirs.devices else {}
    if approved:
        image = theirs.image.model_dump(exclude_none=True, exclude={"flavour"})
        config |= {key: value for key, value in (("image", image), ("environment", theirs.environment)) if value}
    config["workloads"] = {each: _sweep(theirs.workloads[each]) for each in taken_over}

    left_out = [
        f"the command {each}, which needs --approve" if each in own_commands else f"the workload {each}"
        for each in theirs.workloads
        if each not in taken_over
    ]
    left_out += [] if approved else [f"{each}, which needs --approve" for each in _foreign_settings(theirs)]
    for limit in theirs.limits:
        if limit.node or (limit.device and _kinds(limit.device) != [limit.device]):
            left_out.append(f"a limit on {limit.workload} for one of the sender's own nodes or cards")
        elif limit.workload in taken_over:
            config.setdefault("limits", []).append(limit.model_dump(exclude_defaults=True))
    sweeps = (each for entry in theirs.workloads.values() for each in (entry if isinstance(entry, list) else [entry]))
    if any(isinstance(each, dict) and each.get("nodes") for each in sweeps):
        left_out.append("the choice of nodes for single workloads: here each runs on all")
    if any(each.labels or each.expect.model_dump(exclude_none=True) for each in taken.nodes):
        left_out.append("the labels and `expect` of the sender's nodes")
    left_out += ["the sender's choice of reference figures"] if "reference" in taken.config else []
    left_out += [f"the sender's condition, '{theirs.condition}'"] if theirs.condition else []
    inputs = _used_inputs(config, bundle.files, name)
    return Reproduction(config, inputs, left_out, list(_differences(bundle, installed)))


def write(made: Reproduction, config: Path) -> None:
    """The config, and its input files beside it. Nothing that is there is replaced."""
    files = {config.parent / name: content for name, content in made.inputs.items()}
    for path in (config, *files):
        if path.is_symlink() or (path.exists() and (path == config or path.read_bytes() != files[path])):
            raise InputError(f"{path} is there already, and was left alone. Choose another place with --output.")
    files[config] = yaml.safe_dump(made.config, sort_keys=False, default_flow_style=None).encode()
    for path, content in files.items():
        write_output(path, content)
