"""Results as text. Everything is printed as `Text`, so that no name is ever read as markup."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from seatrial.analysis import rows
from seatrial.analysis.judge import Judgement
from seatrial.model.units import show_number
from seatrial.report.blocks import Table as PageTable
from seatrial.report.summary import attention, cautions
from seatrial.report.wording import (
    SELF_CHECKED,
    show_device,
    show_interval,
    show_ratio,
    show_share,
    show_value,
    split_options,
)

_MOST_ROWS = 200
_MOST_CAUTIONS = 20
_STYLES = {"pass": "green", "passed": "green", "fail": "bold red", "failed": "bold red"}
_STYLES |= {"faster": "green", "slower": "bold red", "inconclusive": "yellow"}
_STYLES |= dict.fromkeys(("incomplete", "error", "skipped", "expired", rows.UNMEASURED), "yellow")


def console(stderr: bool = False) -> Console:
    """Lines are wrapped for a terminal only: in a file they stay whole, for grep."""
    screen = Console(stderr=stderr, highlight=False)
    return screen if screen.is_terminal else Console(stderr=stderr, highlight=False, width=1000)


def text(words: object, like: str | None = None) -> Text:
    """`words` in the colour of a verdict or status, by default its own."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(words)), _STYLES.get(like or str(words), ""))


def table(header: Sequence[str], body: Iterable[Sequence[object]], numbers: Sequence[str] = ()) -> Table:
    """A table without its empty columns. Those named in `numbers` align right."""
    lines = [["" if cell is None else cell for cell in line] for line in body]
    used = [index for index in range(len(header)) if any(line[index] != "" for line in lines)]
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index in used:
        result.add_column(header[index], justify="right" if header[index] in numbers else "left", overflow="fold")
    for line in lines:
        result.add_row(*(text(line[index]) for index in used))
    return result


def show_table(screen: Console, shown: PageTable) -> None:
    body = ([cell.text for cell in cells] for cells, *_ in shown.lines[:_MOST_ROWS])
    screen.print(table(shown.header, body, shown.numbers))
    if len(shown.lines) > _MOST_ROWS:
        screen.print("--json gives the rest.")


def _show_results(screen: Console, judgement: Judgement) -> None:
    everything = judgement.measurements
    speed_ups, scaling = rows.speed_ups(everything), rows.scaling(everything)
    watts = {(row.key, row.node, row.device): show_value(row) for row in everything if row.metric == "power"}
    for results in rows.by_benchmark(rows.headlines(everything), judgement.workloads):
        shared, own = split_options(results)
        unit = next((row.unit for row in results if row.unit), "result")
        body = [
            (
                options,
                row.node if len(judgement.plans) > 1 else "",
                show_device(row),
                row.value and show_number(row.value),
                show_interval(row),
                show_ratio(speed_ups.get(row)),
                show_share(scaling.get(row)),
                watts.get((row.key, row.node, row.device)),
                row.status,
                f"{row.measured_at:%Y-%m-%d}" if row.reused else "",
            )
            for options, row in zip(own, results[:_MOST_ROWS], strict=False)
        ]
        header = ("options", "node", "device", unit, "95%", "over CPU", "at once", "power", "status", "reused from")
        remark = f" ({SELF_CHECKED})" * results[0].self_checked
        screen.print(text(f"{results[0].workload} {shared}{remark}"), style="bold")
        screen.print(table(header, body, numbers=(unit, "over CPU", "at once", "power")))
        screen.print(f"and {len(results) - len(body):,} more in measurements.csv\n" if len(results) > len(body) else "")


def show_judgement(judgement: Judgement, version: Path) -> None:
    screen = console()
    screen.print()
    _show_results(screen, judgement)
    rulings = [each for each in judgement.rulings if each.scope != "campaign"]
    scored = judgement.scoring.scores if judgement.scoring else ()
    scores = {(each.node, each.device): show_number(each.value) for each in scored if each.value}
    body = [
        (r.node, r.device, r.verdict, scores.get((r.node, r.device)), r.model, r.pci, r.serial, r.uuid)
        for r in rulings[:_MOST_ROWS]
    ]
    screen.print(table(("node", "device", "verdict", "score", "model", "PCI", "serial", "UUID"), body, ["score"]))
    screen.print()
    for sentence in cautions(judgement)[:_MOST_CAUTIONS]:
        screen.print(text(sentence), soft_wrap=True)
    for verdict, sentence in attention(judgement)[:_MOST_ROWS]:
        screen.print(text(sentence, like=verdict), soft_wrap=True)
    counts = f"{len(judgement.measured)} measured, {len(judgement.reused)} reused"
    screen.print(text(f"{judgement.verdict.upper()}: {counts}", like=judgement.verdict))
    screen.print(text(f"Tables and report: {version / 'report.html'}"), soft_wrap=True)
