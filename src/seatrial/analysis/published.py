"""Reads a published version back, without pandas."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seatrial.analysis.rows import COLUMNS, Measurement
from seatrial.model.base import InputError

MANIFEST = "manifest.json"
_ADDED = {"self_checked": False}
"""Columns that earlier releases did not write, with what they would have held."""
_FORMULA = re.compile(r"'*\s*[=+\-@]")


@dataclass(frozen=True)
class Version:
    folder: Path
    manifest: dict[str, Any]
    measurements: list[Measurement]
    systems: list[dict[str, str]]

    @property
    def name(self) -> str:
        return f"{self.manifest['campaign']}/{self.folder.name}"


def guard_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def read_csv(path: Path) -> list[dict[str, str]]:
    """The rows, with their text as it was before `guard_text`."""
    csv.field_size_limit(2**30)  # a device's evidence grows with its jobs
    with path.open(encoding="utf-8", newline="") as file:
        return [
            {name: text[1:] if text[:1] == "'" and _FORMULA.match(text) else text for name, text in row.items()}
            for row in csv.DictReader(file, restval="")
        ]


def numbered(campaign: Path) -> dict[int, Path]:
    """A campaign's versions, oldest first."""
    return dict(sorted((int(each.name[1:]), each) for each in campaign.glob("v*") if each.name[1:].isdecimal()))


def latest_in(results: Path) -> list[Path]:
    return sorted(manifest.parent.resolve() for manifest in results.glob(f"*/latest/{MANIFEST}"))


def locate(path: Path) -> Path | None:
    """The version that `path` is, or the latest of the campaign that it is."""
    return next((each.resolve() for each in (path, path / "latest") if (each / MANIFEST).is_file()), None)


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, csv.Error) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        advice = "Restore it, or publish its campaign again with `seatrial report`."
        raise InputError(f"{folder} is not a whole version of this Seatrial's ({cause:.200}). {advice}") from None


def read_columns(folder: Path, columns: Sequence[str], metrics: Sequence[str] = ()) -> list[tuple[Any, ...]]:
    """Some columns of the rows of the named metrics, or else of the headlines."""
    import pyarrow.parquet

    with reading(folder), pyarrow.parquet.ParquetFile(folder / "measurements.parquet") as file:
        table = file.read(list({*columns, "headline", "metric"}))
        if metrics:
            wanted = [name is None or name in metrics for name in table["metric"].to_pylist()]
        table = table.filter(wanted if metrics else table["headline"]) if len(table) else table
        lacking = {name: [value] * len(table) for name, value in _ADDED.items() if name not in table.column_names}
        return list(
            zip(*(lacking[name] if name in lacking else table[name].to_pylist() for name in columns), strict=True)
        )


def manifest(folder: Path) -> dict[str, Any]:
    with reading(folder):
        found: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        return found | {name: str(found[name]) for name in ("campaign", "site", "published_at")}


def read(folder: Path, metrics: Sequence[str] = ()) -> Version:
    """A version with the rows of the named metrics, or else of the headlines."""
    with reading(folder):
        rows = [Measurement(*values) for values in read_columns(folder, COLUMNS, metrics)]
        return Version(folder, manifest(folder), rows, read_csv(folder / "systems.csv"))
