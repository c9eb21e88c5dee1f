"""Checked, reproducible benchmarks and burn-in for GPU and CPU machines."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from seatrial.analysis.tables import Tables

SNAKEFILE = str((Path(__file__).parent / "workflow" / "Snakefile").resolve())
"""For `snakefile:` in another workflow's `module`."""


def load(path: str | PathLike[str] = "results") -> "Tables":
    """The tables of a version as pandas frames. A campaign's folder, or results with one campaign, give the latest."""
    from seatrial.analysis.tables import read_tables  # nodes import this package, and have no pandas

    return read_tables(path)
