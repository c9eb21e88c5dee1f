"""A user's own commands: from their entries in a config to their jobs and keys."""

from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from seatrial import workloads
from seatrial.campaign import inputs
from seatrial.campaign.config import Handling, check_name
from seatrial.campaign.source import Place, Source
from seatrial.campaign.suites import suites
from seatrial.model.base import OptionError, suggest
from seatrial.model.command import IMAGE, PROGRAM, RUNNER, Command, Definition, Gauge
from seatrial.model.key import digest
from seatrial.model.record import HEADLINE, READINGS
from seatrial.workloads._command import image, programs, script
from seatrial.workloads.contract import InputFile

OPTION = "command"
"""In a config, the key that makes an entry a command. In a job, the option that tells commands of one name apart."""
CONDITIONS = "(command)"
MOST_BYTES = 2**25
"""Of a command's files, which travel with each job."""


def _by_name(files: object) -> object:
    listed = [files] if isinstance(files, str) else files
    if not isinstance(listed, list):
        return listed
    named = {PurePath(str(each)).name: each for each in listed}
    if len(named) < len(listed):
        raise ValueError("two of these have one name. Give each its own, as in {a.dat: big/HPL.dat}.")
    return named


class Entry(Definition):
    """A benchmark of your own. Any further key is an option, which the command names as {option}."""

    files: Annotated[dict[str, InputFile], BeforeValidator(_by_name)] = Field(
        {}, description="Sent to the node, into the command's folder. A list, or a name there for each."
    )

    @field_validator("command")
    @classmethod
    def _is_text(cls, command: str) -> str:
        if "\0" in command or not command.strip():
            raise ValueError("this must be a command for bash.")
        return command.strip()

    @field_validator("image")
    @classmethod
    def _is_at_hand(cls, name: str | None) -> str | None:
        if name and ("://" in name or (name[0] in "/.~" and not image.is_file(name))):
            raise ValueError("give a .sif file or a Docker image's name. `apptainer pull` or `build` makes the file.")
        return name

    @field_validator("files")
    @classmethod
    def _has_plain_names(cls, files: dict[str, Path]) -> dict[str, Path]:
        for name in (each for each in files if each in ("", ".", "..") or "/" in each or not each.isprintable()):
            raise ValueError(f"'{name}' cannot be the name of a file in the command's folder.")
        return files

    @field_validator("metrics")
    @classmethod
    def _has_free_names(cls, metrics: dict[str, Gauge]) -> dict[str, Gauge]:
        for index, name in enumerate(map(check_name, metrics)):
            if name in READINGS or name.startswith("peak_") or (name == HEADLINE and index):
                raise ValueError(f"Seatrial uses the name '{name}' itself. Choose another.")
        return metrics


def is_entry(name: str, entry: object) -> bool:
    """Whether this stands for a command, and not for an installed workload that has an option of that name."""
    sets = entry if isinstance(entry, list) else [entry]
    if not any(isinstance(each, dict) and OPTION in each for each in sets):
        return False
    return name not in workloads.names() or OPTION not in workloads.load(name).options.model_fields


def among(entries: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The commands in a config's `workloads`, as written."""
    return {name: entry for name, entry in entries.items() if isinstance(entry, dict) and is_entry(name, entry)}


def read(name: str, settings: object, source: Source) -> tuple[Entry, dict[str, Any]]:
    """The command, and the rest of its entry: options and handling."""
    place: Place = ("workloads", name)
    try:
        check_name(name)
    except ValueError as error:
        raise source.error(place, str(error)) from None
    if name.lower() in (*workloads.names(), *suites()):
        raise source.error(place, f"a command needs a name of its own, and this is Seatrial's. Call it my-{name}.")
    if not isinstance(settings, dict):
        raise source.error(place, "a command takes one set of options. Give each set a name of its own.")
    rest = {key: value for key, value in settings.items() if key not in Entry.model_fields}
    named = script.options_in(text) if isinstance(text := settings[OPTION], str) else set(rest)
    for key in (key for key in rest if key not in named and key not in Handling.model_fields):
        known = {*Entry.model_fields, *Handling.model_fields, *named}
        raise source.error((*place, key), f"the command has no {{{key}}}, nor is this a setting. {suggest(key, known)}")
    for key in sorted(named.intersection({*settings} & {*Entry.model_fields, *Handling.model_fields})):
        raise source.error((*place, key), f"this is a setting, so the command cannot use it as {{{key}}}. Rename it.")
    entry = source.validate(Entry, {key: settings[key] for key in settings if key not in rest}, place)
    for key in sorted(script.options_needed(entry.command) - rest.keys()):
        raise source.error((*place, OPTION), f"{{{key}}} has no value. Add `{key}: ...` beside the command.")
    for key in named.intersection(rest):
        values = rest[key] if isinstance(rest[key], list) else [rest[key]]
        if not all(isinstance(each, str | int | float) and str(each).isprintable() for each in values):
            raise source.error((*place, key), "give one line of text, or a list of such.")
        rest[key] = list(map(str, values))
    if entry.image and image.is_file(entry.image):
        entry = entry.model_copy(update={"image": str(source.folder / Path(entry.image).expanduser())})
    return entry, rest


def subjects(entry: Entry, options: Mapping[str, object]) -> tuple[str, ...]:
    """In an image, only a path may lead out of it to one of the node's files."""
    words = script.words_in(script.fill(entry.command, options))
    words += (word for file in entry.files.values() for word in script.words_of(file))
    words = [*(word for word in words if not entry.image or "/" in word), *entry.programs]
    return RUNNER, *(PROGRAM + word for word in words), *([IMAGE + entry.image] if entry.image else [])


def bare(entry: Entry) -> Command:
    """Enough to plan with."""
    return Command(**dict(entry) | {"files": {}})


def _files(entry: Entry) -> dict[str, inputs.Content]:
    try:
        if sum(path.stat().st_size for path in entry.files.values()) > MOST_BYTES:
            advice = "Put large ones on the nodes, and give their paths in the command."
            raise OptionError("files", f"these may have {MOST_BYTES >> 20} MiB in all. {advice}")
        for path in (each for each in entry.files.values() if not each.is_file()):
            raise OptionError("files", f"{path} is not a file. List each file by itself.")
        return {name: inputs.content(path) for name, path in entry.files.items()}
    except OSError as error:
        raise OptionError("files", f"{error.filename}: {error.strerror}.") from None


def for_job(
    entry: Entry, options: Mapping[str, object], variables: Iterable[str]
) -> tuple[Command, str, dict[str, str]]:
    """The command for a node, its identity, and its parts of the key. `variables` names those of the config.

    The identity covers what makes the problem, which comparisons match on. Like the image and the node's programs, a
    compiled file is left out of it: two builds of one benchmark are there to be compared.
    """
    files = _files(entry)
    problem = entry.model_dump(include={"command", "metrics", "runs_on"})
    data = {name: file.digest for name, file in files.items() if not file.start.startswith(programs.ELF)}
    parts = {"checks": digest(entry.model_dump(include={"success", "failure", "health"})), "text": digest(problem)}
    parts |= {f"files/{name}": file.digest for name, file in files.items()}
    additions = {
        "files": {name: file.encoded for name, file in files.items()},
        "subjects": subjects(entry, options),
        "variables": tuple(dict.fromkeys(variables)),
    }
    identity = digest([problem, next(iter(entry.metrics)), data])[:10]
    return bare(entry).model_copy(update=additions), identity, {f"{CONDITIONS}/{k}": v for k, v in parts.items()}
