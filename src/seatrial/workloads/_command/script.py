"""A command's text: its options put in, and the words in it that may name a program."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from string import Template

_PLACE = re.compile(r"(?<!\$)\{(\w+)\}")
_PIECE = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)#[^\n]*|(?<!\$)\{\w+\}""", re.DOTALL)
_SHELL_SCRIPT = re.compile(r"#!.*\b(ba|da|k|z)?sh\b")
_SCRIPT_READ = 2**15
_WORD = r"""[^\s;&|()<>'"`=:,]+"""


def options_in(text: str) -> set[str]:
    return set(_PLACE.findall(text))


def options_needed(text: str) -> set[str]:
    """Those outside quotes. Inside, braces may be awk's or Python's."""
    return {name for piece in _PIECE.findall(text) if piece.startswith("{") for name in options_in(piece)}


def fill(text: str, options: Mapping[str, object]) -> str:
    """A value that means anything to the shell goes in a variable, whose content the shell never takes for code."""
    values = {name: str(value) for name, value in options.items() if name in options_in(text)}
    awkward = {name for name, value in values.items() if shlex.quote(value) != value}

    def put(piece: re.Match[str]) -> str:
        quote = "'" * piece[0].startswith("'")
        # This form gives one word both inside and outside double quotes.
        words = values | {name: f'{quote}${{option_{name}+"$option_{name}"}}{quote}' for name in awkward}
        return _PLACE.sub(lambda place: words.get(place[1], place[0]), piece[0])

    return "".join(f"option_{name}={shlex.quote(values[name])}; " for name in sorted(awkward)) + _PIECE.sub(put, text)


def words_in(script: str) -> list[str]:
    """Too many rather than too few: the node passes over whichever are no file. What it redirects to is its output."""
    script = _PIECE.sub(lambda piece: "" if piece[0].startswith("#") else piece[0], script)
    assigned = {
        name: value.strip("'\"") for name, value in re.findall(r"""\b(\w+)=('[^']*'|"[^"]*"|[^\s;]+)""", script)
    }
    expanded = Template(script).safe_substitute(assigned)
    bare = expanded.replace('"', "").replace("'", "")
    words = {*re.findall(_WORD, bare), *assigned.values()}
    with suppress(ValueError):  # an apostrophe in a here-document
        words.update(word for word in shlex.split(expanded) if word.startswith(("/", "~", "$")))
    words -= set(re.findall(rf"(?:>|\btee(?: -a)?\s)\s*({_WORD})", bare))
    words = {word for word in words if re.search("[A-Za-z]", word) and not re.fullmatch(r"-.*|[\d.]+e[+-]?\d+", word)}
    folders = [*re.findall(rf"\b(?:cd|pushd)\s+({_WORD})", bare), *assigned.get("PATH", "").split(":")]
    within = (f"{folder}/{word}" for folder in folders if folder for word in words if not word.startswith("/"))
    return sorted(word for word in {*words, *within} if word.isprintable())


def words_of(file: Path) -> list[str]:
    """None unless it is a shell script."""
    with suppress(OSError):
        if file.is_file():
            with file.open(encoding="utf-8", errors="replace") as opened:
                text = opened.read(_SCRIPT_READ)
            return words_in(text) if file.suffix == ".sh" or _SHELL_SCRIPT.match(text) else []
    return []
