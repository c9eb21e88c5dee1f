"""Reads and writes HPL.dat. The file is positional: each line starts with its values, and the rest is comment."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product, takewhile
from pathlib import Path

from seatrial.model.base import InputError
from seatrial.workloads.hpl.grid import Mapping
from seatrial.workloads.hpl.options import MOST_RANKS, THRESHOLD
from seatrial.workloads.hpl.sizing import LARGEST_N, LARGEST_NB

LARGEST_FILE = 2**20
MOST_VALUES = 1000
MOST_PROBLEMS = 8000
"""netlib's own limit: 20 each of sizes, block sizes and grids."""

_TUNING_LISTS = {14: "PFACT", 16: "NBMIN", 18: "NDIV", 20: "RFACT", 22: "BCAST", 24: "DEPTH"}
_TUNING_VALUES = {
    26: "SWAP",
    27: "swapping threshold",
    28: "L1 form",
    29: "U form",
    30: "equilibration",
    31: "alignment",
}
_COMMON_LISTS, _COMMON_VALUES = (2, 4, 2, 1, 1, 1), (2, 64, 0, 0, 1, 8)


@dataclass(frozen=True)
class Dat:
    ns: tuple[int, ...]
    nbs: tuple[int, ...]
    grids: tuple[tuple[int, int], ...]
    mapping: Mapping = "row"
    threshold: float = THRESHOLD
    """As written. `limit` is what counts."""
    output: str = "stdout"
    """stdout, stderr or the name of a file."""
    variants: int = 1
    """How many times netlib would run each problem, once for each mix of its tuning values."""
    is_tuned: bool = False
    """Whether those values are other than the ones that `write` gives."""

    @property
    def limit(self) -> float:
        return self.threshold if 0 < self.threshold <= THRESHOLD else THRESHOLD

    def problems(self) -> list[tuple[int, int, int, int]]:
        """Each distinct N, NB, P and Q, in netlib's order."""
        return list(dict.fromkeys((n, nb, p, q) for (p, q), n, nb in product(self.grids, self.ns, self.nbs)))

    def notes(self) -> list[str]:
        """Where Seatrial does not do as the file says."""
        names = ", ".join([*_TUNING_LISTS.values(), *_TUNING_VALUES.values()])
        notes = [f"Lines 14 to 31 ({names}) tune netlib's code and have no effect here."] * self.is_tuned
        if self.variants > 1:
            notes.append(f"Each problem is run once, not for each of the {self.variants} mixes of those values.")
        if self.limit != self.threshold:
            notes.append(f"Line 13: the residual check cannot be off or looser, so {self.threshold:g} counts as 16.")
        return notes


class _Lines:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.lines = path, text.removesuffix("\n").split("\n") if text else []

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}:{line}: {message}")

    def words(self, line: int, what: str) -> list[str]:
        if line > len(self.lines):
            raise self.error(line, f"the file ends before {what}. An HPL.dat has 31 lines.")
        words = self.lines[line - 1].partition("#")[0].split()
        if not words:
            raise self.error(line, f"expected {what}, but there is no value. Every line counts, blank ones too.")
        return words

    def integers(self, line: int, what: str, count: int = 1, least: int = 0, most: int = 10**9) -> tuple[int, ...]:
        words = self.words(line, what)[:count]
        values = tuple(map(int, takewhile(re.compile(r"[+-]?[0-9]{1,30}").fullmatch, words)))
        if len(values) < len(words) and (not values or words[len(values)][0].isdigit()):
            found = words[len(values)][:40]
            raise self.error(line, f"expected {what}, but found '{found}'. Write plain whole numbers, spaces between.")
        if len(values) < count:
            raise self.error(line, f"expected {count} values of {what}, but found {len(values)}. Mend the count above.")
        for value in values:
            if not least <= value <= most:
                raise self.error(line, f"{what} must be from {least} to {most:,}, not {value}.")
        return values

    def count(self, line: int, what: str) -> int:
        return self.integers(line, f"the number of {what}", least=1, most=MOST_VALUES)[0]

    def real(self, line: int, what: str) -> float:
        word = self.words(line, what)[0]
        if not re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?", word[:41]) or len(word) > 40:
            raise self.error(line, f"expected {what}, but found '{word[:40]}'. Write it like 16.0.")
        return float(word)


