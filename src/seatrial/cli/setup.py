"""`seatrial init` and `seatrial list`."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from seatrial.cli.bundle import Trust, Untrusted
from seatrial.cli.bundle_init import init_from
from seatrial.cli.common import Json, print_json


def _presets() -> dict[str, Path]:
    from seatrial.campaign.load import PRESETS

    return {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}


def init(
    preset: Annotated[str, typer.Argument(help="One of `seatrial list`.")] = "default",
    bundle: Annotated[Path | None, typer.Option("--from", metavar="BUNDLE", help="Another site's campaign.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to write it.")] = Path("config.yaml"),
    site: Annotated[str | None, typer.Option(help="With --from: this site's name.")] = None,
    nodes: Annotated[str | None, typer.Option(metavar="N,..", help="With --from. By default this machine.")] = None,
    via: Annotated[str, typer.Option(help="How --nodes are reached: ssh or slurm.")] = "ssh",
    approve: Annotated[bool, typer.Option("--approve", help="Use the sender's image and variables.")] = False,
    trust: Trust = None,
    untrusted: Untrusted = False,
    as_json: Json = False,
) -> None:
    """Write a config to start from."""
    from seatrial.model.base import InputError, suggest

    if bundle and preset == "default":
        init_from(bundle, output, site, nodes, via, approve, trust, untrusted, as_json)
        return
    if bundle or site or nodes or approve or trust or untrusted:
        raise InputError("Give a preset, or else --from BUNDLE. Only --output and --json go with a preset.")
    presets = _presets()
    if preset not in presets:
        raise InputError(f"There is no preset '{preset}'. {suggest(preset, presets)}")
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        with output.open("x") as file:
            file.write(presets[preset].read_text())
    except FileExistsError:
        raise InputError(f"{output} is there already, and was left alone. Choose another name with --output.") from None
    if as_json:
        print_json({"config": output, "preset": preset})
    else:
        print(f"Wrote {output}. Edit it, then: seatrial run {output}")


def _describe(name: str) -> dict[str, Any]:
    from seatrial import workloads

    workload = workloads.load(name)
    options = [
        {
            "name": option,
            "default": "auto" if field.default is None else field.default,
            "choices": get_args(field.annotation) if get_origin(field.annotation) is Literal else (),
            "description": field.description or "",
        }
        for option, field in workload.options.model_fields.items()
    ]
    return {
        "name": name,
        "summary": workload.summary,
        "unit": workload.unit,
        "version": workload.version,
        "options": options,
        "suites": workload.suites,
    }


def list_workloads(
    names: Annotated[list[str] | None, typer.Argument(help="Show only these workloads or suites.")] = None,
    as_json: Json = False,
) -> None:
    """Show the workloads with their options, the suites and the presets."""
    from seatrial import workloads
    from seatrial.campaign.suites import among, suites
    from seatrial.report.terminal import console, table, text

    described = [_describe(name) for name in among(names or workloads.names(), workloads.names())]
    members = {name: list(own) for name, own in suites().items()}
    presets = {name: path.read_text().partition("\n")[0].removeprefix("# ") for name, path in _presets().items()}
    if as_json:
        print_json({"workloads": described, "suites": members, "presets": presets})
        return
    screen = console()
    for each in described:
        screen.print(text(f"{each['name']} ({each['unit']}): {each['summary']}"), style="bold")
        body = [(o["name"], o["default"], ", ".join(o["choices"]), o["description"]) for o in each["options"]]
        screen.print(*[table(("option", "default", "choices", "meaning"), body)] * bool(body), "")
    if not names:
        screen.print(table(("suite", "workloads"), ((name, ", ".join(own)) for name, own in members.items())), "")
        screen.print(table(("preset", "meaning"), presets.items()))
