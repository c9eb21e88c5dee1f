"""Burn-in: a memory test, then matrix products over the same memory, each checked against the host's checksums."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from seatrial.model.base import OptionError
from seatrial.model.job import Seat
from seatrial.model.system import Device
from seatrial.model.units import Duration, Memory, memory_bytes, show_bytes, show_duration
from seatrial.workloads.burn.patterns import Pattern
from seatrial.workloads.contract import Context, Options, Problem, Trial, Workload

Precision = Literal["fp32", "fp64", "tensor"]
LEAST_MEMORY = 2**20
SHORTEST_PERIOD = 0.1
USUAL_PERIOD = 10.0


class BurnOptions(Options):
    duration: Duration = Field(60.0, gt=0, description="How long to keep up the load, after the memory test.")
    precision: Precision = Field("fp32", description="The arithmetic. tensor is fp16 summed in fp32, on tensor cores.")
    memory: Memory | None = Field(
        None, description="An amount, or a share of free memory, on each device. Automatic: 90% on a GPU, 25% on a CPU."
    )
    pattern: Pattern = Field(
        "steady", description="Full load, a load that rises to full, or full load and rest in turn."
    )
    period: Duration | None = Field(
        None, description="One pulse and the rest after it. Automatic: 10s, or half the duration if that is less."
    )
    cpu: bool = Field(False, description="Burn the CPU beside the GPUs. With no GPU it is burnt anyway.")


def share(options: BurnOptions, device: Device) -> str:
    """The memory to take. The host's, which some GPUs share, must leave room for the system and other processes."""
    return options.memory or ("90%" if device.gpu and device.gpu.memory else "25%")


def plan(options: BurnOptions, devices: Sequence[Device]) -> list[Problem[BurnOptions]]:
    if not devices:
        return []
    seats = tuple(Seat.whole(device) for device in devices if device.gpu)
    if options.cpu or not seats:
        seats = _with_cpu(seats, Device(node=devices[0].node, host=devices[0].host))
    testing = max(_testing_seconds(_size(options, seat.device), seat) for seat in seats)
    resolved = options.model_copy(update={"period": _period(options), "cpu": not seats[-1].device.gpu})
    return [Problem(resolved, seats, options.duration + testing)]


def _with_cpu(gpus: tuple[Seat, ...], cpu: Device) -> tuple[Seat, ...]:
    """Adds the CPU's seat. Each GPU keeps a core of its own to feed it, unless that takes over half of them."""
    cores = cpu.host.cores
    if 2 * len(gpus) > len(cores):
        return (*gpus, Seat.whole(cpu))
    left = list(cores)
    seats = []
    for seat in gpus:
        core = max(left, key=lambda core: (core in seat.cores, core))
        left.remove(core)
        seats.append(Seat(device=seat.device, cores=(core,)))
    return (*seats, Seat(device=cpu, cores=tuple(left)))


def _size(options: BurnOptions, device: Device) -> int:
    """The most bytes that the share can come to."""
    size = memory_bytes(share(options, device), device.memory)
    if size < LEAST_MEMORY:
        least = show_bytes(LEAST_MEMORY)
        raise OptionError("memory", f"{show_bytes(size)} is too little to burn. Give at least {least}, with its unit.")
    if size > device.memory:
        has = f"{device.name}, which has {show_bytes(device.memory)}"
        raise OptionError("memory", f"{show_bytes(size)} does not fit on {has}. Give less, or a share such as 90%.")
    return size


def _testing_seconds(size: int, seat: Seat) -> float:
    """Several times what the memory test takes on slow hardware."""
    bytes_per_second = 5e8 if seat.device.gpu else 5e7 * min(seat.capacity, 4)
    return 30 + size / bytes_per_second


def _period(options: BurnOptions) -> float | None:
    if options.pattern != "pulse":
        return None
    period = max(SHORTEST_PERIOD, min(USUAL_PERIOD, options.duration / 2)) if options.period is None else options.period
    if period < SHORTEST_PERIOD:
        raise OptionError("period", f"{show_duration(period)} is too short. Give {SHORTEST_PERIOD}s or more.")
    if period > options.duration:
        cycle, burn = show_duration(period), show_duration(options.duration)
        raise OptionError(
            "period", f"A period of {cycle} does not fit in a burn of {burn}. Shorten it, or burn longer."
        )
    return period


def start(options: BurnOptions, context: Context) -> Trial:
    from seatrial.workloads.burn.trial import Burn

    if context.seat.device.gpu:
        from seatrial.workloads.burn.gpu import Gpu

        return Burn(options, context, Gpu(options.precision))
    from seatrial.workloads.burn.cpu import Cpu

    return Burn(options, context, Cpu(options.precision, context.seat))


WORKLOAD = Workload(
    name="burn",
    summary="A memory test, then full load with every result checked",
    version=1,
    unit="GFLOP/s",
    options=BurnOptions,
    plan=plan,
    start=start,
    small={"duration": "0.1s", "memory": "64MiB"},
    pace="once",
    health=True,
)
