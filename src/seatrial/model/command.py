"""A user's own benchmark: a shell command, and how to read its output."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from seatrial.model.base import Frozen
from seatrial.model.system import System

RUNNER, PROGRAM, IMAGE = "code/command", "program/", "image/"
"""What a probe is asked for beside workloads: the code that runs commands, and a program or image of that name."""
_TIME = re.compile(r"(?i)([mµun]|milli|micro|nano)?s(ec(ond)?s?)?|min(ute)?s?|h(ours?)?")
COLOURS = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]|\x1b\(B")
"""What a program prints to steer a terminal."""


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(f"this is not a regular expression: {error}. Put a \\ before a plain ( [ * + or ?.") from None


def _says_something(pattern: str) -> str:
    if "\n" in (pattern := pattern.strip("\n")):
        raise ValueError("a pattern is matched against one line at a time, so it cannot have several.")
    if _compiled(pattern).search(""):
        raise ValueError("this matches even an empty line, so it would prove nothing.")
    return pattern


def _has_one_group(pattern: str) -> str:
    if _compiled(pattern).groups != 1:
        raise ValueError(r"put one pair of brackets around the number, as in 'Triad:\s+(\S+)', and (?:...) elsewhere.")
    return pattern


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _choice(value: object) -> object:
    return "_".join(re.split(r"[\s_-]+", value.strip().lower())) if isinstance(value, str) else value


Pattern = Annotated[str, AfterValidator(_says_something)]
Patterns = Annotated[list[Pattern], BeforeValidator(_listed)]


class Gauge(Frozen):
    """How to find one metric in a command's output."""

    pattern: Annotated[Pattern, AfterValidator(_has_one_group)] = Field(description="Its group holds the number.")
    unit: str = Field(min_length=1, max_length=40)
    better: Annotated[Literal["higher", "lower"] | None, BeforeValidator(_choice)] = Field(
        None, description="By default lower for a unit of time, and otherwise higher."
    )
    line: Annotated[Literal["first", "last"] | None, BeforeValidator(_choice)] = Field(
        None, description="Use only this one of the lines that match."
    )
    take: Annotated[Literal["min", "max", "mean", "sum"] | None, BeforeValidator(_choice)] = Field(
        None, description="How to make one number of several."
    )

    @property
    def higher_is_better(self) -> bool:
        return self.better == "higher" if self.better else not _TIME.fullmatch(self.unit)


class Definition(Frozen):
    command: str = Field(min_length=1, max_length=10_000, description="For bash. {name} stands for that option.")
    success: Patterns = Field(min_length=1, description="Each must match a line of a right run's output.")
    failure: Patterns = Field([], description="A line that matches one shows a wrong result, which is a fault.")
    metrics: dict[str, Gauge] = Field(min_length=1, description="The first is the headline.")
    runs_on: Annotated[Literal["cpu", "each_gpu", "all_gpus", "each_device"], BeforeValidator(_choice)] = "cpu"
    image: str | None = Field(None, min_length=1, description="A .sif file or a Docker image that each node has.")
    programs: Annotated[list[str], BeforeValidator(_listed)] = Field(
        [], description="Files on the node that it uses without naming them. Their content is part of the key."
    )
    health: bool = Field(False, description="It is a burn-in: the cards' counters are judged, and a pass expires.")


class Command(Definition):
    """As a node gets it."""

    files: dict[str, str] = {}
    """The content, in Base64, of each file that it finds in its folder."""
    subjects: tuple[str, ...] = ()
    """What a probe must look for."""
    variables: tuple[str, ...] = ()
    """The config's, which an image is to see."""

    def fingerprint(self, node: str, system: System) -> dict[str, str]:
        """A node's share of the command's conditions. An image counts by its content, wherever it lies."""
        found = (each for each in self.subjects if each in system.code)
        return {f"{node}/{IMAGE + 'command' if each.startswith(IMAGE) else each}": system.code[each] for each in found}
