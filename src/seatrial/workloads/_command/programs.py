"""Identifies a command's programs and image by their content, as this node has them."""

import hashlib
import os
import re
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

from seatrial.model.key import digest
from seatrial.workloads._command import script
from seatrial.workloads._command.image import is_file

ELF = b"\x7fELF"
_LARGEST_HASHED = 2**34
"""Reading more would outlast the probe."""


def find(word: str) -> Path | None:
    """The file that a word names. A relative path would be in the command's own folder, which is not there yet."""
    name = os.path.expanduser(os.path.expandvars(word))  # noqa: PTH111 (an unknown user is no error)
    path = Path(name if "/" in name else shutil.which(name) or "")
    with suppress(OSError):
        if path.is_absolute() and path.is_file() and path.resolve().parts[1] not in ("dev", "proc", "sys"):
            return path.resolve()
    return None


@cache
def _content(path: Path, size: int, changed: int) -> str:
    if size <= _LARGEST_HASHED:
        with suppress(OSError), path.open("rb") as file:  # a program may be runnable and yet not readable
            return hashlib.file_digest(file, "sha256").hexdigest()
    return f"{size} bytes at {changed}"


def _answer(*words: str | Path) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        return subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=60).stdout.decode("latin-1")
    return ""


def _libraries(path: Path) -> list[Path]:
    """Which BLAS a program loads can matter more than the program."""
    with suppress(OSError), path.open("rb") as file:
        if file.read(len(ELF)) == ELF:
            return list(filter(None, map(find, re.findall(r"=> (/.*) \(0x", _answer("ldd", path)))))
    return []


def _called_by(path: Path) -> set[Path]:
    """The programs that a shell script names. Vendors' launchers reach those beside them in many ways."""
    words = script.words_of(path)
    beside = (str(path.parent / word.rpartition("/")[2]) for word in words)
    return {found for found in map(find, (*words, *beside)) if found and os.access(found, os.X_OK)}


def of_program(word: str) -> str | None:
    if not (path := find(word)):
        return None
    files, new = set(), {path}
    while new:
        files |= new
        new = {called for each in new for called in _called_by(each)} - files
    files |= {library for each in files for library in _libraries(each)}
    return digest(sorted(_content(each, each.stat().st_size, each.stat().st_ctime_ns) for each in files))


def of_image(image: str) -> str | None:
    if is_file(image):
        return of_program(image)
    return _answer("docker", "image", "inspect", "--format={{.Id}}", "--", image).strip() or None
