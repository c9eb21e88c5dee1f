"""Makes a workload of a user's own command, which times and checks itself."""

from collections.abc import Sequence
from functools import partial

from pydantic import ConfigDict

from seatrial.model.base import OptionError
from seatrial.model.command import Command
from seatrial.model.job import Seat
from seatrial.model.system import Device
from seatrial.workloads.contract import Context, Options, Problem, Trial, Workload


class CommandOptions(Options):
    """Whichever the command names."""

    model_config = ConfigDict(extra="allow")


def _plan(runs_on: str, options: CommandOptions, devices: Sequence[Device]) -> list[Problem[CommandOptions]]:
    own = [device for device in devices if runs_on == "each_device" or (device.gpu is None) == (runs_on == "cpu")]
    if runs_on != "all_gpus" or not own:
        return [Problem(options, (Seat.whole(device),)) for device in own]
    if any(device.gpu and device.gpu.mig for device in own):
        raise OptionError("runs_on", f"{own[0].node} has MIG slices, and a process sees only one. Say `each_gpu`.")
    return [Problem(options, tuple(Seat(device=device, cores=device.host.cores) for device in own))]


def _start(command: Command, options: CommandOptions, context: Context) -> Trial:
    from seatrial.workloads._command.trial import CommandTrial

    return CommandTrial(command, options.model_dump(), context)


def workload(name: str, command: Command) -> Workload[CommandOptions]:
    return Workload(
        name=name,
        summary="A site's own command, checked by itself",
        version=1,
        unit=next(iter(command.metrics.values())).unit,
        options=CommandOptions,
        plan=partial(_plan, command.runs_on),
        start=partial(_start, command),
        pace="once",
        needs={"cpu": "the CPU among the `devices`, or another `runs_on`"}.get(command.runs_on, "a GPU"),
        mpi=command.runs_on == "all_gpus",
        health=command.health,
    )
