"""What the classic kernels share. Each is a function from input arrays to output arrays, in a folder with:

- `problem.py`, whose `pose(options)` gives a `Case`: the inputs, the outputs' shapes and their check;
- `cpu.py` and `gpu.py`, whose `bind(options, *inputs, *outputs, *scratch)` gives a function that does one step.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import Field

from seatrial.model.base import OptionError
from seatrial.model.job import Seat
from seatrial.model.system import Device
from seatrial.model.units import memory_bytes, show_bytes
from seatrial.workloads.contract import WITH_TRANSFERS, Context, Demand, OptionsT, Problem, Trial, Workload
from seatrial.workloads.fit import room

EVERY = "kernels"
"""The suite that has them all."""
_USUAL_TRAFFIC = 2**29
"""About what a pass over a problem of the usual size moves."""
_CACHE_OF_A_CORE = 2**23
"""A generous guess, for a host that does not say."""
_MOST_GROWTH = 8
_SLOWEST = Demand(work=0, operations=1e9, traffic=2e8)
"""What any CPU does in a second, with the warm-up, the checks and three samples."""


@dataclass(frozen=True)
class Size:
    """The option that sizes a kernel."""

    option: str
    usual: int
    footprint: float
    """The arrays' bytes for each of size ** `power`."""
    power: int = 1
    streams: bool = True
    """Its speed depends on whether the arrays fit in cache."""

    def field(self, least: int, most: int, meaning: str) -> Any:
        return Field(None, ge=least, le=most, description=f"{meaning} Automatic: {self.usual:,} on most devices.")

    def room(self, device: Device) -> tuple[int, str]:
        # For a GPU the host has the arrays twice, once in pinned memory, which CuPy rounds up to a power of two.
        count, memory = room(device, (3 if device.gpu else 1) * self.footprint, self.footprint)
        return int(count ** (1 / self.power)), memory

    def automatic(self, device: Device) -> int:
        """The usual size, doubled in data until it is twice a CPU's cache, and halved until it fits."""
        share, cache = 1.0, device.host.cache or _CACHE_OF_A_CORE * len(device.host.physical_cores)
        while self.streams and not device.gpu and share < min(2 * cache / _USUAL_TRAFFIC, _MOST_GROWTH):
            share *= 2
        while (size := 16 * int(self.usual * share ** (1 / self.power) / 16)) > self.room(device)[0]:
            share /= 2
        return size


def _sizes(size: Size, asked: int | None, devices: Sequence[Device]) -> Iterator[tuple[Device, int]]:
    """A GPU also takes the automatic size of its node's CPU, since a speed-up needs the very same problem."""
    on_cpu = [size.automatic(device) for device in devices if not device.gpu]
    for device in devices:
        most, memory = size.room(device)
        if asked and asked > most:
            raise OptionError(size.option, f"{asked:,} does not fit {memory}. Ask for at most {most:,}.")
        wanted = [asked] if asked else dict.fromkeys([size.automatic(device), *on_cpu])
        yield from ((device, each) for each in wanted if each <= most)


def _start(package: str, demand: Callable[[OptionsT], Demand], options: OptionsT, context: Context) -> Trial:
    from seatrial.workloads._kernel.trial import KernelTrial

    return KernelTrial(package, options, demand(options).work, context.seat)


def kernel(
    package: str,
    size: Size,
    demand: Callable[[OptionsT], Demand],
    suites: tuple[str, ...],
    suits: Callable[[OptionsT, Device], bool] = lambda options, device: True,
    **declared: Any,
) -> Workload[OptionsT]:
    """The workload in `package`, for the devices that it `suits`. `declared` are the other fields of a `Workload`."""

    def plan(options: OptionsT, devices: Sequence[Device]) -> list[Problem[OptionsT]]:
        problems = []
        for device, count in _sizes(size, getattr(options, size.option), [d for d in devices if suits(options, d)]):
            resolved = options.model_copy(update={size.option: count})
            step = demand(resolved)
            seconds = max(step.operations / _SLOWEST.operations, step.traffic / _SLOWEST.traffic)
            problems.append(Problem(resolved, (Seat.whole(device),), seconds / (10 if device.gpu else 1)))
        return problems

    return Workload(
        name=package.rpartition(".")[2].replace("_", "-"),
        plan=plan,
        start=partial(_start, package, demand),
        pace="brief",
        suites=(*suites, EVERY),
        demand=demand,
        metrics={WITH_TRANSFERS: declared["unit"]},
        **declared,
    )


def message_bytes(size: str, gpus: Sequence[Device] = (), held: int = 1) -> int:
    """The option `size` of a copy, of which each of `gpus` must hold so many."""
    most = min((room(each, 5 * held, held)[0] for each in gpus), default=2**62)
    if not 0 < (count := memory_bytes(size, 0)) <= most:
        raise OptionError("size", f"Give an amount from 1 B to {show_bytes(most)}, such as 16MiB.")
    return count


def resolved(size: int | None) -> int:
    assert size, "the plan sets the size"
    return size
