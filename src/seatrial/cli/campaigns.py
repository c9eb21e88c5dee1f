"""`seatrial run` and `seatrial report`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from seatrial.cli.common import RESULTS, Condition, ConfigFile, Json, Results, given, leave, print_json

if TYPE_CHECKING:
    from seatrial.campaign.load import Campaign
    from seatrial.pipeline.request import Request


def campaign_of(config: Path | None, only: tuple[str, ...] = (), **overrides: object) -> "Campaign":
    from seatrial.pipeline.request import find_campaign

    return find_campaign(config, only, given(**overrides))


def carry_out(request: "Request", as_json: bool) -> NoReturn:
    from seatrial.analysis import rows
    from seatrial.pipeline.workflow import execute
    from seatrial.report.terminal import show_judgement

    done = execute(request)
    judgement, version = done.judgement, done.version
    assert judgement
    assert version
    if as_json:
        verdicts = [
            vars(each)
            | {"findings": list(map(vars, each.findings)) if each.device else None, "evidence": each.evidence}
            for each in judgement.rulings
        ]
        print_json(
            {
                "verdict": judgement.verdict,
                "measured": len(judgement.measured),
                "reused": len(judgement.reused),
                "version": version,
                "verdicts": verdicts,
                "results": [row.columns() for row in rows.headlines(judgement.measurements)],
            }
        )
    else:
        show_judgement(judgement, version if request.results.is_absolute() else Path(os.path.relpath(version)))
    leave(done.exit_code)


def _preview(request: "Request", as_json: bool) -> None:
    from seatrial.pipeline.preview import preview
    from seatrial.report.terminal import console, table, text

    jobs, gaps = preview(request)
    counts = {action: sum(job["action"] == action for job in jobs) for action in ("measure", "reuse")}
    if as_json:
        print_json(
            {
                "dry_run": True,
                "measured": 0,
                "to_measure": counts["measure"],
                "reused": counts["reuse"],
                "jobs": jobs,
                "gaps": gaps,
            }
        )
        return
    screen = console()
    header = ("node", "device", "job", "action", "why", "probed")
    screen.print(table(header, ([job[name] for name in header] for job in jobs)))
    for gap in gaps:
        screen.print(text(gap, like="incomplete"), soft_wrap=True)
    screen.print(f"{counts['measure']} to measure, {counts['reuse']} to reuse. Nothing was run.")


def run(
    config: ConfigFile = None,
    condition: Condition = None,
    only: Annotated[list[str] | None, typer.Option(metavar="W,..", help="Measure only these workloads.")] = None,
    nodes: Annotated[list[str] | None, typer.Option(metavar="N,..", help="Measure only on these nodes.")] = None,
    runtime: Annotated[str | None, typer.Option(help="What jobs run in: native, apptainer or docker.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Measure even what is stored. Nothing is removed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="Say what would be measured, and why.")] = False,
    results: Results = RESULTS,
    as_json: Json = False,
) -> None:
    """Run a campaign: measure what is missing, judge it all, publish tables and a report."""
    from seatrial.pipeline.request import Request, split_names

    campaign = campaign_of(config, split_names(only), condition=condition, runtime=runtime)
    request = Request(campaign, results, split_names(only), split_names(nodes), again)
    (_preview if dry_run else carry_out)(request, as_json)


def report(
    config: ConfigFile = None, condition: Condition = None, results: Results = RESULTS, as_json: Json = False
) -> None:
    """Judge stored results again, after a change of limits or labels. Nothing is measured."""
    from seatrial.analysis.published import latest_in
    from seatrial.campaign.store import last_probe
    from seatrial.model.base import InputError
    from seatrial.pipeline.request import Request

    campaign = campaign_of(config, condition=condition)
    if not (results / "store").is_dir():
        raise InputError(f"{results} holds no results. Use `seatrial run`, or name their folder with --results.")
    name = campaign.config.campaign
    if not (results / name).is_dir() and not any(last_probe(results, name, node) for node in campaign.nodes):
        pages = "".join(f"\n  {results / each.parent.name / 'latest' / 'report.html'}" for each in latest_in(results))
        others = pages and f" These reports are there:{pages}"
        raise InputError(f"The campaign '{name}' has not run in {results}. Name the config of one that has.{others}")
    carry_out(Request(campaign, results, measure=False), as_json)
