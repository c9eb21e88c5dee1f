"""Takes what is private out of free text, such as an error's."""

import getpass
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from seatrial.campaign.launch import NO_RECORD

WITHHELD = "[withheld]"
_WORD = re.compile(r"[A-Za-z0-9]+")
_HEX = "[0-9a-fA-F]"
_UUID = re.compile(rf"\b(?:(?:GPU|MIG|gpu|mig)-{_HEX}{{8}}(?:-{_HEX}+)*|{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}})")
_DOMAIN = re.compile(r"(?<![\w.-])(?:[a-z0-9-]+\.){2,}[a-z]{2,12}(?!\.?\w)")
_URL = (r"\b[a-z][a-z0-9+]{1,20}://\S+", "[address]")
_ADDRESSES = (
    (r"(?<![\w.+-])(?![cg]pu@)[\w.+-]+@[\w.-]*\w", "[address]"),
    (r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)", "[address]"),
    (rf"(?<![\w:])(?=\S{{0,40}}::|(?:{_HEX}+:){{5}})(?:{_HEX}{{0,4}}:){{2,7}}{_HEX}{{1,4}}(?!\w)", "[address]"),
)
_WINDOWS = (
    (r"""(["'])(?:[A-Za-z]:\\|\\\\)[^"'\n]*\1""", r"\1[path]\1"),
    (r"""(?:(?<![\w%])[A-Za-z]:|(?<![^\s=(])\\\\[\w.$-]+)(?:\\++[^\\"',;:)\n]+(?=\\))*\\+[^\s"',;:)]*""", "[path]"),
)
_PROSE = (
    (rf"(?s)({re.escape(NO_RECORD)}): .*", rf"\1: {WITHHELD}"),  # the last words of SSH, Slurm or a runtime
    (r"(?s)(it ended with exit code .*?, after) .*", rf"\1 {WITHHELD}"),  # and those of a command
    (r"(process \d+) \([^\n]*\)", r"\1"),  # another user's program
    _URL,
    *_WINDOWS,
    (r"""(["'])~?/(?!sys/|proc/|dev/nvidia)[^"'\n]*\1""", r"\1[path]\1"),
    (r"""(?<![\w)|/])(?:~\w*)?/(?!sys/|proc/|dev/nvidia)[\w.][^\s"',;:)]*""", "[path]"),
    *_ADDRESSES,
    (r"\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)=\S+", rf"\1={WITHHELD}"),
)
_EVERYWHERE = r"(?:sys|proc|dev|bin|usr/bin)/"
_START = r"""(?:(?<![^\s=:,;&|<>(`])|(?<=[\s=]["'])|(?<= -\w))"""
SHELL = (
    _URL,
    (rf"""(["'])~?/(?!{_EVERYWHERE})[^"'\n]*\1""", r"\1[path]\1"),
    (rf"""{_START}(?:~\w*)?/(?!{_EVERYWHERE})[\w.](?:\\ |[^\s"'`,;:)&|<>])*""", "[path]"),
    *_ADDRESSES,
    (r"""\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)=(?!\d{1,3}\b|["']?[$\[{])("[^"]*"|'[^']*'|[^\s;]+)""", rf"\1={WITHHELD}"),
)
"""For commands, which should still run: relative paths, those that every machine has, and small numbers stay."""
_SECRET = "KEY|TOKEN|SECRET|PASS"
_CREDENTIAL = re.compile(
    rf"""(?:(?:{_SECRET})\w*(?:=|: *)|(?<!\S)-[\w-]*(?:{_SECRET})[\w-]* +|Bearer +)("[^"]*"|'[^']*'|[^\s;'"]+)""", re.I
)
MARKS = re.compile(r"\[(withheld|address|path)\]")


def users() -> Iterator[str]:
    with suppress(KeyError, OSError):
        yield getpass.getuser()
    yield from filter(None, (Path.home().name, *map(os.environ.get, ("USER", "LOGNAME", "SUDO_USER"))))


def telling(environment: Iterable[tuple[str, str]]) -> Iterator[str]:
    """The values that could give something away. Taking out every `1` and `true` would only garble."""
    for name, value in environment:
        if len(value) >= (4 if re.search(_SECRET, name.upper()) else 8):
            yield value


def credentials(settings: Mapping[str, object]) -> Iterator[str]:
    """What a command's entry gives as a password or the like: `--token abc`, `API_KEY=abc`, or an option so named."""
    found = [each.strip("'\"") for each in _CREDENTIAL.findall(str(settings["command"]))]
    for name, value in settings.items():
        found += map(str, value if isinstance(value, list) else [value]) if re.search(_SECRET, name.upper()) else ()
    return (each for each in found if len(each) >= 4 and not each.startswith(("$", "{")))


def _ends(word: re.Match[str], start: int) -> list[int]:
    """Where a name may end: with the word, or before a suffix as in node17ib0. A short one could be part of a hash."""
    inner = (word.start() + digit.end() for digit in re.finditer(r"\d(?=[A-Za-z])", word[0][:64]))
    return [word.end(), *(end for end in inner if end - start >= 5)]


def renamer(names: Mapping[str, str]) -> Callable[[str], str]:
    """Replaces whole names, in any case. Looking up runs of words stays quick for thousands of names."""
    known = {
        name[words[0].start() : words[-1].end()].lower(): new
        for name, new in names.items()
        if (words := list(_WORD.finditer(name))) and len(name) > (4 if name.isdecimal() else 1)
    }
    longest = max((len(_WORD.findall(name)) for name in known), default=0)

    def rename(text: str) -> str:
        words, parts, done = list(_WORD.finditer(text)), [], 0
        for index, first in enumerate(words):
            run = words[index : index + longest] if first.start() >= done else ()
            for end in sorted((end for word in run for end in _ends(word, first.start())), reverse=True):
                if new := known.get(text[first.start() : end].lower()):
                    parts += [text[done : first.start()], new]
                    done = end
                    break
        return "".join([*parts, text[done:]])

    return rename


def scrubber(
    secrets: Iterable[str],
    names: Mapping[str, str],
    uuid: Callable[[str], str],
    keep_domains: bool,
    shapes: Sequence[tuple[str, str]] = _PROSE,
) -> Callable[[str], str]:
    """`secrets` go wherever they occur, and `names` are replaced where they stand as words."""
    home, rename = str(Path.home()), renamer(names)
    # A path goes whole, by its shape. Cutting a piece out of it first would leave the rest.
    literals = sorted({each for each in secrets if not each.startswith("/")}, key=lambda each: (-len(each), each))

    @cache
    def scrub(text: str) -> str:
        for secret in literals:
            text = text.replace(secret, WITHHELD)
        text = text.replace(home, "/home") if len(home) > 1 else text
        for pattern, replacement in shapes:
            text = re.sub(pattern, replacement, text)
        text = rename(_UUID.sub(lambda match: uuid(match[0]), text))
        return text if keep_domains else _DOMAIN.sub("[address]", text)

    return scrub
