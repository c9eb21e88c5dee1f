"""The names, versions and files that the commands of exchange are given."""

import re
from pathlib import Path

from seatrial.analysis import published, sides
from seatrial.campaign.config import check_name
from seatrial.campaign.store import write_whole
from seatrial.model.base import InputError


def named(option: str, name: str) -> str:
    """A name from the command line, which may become a folder's."""
    try:
        return check_name(name)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def find_version(results: Path, name: str | None) -> Path:
    """With no name, the latest version of the only campaign."""
    if name is not None:
        return sides.find_version(name, results)
    if len(found := published.latest_in(results)) != 1:
        names = ", ".join(each.parent.name for each in found)
        advice = f"Name one of: {names}." if found else "Use `seatrial run`, or name their folder with --results."
        raise InputError(f"{results} holds {len(found) or 'no'} campaigns. {advice}")
    return found[0]


def check_output(path: Path) -> None:
    for folder in path.resolve().parents[:2]:
        is_version = re.fullmatch(r"v\d{4,}", folder.name) and published.locate(folder)
        is_store = folder.name == "store" and any(folder.glob("*/0001.json"))
        if is_version or is_store or (folder / "latest" / "snapshot.json").exists():
            raise InputError(f"{path} is among the published versions and records, which never change. Name another.")


def write_output(path: Path, content: bytes) -> None:
    check_output(path)
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(content)
    else:
        write_whole(path.resolve(), content)
