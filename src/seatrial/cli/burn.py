"""`seatrial burn`, which also takes gpu-burn's options."""

import sys
from typing import Annotated

import typer

from seatrial.cli.campaigns import carry_out
from seatrial.cli.common import RESULTS, Json, Results, given, leave, print_json

_NO_GPU = "This machine has no NVIDIA GPU. `seatrial burn --cpu` burns its CPU."


def _list_gpus(as_json: bool) -> None:
    from seatrial.pipeline.single import probe_here

    system = probe_here()
    if as_json:
        print_json([gpu.model_dump(mode="json") for gpu in system.gpus])
    else:
        for gpu in system.gpus:
            print(f"ID {gpu.name.removeprefix('gpu:')}: {gpu.model}, {(gpu.memory or 0) // 2**20}MB")
    for each in system.obstacles:
        print(f"{each.device}: {each.cause}. {each.remedy}", file=sys.stderr)
    if not system.gpus and not system.obstacles:
        print(_NO_GPU, file=sys.stderr)
    leave(3 if system.obstacles else 0)


def burn(
    duration: Annotated[str | None, typer.Argument(help="Such as 10m, or a number of seconds. By default 60s.")] = None,
    precision: Annotated[str | None, typer.Option(help="fp32 (the default), fp64 or tensor.")] = None,
    doubles: Annotated[bool, typer.Option("-d", help="The same as --precision fp64.")] = False,
    tensor: Annotated[bool, typer.Option("-tc", help="The same as --precision tensor.")] = False,
    memory: Annotated[
        str | None, typer.Option("--memory", "-m", help="A share of free memory (90%), an amount (4GiB), or MiB.")
    ] = None,
    devices: Annotated[
        list[str] | None,
        typer.Option("--device", "-i", metavar="D,..", help="Burn only these: a number from -l, a UUID, or cpu."),
    ] = None,
    cpu: Annotated[bool, typer.Option("--cpu", help="Burn the CPU, beside any GPUs.")] = False,
    pattern: Annotated[str | None, typer.Option(help="steady (the default), ramp or pulse.")] = None,
    period: Annotated[str | None, typer.Option(help="The length of a pulse and its pause.")] = None,
    wait: Annotated[str | None, typer.Option(help="How long to wait for a busy card. By default 2m.")] = None,
    list_gpus: Annotated[bool, typer.Option("--list", "-l", help="List the GPUs and stop.")] = False,
    results: Results = RESULTS,
    as_json: Json = False,
) -> None:
    """Burn in every GPU at once, checking every result, and give a verdict for each card."""
    from seatrial.campaign import load
    from seatrial.campaign.source import Source
    from seatrial.model.base import InputError
    from seatrial.pipeline.request import Request, split_names
    from seatrial.pipeline.single import probe_here

    if list_gpus:
        _list_gpus(as_json)
    flagged = "fp64" if doubles else "tensor" if tensor else None  # with both, as in gpu-burn, the doubles win
    if precision and flagged and precision.lower() != flagged:
        raise InputError(f"--precision {precision} contradicts {'-d' if doubles else '-tc'}. Give one of them.")
    options = given(
        duration=duration,
        precision=precision or flagged,
        memory=f"{memory}MiB" if memory and memory.isdecimal() else memory,
        pattern=pattern,
        period=period,
    )
    chosen = [f"gpu:{word}" if word[0].isdecimal() else word for word in split_names(devices)]
    if not chosen:
        system = probe_here()
        if system.gpus or system.obstacles:
            chosen = ["gpu"]
        elif not cpu:  # a machine that has lost all its cards must not pass on its CPU
            chosen = ["gpu"]
            print(_NO_GPU, file=sys.stderr)
    if cpu or "cpu" in chosen:
        chosen, options = [*chosen, "cpu"], options | {"cpu": True}
    config = given(campaign="burn", devices=chosen, workloads={"burn": options}, wait=wait)
    carry_out(Request(load.build(config, Source("seatrial burn")), results, again=True), as_json)
