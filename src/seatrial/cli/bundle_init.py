"""`seatrial init --from`."""

import sys
from pathlib import Path

import typer

from seatrial.cli.bundle import opened
from seatrial.cli.common import given, print_json, say


def _consents(commands: dict[str, str], approve: bool) -> bool:
    if commands:
        lines = (
            line
            for name, value in commands.items()
            for line in f"  {name}: {value}".replace("\n", "\n    ").split("\n")
        )
        say(["These settings would make your nodes run something that the sender chose:", *lines], stderr=True)
    if approve or not commands:
        return approve
    return sys.stdin.isatty() and typer.confirm("Use them?", default=False, err=True)


def init_from(
    file: Path,
    output: Path,
    site: str | None,
    nodes: str | None,
    via: str,
    approve: bool,
    trust: list[Path] | None,
    untrusted: bool,
    as_json: bool,
) -> None:
    from seatrial.exchange import reproduce

    bundle = opened(file, trust, untrusted, as_json)
    commands = reproduce.needing_approval(bundle)
    approved = _consents(commands, approve)
    made = reproduce.reproduce(bundle, str(file), given(site=site, nodes=nodes and {nodes: {"via": via}}), approved)
    reproduce.write(made, output)
    if as_json:
        notes = {"commands": commands, "approved": approved, "left_out": made.left_out, "differences": made.differences}
        print_json({"config": output, "inputs": [output.parent / name for name in made.inputs]} | notes)
        return
    say(f"Left out: {each}." for each in made.left_out)
    say(made.differences or ["The workloads here are the same as the sender's."])
    print(f"Wrote {output}, for {nodes or 'this machine'}. Read it, then: seatrial run {output}")
