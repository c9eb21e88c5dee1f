"""`seatrial compare` and `seatrial reference`."""

from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.common import RESULTS, Json, Results, leave, print_json

_SIDE = "A version (a folder, CAMPAIGN or CAMPAIGN/v0002), site=NAME, node=NAME or LABEL=VALUE. Commas combine them."


def _share(option: str, text: str) -> float:
    from seatrial.campaign.judging import parse_share
    from seatrial.model.base import InputError

    try:
        return parse_share(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help=f"The baseline. {_SIDE}")],
    b: Annotated[str, typer.Argument(metavar="B", help="What is set against it.")],
    margin: Annotated[str, typer.Option(metavar="SHARE", help="The difference that counts as none.")] = "2%",
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Compare this metric, in place of each headline.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Match although this option, or workload_version, differs.")
    ] = None,
    overhead: Annotated[
        bool, typer.Option("--overhead", help="Give B's cost on the same model, without unlicensed or collapsed runs.")
    ] = False,
    page: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the comparison as an HTML page.")
    ] = None,
    results: Results = RESULTS,
    as_json: Json = False,
) -> None:
    """Compare two versions, nodes, labels or sites. Exits with 1 if B is slower than A."""
    from seatrial.analysis import compare as comparing
    from seatrial.analysis import overhead as overheads
    from seatrial.analysis.findings import EXIT_CODES
    from seatrial.analysis.sides import check_ignored, find_side, loosened
    from seatrial.report import comparison as showing

    allowed = _share("--margin", margin)
    before, after = (find_side(text, results, metric or ()) for text in (a, b))
    if ignore:
        check_ignored(ignore, (before, after))
        before, after = loosened(before, after, ignore), loosened(after, before, ignore)
    comparison = (overheads.overhead if overhead else comparing.compare)(before, after, allowed)
    view = showing.View(comparison, overhead, tuple(ignore or ()))
    if page:
        from seatrial.exchange.places import check_output
        from seatrial.report.page import write_comparison

        check_output(page)
        write_comparison(view, page)
    if as_json:
        print_json(view.document())
    else:
        view.show()
    leave(EXIT_CODES[comparison.verdict])


def reference(
    version: Annotated[str, typer.Argument(help="A version: a folder, CAMPAIGN or CAMPAIGN/v0002.")],
    file: Annotated[Path, typer.Argument(help="The JSON file to write. Its name names the reference.")],
    tolerance: Annotated[str, typer.Option(metavar="SHARE", help="How much slower a like device may be.")] = "10%",
    gpus_only: Annotated[bool, typer.Option("--gpus-only", help="Leave the CPUs' figures out.")] = False,
    results: Results = RESULTS,
    as_json: Json = False,
) -> None:
    """Keep a version's figures as a file that other campaigns can be held to."""
    from seatrial.analysis import published, references
    from seatrial.analysis.sides import find_version
    from seatrial.exchange.places import write_output
    from seatrial.model.base import InputError

    if file.is_file():
        try:
            references.from_file(file)
        except InputError:
            raise InputError(f"{file} is not a reference, and was left alone. Name another file.") from None
    source = published.read(find_version(version, results))
    made = references.from_version(source, _share("--tolerance", tolerance), gpus_only)
    document = made.model_copy(update={"name": file.stem}).model_dump_json(indent=1)
    write_output(file, f"{document}\n".encode())
    print(document if as_json else f"Wrote {len(made.figures)} figures to {file}. Use it with `reference: {file}`.")
