"""Options and endings that the commands share."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, NoReturn

import typer

RESULTS = Path("results")


def _folder(typed: str | Path) -> Path:
    if not typed:  # an unset shell variable, which Path would take for the current folder
        raise typer.BadParameter("the folder's name is empty")
    return Path(typed)


Json = Annotated[bool, typer.Option("--json", help="Write one JSON document to standard output.")]
Results = Annotated[
    Path, typer.Option(metavar="DIR", parser=_folder, help="The folder that holds records, tables and reports.")
]
ConfigFile = Annotated[
    Path | None,
    typer.Argument(help="A config file or a preset. By default config.yaml or config/config.yaml, if there is one."),
]
Condition = Annotated[str | None, typer.Option(help="Names what no probe sees. A new name measures afresh.")]


def print_json(document: object) -> None:
    print(json.dumps(document, indent=1, default=str))


def say(lines: Iterable[object], stderr: bool = False) -> None:
    """What a file from elsewhere says must not be able to steer the terminal."""
    for line in lines:
        print("".join(c if c.isprintable() else " " for c in str(line)), file=sys.stderr if stderr else sys.stdout)


def leave(code: int) -> NoReturn:
    raise typer.Exit(code)


def worst(codes: Iterable[int]) -> int:
    """Fail outranks incomplete, which outranks pass."""
    return max(codes, key=(0, 3, 1).index)


def given(**settings: object) -> dict[str, object]:
    """The settings that the user gave."""
    return {name: value for name, value in settings.items() if value is not None}
