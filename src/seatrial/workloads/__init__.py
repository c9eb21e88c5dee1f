"""Finds workloads: a folder here for each of ours, and the entry points of installed packages."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from seatrial.model.base import InputError, suggest
from seatrial.model.job import Job
from seatrial.workloads import _command
from seatrial.workloads.contract import Workload

ENTRY_POINTS = "seatrial.workloads"


@cache
def _built_in() -> dict[str, str]:
    """A folder whose name starts with an underscore holds what several workloads share."""
    folders = (init.parent.name for init in Path(__file__).parent.glob("[!_]*/__init__.py"))
    return {folder.replace("_", "-"): f"{__name__}.{folder}" for folder in folders}


@cache
def _installed() -> dict[str, str]:
    from importlib.metadata import entry_points  # slow, and seldom needed

    return {entry.name: entry.module for entry in entry_points(group=ENTRY_POINTS)}


def names() -> list[str]:
    return sorted(_built_in() | _installed())


def is_ours(name: str) -> bool:
    return name in _built_in()


def package(name: str) -> str:
    """The importable name of the package that holds a workload."""
    found = _built_in().get(name) or _installed().get(name)
    if not found:
        raise InputError(f"There is no workload '{name}'. {suggest(name, names())}")
    return found


@cache
def load(name: str) -> Workload[Any]:
    module = package(name)
    try:
        workload: Workload[Any] = import_module(module).WORKLOAD
    except Exception as error:
        raise InputError(
            f"The workload '{name}' cannot be loaded from {module}: {error!r}. Mend or uninstall it."
        ) from None
    return workload


def of(job: Job) -> Workload[Any]:
    return _command.workload(job.workload, job.command) if job.command else load(job.workload)
