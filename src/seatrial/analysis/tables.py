"""Writes a judgement's tables, and reads them back as pandas frames."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from seatrial.analysis import published
from seatrial.analysis.judge import Judgement
from seatrial.analysis.rows import COLUMNS, Measurement
from seatrial.model.base import InputError

_MEASUREMENT_TYPES = {
    **dict.fromkeys(("value", "ci_low", "ci_high"), "float64"),
    **dict.fromkeys(("workload_version", "participants", "samples", "attempt", "devices", "repeats"), "Int64"),
    **dict.fromkeys(("higher_is_better", "unsteady", "reused", "headline", "checked", "self_checked"), "boolean"),
    "measured_at": "datetime64[us, UTC]",
}
_LISTS = {"repeat_values": pa.list_(pa.float64()), "sample_values": pa.list_(pa.list_(pa.float64()))}
"""Columns that only the Parquet file has."""
_FLAT = [name for name in COLUMNS if name not in _LISTS]
_ROW_GROUP = 10_000
_SYSTEM_NUMBERS = (
    *(
        "memory",
        "usable_memory",
        "card_memory",
        "host_memory",
        "cpu_quota",
        "sockets",
        "host_max_clock_mhz",
        "price",
        "pcie_generation",
        "pcie_width",
    ),
    *("nvlinks", "cuda_cores", "power_limit_w", "max_clock_mhz", "clock_setting_mhz", "memory_clock_setting_mhz"),
)
_VERDICT_COLUMNS = ["scope", "node", "device", "verdict", "model", "uuid", "serial", "pci", "evidence", "score"]


class Tables(NamedTuple):
    measurements: pd.DataFrame
    systems: pd.DataFrame
    verdicts: pd.DataFrame


def write_csv(table: Iterable[Mapping[str, object]], path: Path, columns: Sequence[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(map(published.guard_text, map(row.get, columns)) for row in table)


def _arrow(rows: Sequence[Measurement]) -> Any:
    """By way of pandas, whose types then come back when the file is read."""
    types = {name: _MEASUREMENT_TYPES.get(name, "string") for name in _FLAT}
    frame = pd.DataFrame({name: pd.Series([getattr(row, name) for row in rows], dtype=types[name]) for name in _FLAT})
    table = pa.Table.from_pandas(frame, preserve_index=False)
    for name, kind in _LISTS.items():
        table = table.append_column(name, pa.array([getattr(row, name) for row in rows], kind))
    return table


def write_tables(judgement: Judgement, folder: Path) -> None:
    measurements = judgement.measurements
    write_csv(map(Measurement.columns, measurements), folder / "measurements.csv", _FLAT)
    with pq.ParquetWriter(folder / "measurements.parquet", _arrow(()).schema) as writer:
        for start in range(0, len(measurements), _ROW_GROUP):
            writer.write_table(_arrow(measurements[start : start + _ROW_GROUP]))

    systems = judgement.systems
    write_csv(systems, folder / "systems.csv", list(dict.fromkeys(name for each in systems for name in each)))

    scores = {(each.node, each.device): each.value for each in judgement.scoring.scores} if judgement.scoring else {}
    verdicts = (
        vars(each) | {"evidence": each.evidence, "score": scores.get((each.node, each.device))}
        for each in judgement.rulings
    )
    write_csv(verdicts, folder / "verdicts.csv", _VERDICT_COLUMNS)


def _frame(path: Path, numbers: Sequence[str], truths: Sequence[str] = ()) -> pd.DataFrame:
    """Types are given, not guessed: the driver 580.10 and the rack 007 are text."""
    frame = pd.DataFrame(published.read_csv(path), dtype="string").replace("", pd.NA)
    for name in frame.columns.intersection(list(numbers)):
        frame[name] = pd.to_numeric(frame[name])
    for name in frame.columns.intersection(list(truths)):
        frame[name] = frame[name] == "True"
    return frame


def read_tables(path: str | PathLike[str]) -> Tables:
    given = Path(path).expanduser()
    found = [folder] if (folder := published.locate(given)) else published.latest_in(given)
    if len(found) != 1:
        choices = ", ".join(str(given / each.parent.name) for each in found)
        advice = f"Choose from: {choices}." if found else "Give a folder such as results/default/v0001."
        raise InputError(f"{given} holds {'several campaigns' if found else 'no published version'}. {advice}")
    with published.reading(found[0]):
        return Tables(
            pd.read_parquet(found[0] / "measurements.parquet"),
            _frame(found[0] / "systems.csv", _SYSTEM_NUMBERS, ("ecc", "mig", "licensed")),
            _frame(found[0] / "verdicts.csv", ["score"]),
        )