def _text(path: Path) -> str:
    try:
        # Values are ASCII, so a byte that is not UTF-8 matters only where it then fails as a number.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name an HPL.dat, or none for automatic sizes.") from None
    if len(text) > LARGEST_FILE:
        raise InputError(f"{path}: larger than 1 MiB, so it is not an HPL.dat.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}:{line}: a NUL byte, so this is not plain text. If it is UTF-16, save it as UTF-8.")
    return text


def read(path: Path) -> Dat:
    lines = _Lines(path, _text(path))
    (device,) = lines.integers(4, "the output device (6 for stdout)", least=-(10**9))
    output = {6: "stdout", 7: "stderr"}.get(device) or lines.words(3, "the name of the output file")[0]
    ns = lines.integers(6, "N", lines.count(5, "Ns"), 1, LARGEST_N)
    nbs = lines.integers(8, "NB", lines.count(7, "NBs"), 1, LARGEST_NB)
    (mapping,) = lines.integers(9, "the process mapping (0 or 1)")
    grids = lines.count(10, "grids")
    ps, qs = lines.integers(11, "P", grids, 1, MOST_RANKS), lines.integers(12, "Q", grids, 1, MOST_RANKS)
    threshold = lines.real(13, "the threshold")
    # These lines have no effect, but reading them shows up a file whose lines have slipped.
    tuning = [lines.integers(line + 1, name, lines.count(line, f"{name}s")) for line, name in _TUNING_LISTS.items()]
    tuning += [lines.integers(line, name) for line, name in _TUNING_VALUES.items()]
    variants, is_tuned = math.prod(map(len, tuning)), sum(tuning, ()) != _COMMON_LISTS + _COMMON_VALUES
    if len(ns) * len(nbs) * grids > MOST_PROBLEMS:
        raise lines.error(10, f"the file asks for more than {MOST_PROBLEMS:,} problems. Shorten its lists.")
    pairs = tuple(zip(ps, qs, strict=True))
    return Dat(ns, nbs, pairs, "column" if mapping == 1 else "row", threshold, output, variants, is_tuned)


def write(dat: Dat) -> str:
    """A file that netlib's HPL reads too, with common values on its tuning lines."""
    device = {"stdout": 6, "stderr": 7}.get(dat.output, 8)
    ps, qs = zip(*dat.grids, strict=True)
    lines: list[tuple[Sequence[object], str]] = [
        (["HPL.out" if device != 8 else dat.output], "output file name (if any)"),
        ([device], "device out (6=stdout,7=stderr,file)"),
        *(([len(dat.ns)], "# of problem sizes (N)"), (dat.ns, "Ns")),
        *(([len(dat.nbs)], "# of NBs"), (dat.nbs, "NBs")),
        ([int(dat.mapping == "column")], "PMAP process mapping (0=Row-,1=Column-major)"),
        *(([len(ps)], "# of process grids (P x Q)"), (ps, "Ps"), (qs, "Qs")),
        ([dat.threshold], "threshold"),
    ]
    for name, value in zip(_TUNING_LISTS.values(), _COMMON_LISTS, strict=True):
        lines += [([1], f"# of {name}s"), ([value], f"{name}s")]
    lines += [([value], name) for name, value in zip(_TUNING_VALUES.values(), _COMMON_VALUES, strict=True)]
    body = (f"{' '.join(map(str, values)):<12} {label}" for values, label in lines)
    return "\n".join(["HPLinpack benchmark input file", "Written by Seatrial", *body, ""])
