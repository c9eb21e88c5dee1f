"""Suites: names that stand for several workloads. Each workload says which it belongs to."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any

from seatrial import workloads
from seatrial.model.base import suggest

Settings = Mapping[str, object]


@cache
def suites() -> dict[str, dict[str, Settings]]:
    """Each suite's workloads with their options. Those that measure the roofline's roofs come first."""
    every = [workloads.load(name) for name in workloads.names()]
    roofs: dict[str, Settings] = {each.name: {} for each in every if each.roof}
    found = {}
    for suite in sorted({suite for each in every for suite in each.suites}):
        members = [each for each in every if suite in each.suites]
        needed = roofs if any(each.demand for each in members) else {}
        found[suite] = needed | {each.name: each.sweep for each in members}
    return found


def members(name: str) -> dict[str, Settings]:
    """Empty unless `name` is a suite's."""
    return {} if name in workloads.names() else suites().get(name, {})


def spell_out(entries: Mapping[str, Any], handling: Collection[str]) -> dict[str, Any]:
    """A config's `workloads` with each suite replaced by its members. One that is also named keeps its own entry."""
    found: dict[str, Any] = {}
    for name, entry in entries.items():
        if not members(name):
            found[name] = entry
            continue
        if not isinstance(entry or {}, dict):
            raise ValueError(f"the suite '{name}' takes settings of the form 'key: value'.")
        for key in set(entry or ()).difference(handling):
            advice = f"{suggest(key, handling)} For an option, also name the workload that has it."
            raise ValueError(f"the suite '{name}' has no setting '{key}'. {advice}")
        for member, options in members(name).items():
            if member not in entries:
                found.setdefault(member, []).append({"optional": True, **options, **(entry or {})})
    return found


def is_among(name: str, known: Collection[str]) -> bool:
    """Whether `known` has this workload, or some of this suite. The roofs, which every suite has, do not count."""
    return name in known or any(each in known and not workloads.load(each).roof for each in members(name))


def among(names: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """`names`, with each suite that is among `known` replaced by its members there."""
    chosen = (
        [each for each in members(name) if each in known] if name not in known and is_among(name, known) else [name]
        for name in names
    )
    return tuple(dict.fromkeys(name for group in chosen for name in group))
