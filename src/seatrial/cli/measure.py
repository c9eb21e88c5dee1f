"""`seatrial measure`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from seatrial.cli.common import RESULTS, Json, Results, given, leave, print_json

if TYPE_CHECKING:
    from seatrial.model.record import Record


def _options(settings: list[str]) -> dict[str, str]:
    from seatrial.model.base import InputError

    options: dict[str, str] = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as bodies=1e5, not '{setting}'.")
        if key in ("repeats", "nodes", "across", "together"):
            raise InputError(f"'{key}' is for campaigns. Put it in a config, and use `seatrial run`.")
        if key in options:
            raise InputError(
                f"--set gives '{key}' twice. For a sweep, write a list in a config and use `seatrial run`."
            )
        options[key] = value
    return options


def _show(record: "Record") -> None:
    from seatrial.model.units import show_number
    from seatrial.report.terminal import console, table, text

    body = [
        (
            "all" if each.participant is None else record.participants[each.participant].device,
            *(each.name, show_number(each.value), each.unit),
            each.ci_low and each.ci_high and f"{show_number(each.ci_low)} to {show_number(each.ci_high)}",
            f"{len(each.samples)}{', unsteady' if each.unsteady else ''}" if each.ci_low is not None else None,
        )
        for each in record.metrics
        if (record if each.participant is None else record.participants[each.participant]).status == "passed"
    ]
    screen = console()
    screen.print(table(("device", "metric", "value", "unit", "95% interval", "samples"), body, numbers=["value"]))
    for each in record.participants:
        evidence = each.reason or (each.check and each.check.detail)
        screen.print(text(f"{each.device} {each.status}: {evidence}", like=each.status), soft_wrap=True)


def measure(
    workload: Annotated[str, typer.Argument(help="One of `seatrial list`.")],
    device: Annotated[
        str | None, typer.Option(help="cpu, gpu:N or a UUID. By default the GPU, or the CPU where there is none.")
    ] = None,
    settings: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="An option.")] = None,
    budget: Annotated[str | None, typer.Option(help="How long to sample at most, such as 20s.")] = None,
    results: Results = RESULTS,
    as_json: Json = False,
) -> None:
    """Measure one workload here and now. The record is kept, but never reused."""
    from seatrial.analysis.evidence import of_link
    from seatrial.campaign.config import Expect
    from seatrial.model.base import InputError
    from seatrial.pipeline.single import exit_code, measure_here, plan_here

    config = given(workloads={workload: _options(settings or [])}, devices=device, sampling=given(budget=budget))
    plan = plan_here(config, "seatrial measure")
    gaps = [f"{gap.device}: {gap.cause}. {gap.remedy}".removeprefix(": ") for gap in plan.gaps]
    for gap in gaps:
        print(gap, file=sys.stderr)
    if not plan.tasks:
        if as_json:
            print_json({"workload": workload, "status": "skipped", "reason": "; ".join(gaps)})
        leave(3)
    jobs = [task.job for task in plan.tasks]
    if len(jobs) > 1 and (device not in (None, "gpu") or jobs[0].seats[0].device == jobs[1].seats[0].device):
        raise InputError(f"That makes {len(jobs)} jobs, and `measure` runs one. Narrow it, or use `seatrial run`.")
    if len(jobs) > 1:
        print(f"This measures the first of {len(jobs)} GPUs. Choose another with --device.", file=sys.stderr)
    (record,) = measure_here(jobs[:1], results)
    if as_json:
        print(record.model_dump_json(indent=1))
    else:
        _show(record)
    narrow = [f"{each.device}: {why}" for each in record.participants for _, why in of_link(each, Expect())]
    for line in narrow:
        print(line, file=sys.stderr)
    leave(1 if narrow else exit_code(record) or (3 if gaps else 0))
