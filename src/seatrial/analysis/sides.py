"""Finds the results that a side of `seatrial compare` names, in published versions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from seatrial.analysis import published
from seatrial.analysis.compare import Omission, Side, is_usable, places
from seatrial.analysis.published import Version
from seatrial.analysis.rows import Measurement, grouped, option_words
from seatrial.model.base import InputError, suggest

_EARLIER = "To look in an earlier version, name it first, as in CAMPAIGN/v0001,NAME=VALUE."
_OWN_FIELDS = ("site", "node", "device", "workload")


def find_version(name: str, results: Path) -> Path:
    """A folder, `campaign`, `campaign/v0002`, or `v0002` where only one campaign has it."""
    if name and (folder := published.locate(results / name) or published.locate(Path(name).expanduser())):
        return folder
    campaigns = [each.parent for each in published.latest_in(results)]
    found = [folder for each in campaigns if name and (folder := published.locate(each / name))]
    if len(found) == 1:
        return found[0]
    if not campaigns:
        raise InputError(f"There is no version '{name}', and {results} holds none. Name their folder with --results.")
    known = [f"{each.name}/{version.name}" for each in campaigns for version in published.numbered(each).values()]
    if found:
        known = [f"{each.parent.name}/{each.name}" for each in found]
        raise InputError(f"Several campaigns have a '{name}'. Choose from: {', '.join(known)}.")
    raise InputError(
        f"There is no version '{name}'. {suggest(name, [*(each.name for each in campaigns), *known[-20:]])}"
    )


def _condition(manifest: Mapping[str, Any]) -> str | None:
    condition: str | None = manifest.get("config", {}).get("condition")
    return condition


def _result(row: Measurement) -> tuple[object, ...]:
    return row.site, row.node, row.device, row.problem, row.metric


def _searched(results: Path, terms: Mapping[str, str]) -> Iterator[list[Path]]:
    """Where to look when no version is named: the first of these that has a match is taken, so sites never mix."""
    sites = sorted((results / "sites").glob("*/"))
    yield from (published.latest_in(each) for each in sites if each.name == terms.get("site"))
    if "condition" in terms:  # each has versions of its own
        histories = (published.numbered(latest.parent).values() for latest in published.latest_in(results))
        under = ([v for v in each if _condition(published.manifest(v)) == terms["condition"]] for each in histories)
        yield [each[-1] for each in under if each]
    yield from map(published.latest_in, (results, results / "imports", *sites))


def _traits(row: Measurement, systems: Mapping[tuple[str, str], Mapping[str, str]]) -> list[dict[str, str]]:
    """What a result can be chosen by, for each node that it ran on. A label outranks a column of the same name."""
    found = []
    for node in row.node.split("+"):
        system = systems.get((node, row.device.partition("+")[0]), {})
        labels = {name.removeprefix("label_"): text for name, text in system.items() if name.startswith("label_")}
        options = dict(word.partition("=")[::2] for word in option_words(row.options))
        own = {name: getattr(row, name) for name in _OWN_FIELDS} | {"node": node}
        found.append(options | dict(system) | {name: text for name, text in labels.items() if text} | own)
    return found


def _chosen(version: Version, terms: Mapping[str, str], seen: dict[str, set[str]]) -> Iterator[Measurement]:
    condition = {"condition": _condition(version.manifest) or ""}
    systems = {(each["node"], each.get("device", "")): each | condition for each in version.systems}
    for row in version.measurements:
        traits = _traits(row, systems) if terms else []
        for name, text in (pair for each in traits for pair in each.items() if pair[1]):
            seen.setdefault(name, set()).add(text)
        if all(each.get(name) == text for each in traits for name, text in terms.items()):
            yield row


def _no_match(text: str, terms: Mapping[str, str], seen: Mapping[str, set[str]], results: Path) -> InputError:
    if not seen:
        return InputError(f"'{text}' has no results in {results}. Run a campaign, or name their folder with --results.")
    for name, value in terms.items():
        if name not in seen:
            return InputError(f"'{text}': no result has a label, option or property '{name}'. {suggest(name, seen)}")
        if value not in seen[name]:
            return InputError(
                f"'{text}': no result has {name}={value}. {suggest(value, sorted(seen[name])[:200])} {_EARLIER}"
            )
    return InputError(f"'{text}': no result meets all of these at once. Leave one out.")


def _side(name: str, found: Sequence[tuple[Version, list[Measurement]]]) -> Side:
    """Campaigns may hold one result twice, or the same job under two conditions. The newest stands."""
    rows, omitted = [], []
    for same in grouped((row for _, own in found for row in own), _result).values():
        newest = max(same, key=lambda row: (row.measured_at.timestamp() if row.measured_at else 0, row.repeats or 0))
        rows.append(newest)
        others = {row.key: row for row in same if row.key != newest.key}.values()
        omitted += [Omission(name, row, "this side has a newer result of it on this device") for row in others]
    systems = []
    for version, own in found:
        used = {(node, device) for row in own for node in row.node.split("+") for device in row.device.split("+")}
        condition = {"condition": _condition(version.manifest)}
        systems += [each | condition for each in version.systems if (each["node"], each.get("device")) in used]
    sources = [f"{each.name} of the site {each.manifest['site']}" for each, _ in found]
    unasked = places(row for version, _ in found for row in version.measurements) - places(rows)
    return Side(
        name, rows, systems, sources, omitted, unasked, all(v.manifest.get("verdict") == "pass" for v, _ in found)
    )


def _without(row: Measurement, ignored: Sequence[str]) -> Measurement:
    options = " ".join(word for word in option_words(row.options) if word.partition("=")[0] not in ignored)
    return replace(row, options=options, workload_version=0 if "workload_version" in ignored else row.workload_version)


def loosened(side: Side, other: Side, ignored: Sequence[str]) -> Side:
    """Without the `ignored` options, where `other` has no exact match. Of results that then look alike, the best."""
    exact, rows, omitted = {row.problem for row in other.rows}, [], list(side.omitted)
    blurred = {row: row if row.problem in exact else _without(row, ignored) for row in side.rows}
    for same in grouped(side.rows, lambda row: _result(blurred[row])).values():
        usable = sorted(filter(is_usable, same), key=lambda row: row.speed(1))
        omitted += [Omission(side.name, row, "a better result differs only in what is ignored") for row in usable[:-1]]
        rows += [blurred[row] for row in same if row not in usable[:-1]]
    return replace(side, rows=rows, omitted=omitted)


def check_ignored(ignored: Sequence[str], sides: Sequence[Side]) -> None:
    options = {row.options for side in sides for row in side.rows}
    known = {"workload_version", *(word.partition("=")[0] for each in options for word in option_words(each))}
    for name in (name for name in ignored if name not in known):
        raise InputError(f"--ignore: no result has an option '{name}'. {suggest(name, sorted(known))}")


def find_side(text: str, results: Path, metrics: Sequence[str] = ()) -> Side:
    """`text` is a version, or NAME=VALUE, or a version and several of those with commas between."""
    parts = [text] if published.locate(Path(text)) else [part.strip() for part in text.split(",")]
    named = [part for part in parts if "=" not in part or published.locate(Path(part))]
    terms = dict(part.partition("=")[::2] for part in parts if part not in named)
    if len(terms) + len(named) < len(parts):
        raise InputError(f"'{text}' gives one name two values. A result must meet every term, so give each name once.")
    searched = [[find_version(name, results) for name in named]] if named else _searched(results, terms)
    seen: dict[str, set[str]] = {}
    for folders in searched:
        versions = (published.read(folder, metrics) for folder in folders)
        chosen = [(each, list(_chosen(each, terms, seen))) for each in versions]
        # A version in which nothing could be measured is a side like any other.
        if found := [(each, rows) for each, rows in chosen if rows or not (terms or metrics)]:
            return _side(text, found)
    if metrics and not seen:
        raise InputError(f"'{text}' has no metric {' or '.join(metrics)}. Its measurements.csv names those it has.")
    raise _no_match(text, terms, seen, results)
