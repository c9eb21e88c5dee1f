"""Identifies the software that takes part in a measurement, by content and never by date or place."""

import hashlib
import os
import platform
import re
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from seatrial import workloads
from seatrial.model.command import IMAGE, PROGRAM, RUNNER
from seatrial.model.key import SHARED_CODE, digest
from seatrial.workloads._command import programs

SOURCES = ("**/*.py", "**/*.cu", "**/*.cuh")
_PACKAGE = Path(__file__).parents[1]


def packages() -> dict[str, str]:
    """Python and what is installed for it. Folder names give this 50 times faster than importlib.metadata does."""
    found = {"python": platform.python_version()}
    for folder in filter(os.path.isdir, sys.path):
        for info in sorted(Path(folder).glob("*-*.dist-info")):
            name, version = info.stem.split("-", 1)
            found.setdefault(name.lower().replace("_", "-"), version)
    found.pop("seatrial", None)  # its code counts workload by workload
    return dict(sorted(found.items()))


def source_digest(root: Path, *patterns: str) -> str:
    files = {path for pattern in patterns for path in root.glob(pattern) if path.is_file()}
    return digest({str(path.relative_to(root)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files})


def source_of(name: str) -> Path:
    """The folder or the one file that holds a workload."""
    spec = find_spec(workloads.package(name))
    assert spec
    assert spec.origin
    return Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)


def _own_digest(source: Path) -> str:
    return source_digest(source, *SOURCES) if source.is_dir() else source_digest(source.parent, source.name)


def _workload_digest(name: str) -> str:
    """Covers the folders of ours that it builds on, too."""
    source = source_of(name)
    text = "".join(file.read_text() for file in (source.rglob("*.py") if source.is_dir() else [source]))
    mentioned = {_PACKAGE / "workloads" / each for each in re.findall(r"seatrial\.workloads(?:\.| import )(\w+)", text)}
    return digest(sorted(map(_own_digest, {source, *filter(Path.is_dir, mentioned)})))


def _digest(subject: str) -> str | None:
    if subject.startswith(PROGRAM):
        return programs.of_program(subject.removeprefix(PROGRAM))
    if subject.startswith(IMAGE):
        return programs.of_image(subject.removeprefix(IMAGE))
    return _own_digest(Path(programs.__file__).parent) if subject == RUNNER else _workload_digest(subject)


def code(subjects: Iterable[str]) -> dict[str, str]:
    """Of the shared code, of workloads by name, and of whatever a command uses that is here."""
    shared = source_digest(_PACKAGE, "node/*.py", "workloads/*.py", "model/job.py", "model/stats.py")
    return {SHARED_CODE: shared} | {subject: found for subject in subjects if (found := _digest(subject))}
