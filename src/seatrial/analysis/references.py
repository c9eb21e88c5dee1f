"""References: what sound devices reached, as a shipped file, a site's own file, or one of its earlier versions."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

from pydantic import ConfigDict, Field, ValidationError

from seatrial.analysis import published
from seatrial.analysis.rows import Measurement, Problem, grouped
from seatrial.campaign.judging import Share
from seatrial.campaign.load import Campaign
from seatrial.campaign.source import Place
from seatrial.model.base import Frozen, InputError

SHIPPED = Path(__file__).with_name("shipped")
TOLERANCE = 0.1
_LARGEST_FILE = 2**26


class Likeness(NamedTuple):
    """Results that share this should be equal but for noise and the spread of manufacture."""

    problem: Problem
    unit: str | None
    model: str
    configuration: str


class Figure(Frozen):
    workload: str
    workload_version: int
    options: str
    kind: str
    unit: str
    model: str
    configuration: str
    value: float = Field(gt=0)
    devices: int
    """How many results it is the median of."""

    @property
    def problem(self) -> Problem:
        return Problem(self.workload, self.workload_version, self.options, self.kind)


class Reference(Frozen):
    model_config = ConfigDict(serialize_by_alias=True)

    format: Literal[1] = Field(1, alias="schema")
    name: str
    origin: str
    tolerance: Share
    figures: tuple[Figure, ...] = Field(min_length=1)


def likeness(result: Measurement | Figure) -> Likeness:
    return Likeness(result.problem, result.unit, result.model, result.configuration)


def alike(rows: Iterable[Measurement]) -> dict[Likeness, list[Measurement]]:
    """Passed headline results, by likeness. A sum would only repeat its parts."""
    return grouped((row for row in rows if row.headline and row.value and row.scope != "sum"), likeness)


def from_version(version: published.Version, tolerance: float = TOLERANCE, gpus_only: bool = False) -> Reference:
    figures = [
        Figure(
            **like.problem._asdict(),
            unit=str(like.unit),
            model=like.model,
            configuration=like.configuration,
            value=float(f"{median(row.value for row in rows if row.value):.6g}"),
            devices=len(rows),
        )
        for like, rows in alike(version.measurements).items()
        if not (gpus_only and "cpu" in like.problem.kind)
    ]
    if not figures:
        raise InputError(f"{version.folder} has no passed result to make a reference of. Choose another version.")
    drivers = sorted({driver for each in version.systems if (driver := each.get("driver"))})
    origin = f"{version.name}, published on {version.manifest['published_at'][:10]}"
    origin += f", with driver {' and '.join(drivers)}" * bool(drivers)
    return Reference(name=version.name, origin=origin, tolerance=tolerance, figures=tuple(figures))


def from_file(path: Path) -> Reference:
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path} is too large for a reference. The limit is {_LARGEST_FILE >> 20} MiB.")
    try:
        return Reference.model_validate_json(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
        raise InputError(f"{path} is not a reference ({cause}). `seatrial reference` makes one.") from None


@cache
def shipped() -> dict[str, Reference]:
    return {path.stem: from_file(path) for path in sorted(SHIPPED.glob("*.json"))}


def _find(name: str, campaign: Campaign, results: Path) -> Reference:
    if name in shipped():
        return shipped()[name]
    given = Path(name).expanduser()
    for path in (results / campaign.config.campaign / given, results / given, campaign.source.folder / given):
        if path.is_file():
            return from_file(path)
        if folder := published.locate(path):
            if not re.fullmatch(r"v\d+", path.name):
                pinned = f"{folder.parent.name}/{folder.name}"
                raise InputError(f"'{name}' moves with each run, and would let a slow drift pass. Name {pinned}.")
            version = published.read(folder)
            is_foreign = any(folder.is_relative_to(results.resolve() / each) for each in ("sites", "imports"))
            if is_foreign or version.manifest["site"] != campaign.config.site:
                raise InputError(
                    f"'{name}' was not measured by this site, so it cannot judge it. Use `seatrial compare`."
                )
            return from_version(version)
    choices = ", ".join([*shipped(), "none"])
    raise InputError(f"there is no '{name}'. Give a version such as delivery/v0003, a file, or one of: {choices}.")


def find(name: str, campaign: Campaign, results: Path, place: Place) -> Reference:
    """The reference that the config names at `place`."""
    try:
        return _find(name, campaign, results)
    except InputError as error:
        raise campaign.source.error(place, str(error)) from None


def chosen(campaign: Campaign, results: Path) -> list[Reference]:
    """Those that judge the campaign. For each result the first that has a like figure counts."""
    choice = campaign.config.reference
    if choice.use == "none":
        return []
    named = [find(choice.use, campaign, results, ("reference",))] if choice.use else []
    every = [*named, *(each for each in shipped().values() if each not in named)]
    return [each.model_copy(update={"tolerance": choice.tolerance or each.tolerance}) for each in every]
