"""Copies between the host and a GPU. Each is awaited, so that a small one shows the latency."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from seatrial.model.job import Seat
from seatrial.model.system import Device
from seatrial.model.units import Memory
from seatrial.workloads._kernel import EVERY, message_bytes
from seatrial.workloads.contract import Context, Options, Problem, Trial, Workload

LADDER = {"rate_at_4KiB": 2**12, "rate_at_64KiB": 2**16, "rate_at_1MiB": 2**20, "rate_at_16MiB": 2**24}


class TransferOptions(Options):
    direction: Literal["up", "down"] = Field("up", description="To the GPU, or back.")
    host: Literal["pinned", "pageable"] = Field("pinned", description="The kind of the host's memory.")
    size: Memory = Field(
        f"{2**28} B", description="Of a copy. Those of 4 KiB, 64 KiB, 1 MiB and 16 MiB stand beside it."
    )


def plan(options: TransferOptions, devices: Sequence[Device]) -> list[Problem[TransferOptions]]:
    gpus = [device for device in devices if device.gpu]
    message_bytes(options.size, gpus)
    return [Problem(options, (Seat.whole(device),)) for device in gpus]


def start(options: TransferOptions, context: Context) -> Trial:
    from seatrial.workloads.transfer.trial import transfer

    return transfer(options, message_bytes(options.size))


WORKLOAD = Workload(
    name="transfer",
    summary="Copies between the host and a GPU",
    version=1,
    unit="GB/s",
    options=TransferOptions,
    plan=plan,
    start=start,
    pace="brief",
    small={"size": "70001 B"},
    metrics=dict.fromkeys(LADDER, "GB/s"),
    needs="a GPU",
    suites=("device", "shoc", EVERY),
    sweep={"direction": ["up", "down"], "host": ["pinned", "pageable"]},
)
