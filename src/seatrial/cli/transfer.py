"""`seatrial import` and `seatrial export`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seatrial.cli.bundle import Version
from seatrial.cli.common import RESULTS, Json, Results, leave, print_json, say, worst

if TYPE_CHECKING:
    from seatrial.model.record import Record

_MOST_ROWS = 200


class Format(StrEnum):
    PHORONIX = "phoronix"
    CSV = "csv"
    PARQUET = "parquet"
    JSON = "json"
    JUNIT = "junit"


_ENDINGS = {"junit": ".junit.xml", "phoronix": ".xml", "csv": ".csv", "parquet": ".parquet", "json": ".json"}


def _show(records: "list[Record]") -> None:
    from seatrial.analysis.evidence import subject_of
    from seatrial.model.units import show_number
    from seatrial.report.terminal import console, table

    body = []
    for record in sorted(records, key=lambda record: record.status == "passed")[:_MOST_ROWS]:
        assert record.source
        rate = record.metrics[0] if record.status == "passed" else None
        remark = record.reason or ("" if record.source.checked else "its tool checks nothing")
        result = (show_number(rate.value), rate.unit) if rate else ("", "")
        body.append((record.source.file, subject_of(record), *result, record.status, remark))
    console().print(table(("file", "job", "result", "unit", "status", "remark"), body, numbers=["result"]))


def import_files(
    files: Annotated[list[Path], typer.Argument(help="HPL's output, gpu-burn logs or Phoronix's composite.xml.")],
    campaign: Annotated[str, typer.Option(help="They are kept as imports/CAMPAIGN.")] = "imported",
    node: Annotated[str | None, typer.Option(help="The machine that they are from. By default as a file says.")] = None,
    results: Results = RESULTS,
    as_json: Json = False,
) -> None:
    """Keep other tools' results beside this site's, to compare with."""
    from seatrial.campaign.config import Config
    from seatrial.campaign.source import Source
    from seatrial.exchange import importing, places
    from seatrial.pipeline.single import exit_code

    Source("--campaign").validate(Config, {"campaign": campaign, "workloads": ["any"]})
    node = node and places.named("--node", node)
    found = [importing.read_file(path, lambda note: say([note], stderr=True)) for path in files]
    records, added, version = importing.add(found, results, campaign, node)
    if as_json:
        print_json([record.model_dump(mode="json") for record in records])
    else:
        _show(records)
        print(f"\n{added} of {len(records)} results are new. Tables and report: {version / 'report.html'}")
    leave(worst(map(exit_code, records)))


def export(
    version: Version = None,
    kind: Annotated[Format | None, typer.Option("--format", "-f", help="By default as --output ends.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="By default CAMPAIGN-v0001.*")] = None,
    results: Results = RESULTS,
    as_json: Json = False,
) -> None:
    """Write a version for other tools. Unlike a bundle, it keeps host names and all else."""
    from seatrial.exchange import exporting, places
    from seatrial.model.base import InputError

    name = output.name.lower() if output else ""
    implied = (each for each, ending in _ENDINGS.items() if f".{name}".endswith(ending))
    if not (chosen := kind.value if kind else next(implied, None)):
        raise InputError(f"Say what to write with --format: {', '.join(Format)}.")
    folder = places.find_version(results, version)
    output = output or Path(f"{folder.parent.name}-{folder.name}{_ENDINGS[chosen]}")
    places.write_output(output, exporting.export(folder, chosen))
    if as_json:
        print_json({"file": output, "format": chosen, "version": folder})
    else:
        say([f"Wrote {output} ({chosen})."], stderr=True)
