"""Writes the report, or a comparison, as one HTML file that needs no network."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median
from urllib.parse import quote

import jinja2
import yaml

from seatrial.analysis import overhead, rows
from seatrial.analysis.findings import show_date
from seatrial.analysis.judge import Judgement
from seatrial.analysis.systems import Description
from seatrial.analysis.versions import shown_config
from seatrial.model.units import show_number
from seatrial.report import courses, fleet, results, summary, trends, wording
from seatrial.report.assets import assets
from seatrial.report.blocks import Cell, Group, Line, Table, table
from seatrial.report.comparison import View
from seatrial.report.roofline import roofline

_MOST_SENTENCES = 500


def _as_markdown(text: object) -> str:
    """Text that stays text, also in a table."""
    return re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", " ".join(str(text).split()))


def _render(template: str, **content: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"kind": lambda block: type(block).__name__, "markdown": _as_markdown}
    return environment.get_template(template).render(content)


def _write(
    path: Path, sections: Sequence[Group], described: Sequence[Description], workloads: Sequence[str], **opening: object
) -> None:
    """`opening` is what the page and its Markdown summary share."""
    traits: dict[str, set[str]] = {}
    for each in described:
        labels = (
            f"{name.removeprefix('label_')}={text}" for name, text in each.items() if name.startswith("label_") and text
        )
        traits.setdefault(str(each["node"]), set()).update(labels)
    terms = [f"workload={name}" for name in workloads] + sorted(set().union(*traits.values()))
    page = _render(
        "report.html",
        sections=list(filter(None, sections)),
        terms=terms + [f"node={name}" for name in traits],
        labels={node: sorted(own) for node, own in traits.items()},
        markdown=quote(_render("summary.md", **opening)),
        assets=assets(),
        **opening,
    )
    path.write_text(page, encoding="utf-8")


def _overheads(judgement: Judgement, headlines: Sequence[rows.Measurement]) -> Group:
    found = list(overhead.within(headlines, judgement.systems, judgement.campaign.config.overhead))
    views = [(by, View(comparison, as_overhead=True)) for by, comparison in found]
    groups = [
        Group(
            f"{by.capitalize()}: {view.title}",
            (view.figure, view.ratios, view.omitted),
            " ".join(view.sentences),
        )
        for by, view in views
    ]
    return Group("Overhead", groups, views[0][1].method if views else "")


def _key_figures(judgement: Judgement) -> Table:
    lines = (
        Line(
            (
                wording.show_problem(each.rows[0], str(each.like.problem)),
                each.like.model,
                f"{len(each.rows):,}",
                f"{show_number(each.median)} {each.like.unit}",
                wording.show_interval(each.rows[0]) if len(each.rows) == 1 else "",
                wording.show_change(each.expected and each.rows[0].speed(each.expected, each.median) - 1),
            )
        )
        for each in judgement.cohorts
    )
    numbers = ("Results", "Median", "95%", "Against reference")
    return table(("Problem", "Model", *numbers), lines, numbers, most=100)


def _facts(judgement: Judgement) -> Iterator[tuple[str, str]]:
    """The few numbers at the top of the page."""
    devices = [each for each in judgement.rulings if each.scope == "device"]
    headlines = rows.headlines(judgement.measurements)
    if len(judgement.plans) > 1:
        nodes = [each for each in judgement.rulings if each.scope == "node"]
        yield f"{sum(each.verdict == 'pass' for each in nodes):,} of {len(nodes):,}", "nodes passed"
    if devices:
        yield f"{sum(each.verdict == 'pass' for each in devices):,} of {len(devices):,}", "devices passed"
    if headlines := [row for row in headlines if row.scope != "sum"]:
        own = sum(row.value is not None and row.self_checked for row in headlines)
        yield (
            f"{sum(row.value is not None and row.checked for row in headlines):,} of {len(headlines):,}",
            "results checked" + f", {own:,} by {'itself' if own == 1 else 'themselves'}" * bool(own),
        )
    scored = [each for each in judgement.scoring.scores if each.value] if judgement.scoring else []
    if scored := [each for each in scored if each.device != "cpu"] or scored:
        yield show_number(median(each.value or 0 for each in scored)), "median score" if len(scored) > 1 else "score"


def _provenance(judgement: Judgement) -> Group:
    config = judgement.campaign.config
    records = [record for each in judgement.standings for record in each.counted]
    times = sorted(record.finished_at for record in records)
    used = {each.reference.name: each.reference for each in judgement.cohorts if each.reference}
    is_ours = all(record.origin != "import" for record in records)
    command = "seatrial run config.yaml" + f" --condition {shlex.quote(config.condition or '')}" * bool(
        config.condition
    )
    facts: Mapping[str, str | Cell] = {
        "Site": config.site,
        "Condition": config.condition or "",
        "Measured": " to ".join(dict.fromkeys(map(show_date, (*times[:1], *times[-1:])))),
        "Records": f"{len(records):,}, each named in manifest.json" if records else "",
        "Measured by": wording.some(each.source.tool for each in records if each.source),
        "Imported from": wording.some((each.source.file for each in records if each.source and each.source.file), 20),
        "References": "; ".join(f"{name}: {r.origin}, allowing {100 * r.tolerance:g}%" for name, r in used.items()),
        "Report by": f"Seatrial {version('seatrial')}",
        "To reproduce": Cell(command * is_ours, "code", "Add --again to measure what is stored afresh."),
        "config.yaml": Cell(
            yaml.safe_dump(shown_config(config), sort_keys=False, allow_unicode=True, default_flow_style=None)
            * is_ours,
            "code",
            "Without waiting times, environment variables and a ready image's path, which manifest.json has.",
        ),
    }
    lines = (Line(fact) for fact in facts.items() if (fact[1].text if isinstance(fact[1], Cell) else fact[1]))
    return Group("Provenance", [table(("", ""), lines, style="whole fixed")])


def write_page(judgement: Judgement, path: Path) -> None:
    config, headlines = judgement.campaign.config, rows.headlines(judgement.measurements)
    proven = [row for row in headlines if row.value]
    cohorts = {row: cohort for cohort in judgement.cohorts for row in cohort.rows}
    sections = [
        fleet.node_map(judgement, cohorts),
        fleet.scores(judgement),
        trends.cpu_against_gpu(judgement, proven),
        roofline(judgement, proven),
        *results.sections(judgement, cohorts),
        _overheads(judgement, headlines),
        trends.scaling(judgement, proven),
        courses.over_time(judgement, cohorts),
        *trends.economy(judgement),
        fleet.machines(judgement),
        trends.versions(judgement),
        fleet.verdicts(judgement),
        _provenance(judgement),
    ]
    notes = [*summary.attention(judgement), *(("note", sentence) for sentence in summary.cautions(judgement))]
    cut = [("note", f"{len(notes) - _MOST_SENTENCES:,} more are left out. verdicts.csv has every finding.")]
    _write(
        path,
        sections,
        judgement.systems,
        list(dict.fromkeys(row.workload for row in headlines)),
        title=config.campaign,
        context=" · ".join(filter(None, ("Seatrial report", config.site, config.condition))),
        verdict=judgement.verdict,
        ruling=judgement.verdict.capitalize(),
        sentences=[summary.opening(judgement)],
        facts=list(_facts(judgement)),
        notes=notes[:_MOST_SENTENCES] + cut * (len(notes) > _MOST_SENTENCES),
        figures=_key_figures(judgement),
        has_samples=any((row.samples or 0) > 1 for row in proven),
    )


def write_comparison(view: View, path: Path) -> None:
    a, b = view.comparison.a, view.comparison.b
    _write(
        path,
        view.sections,
        [*a.systems, *b.systems],
        list(dict.fromkeys(row.workload for row in (*a.rows, *b.rows))),
        title=view.title,
        context="Seatrial comparison",
        verdict=view.tone,
        ruling=view.ruling,
        sentences=[*view.sources, *view.sentences],
        facts=(),
        notes=(),
        figures=view.ratios,
        has_samples=False,
    )
