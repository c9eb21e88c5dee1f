"""What a node is asked to measure."""

import math

from pydantic import Field

from seatrial.model.base import Frozen, Scalar
from seatrial.model.command import Command
from seatrial.model.system import Device
from seatrial.model.units import Duration


class Seat(Frozen):
    """One process of a job: its device and the logical CPUs that it is bound to."""

    device: Device
    cores: tuple[int, ...]

    @classmethod
    def whole(cls, device: Device) -> "Seat":
        """The seat of a process that has its node to itself: every core, or for a GPU those near it."""
        near = set(device.gpu.near_cores or ()) if device.gpu else set()
        return cls(device=device, cores=tuple(c for c in device.host.cores if c in near) or device.host.cores)

    @property
    def capacity(self) -> int:
        """The threads that keep its cores busy, within the cgroup's quota."""
        return min(len(self.cores), math.ceil(self.device.host.cpu_quota or len(self.cores)))

    @property
    def threads(self) -> int:
        """How many threads to compute with: its capacity, or fewer if OMP_NUM_THREADS says so."""
        asked = self.device.host.environment.get("OMP_NUM_THREADS", "")
        return min(self.capacity, (int(asked) if asked.isdecimal() else 0) or self.capacity)


class Sampling(Frozen):
    """When to stop taking samples."""

    budget: Duration = Field(5.0, description="Stop after this long, but not before 3 samples.")
    interval: float = Field(
        0.01, ge=0, lt=1, description="From 10 samples on, stop once the 95% interval is within this share of the mean."
    )


class Job(Frozen):
    workload: str
    workload_version: int
    options: dict[str, Scalar]
    files: dict[str, str] = {}
    """The content, in Base64, of each option that names a file. The option itself holds the content's digest."""
    command: Command | None = None
    """For a user's own benchmark, which no node has installed."""
    seats: tuple[Seat, ...] = Field(min_length=1)
    sampling: Sampling
    conditions: dict[str, str]
    """Everything that can change the number. The key is its hash."""
    site: str
    timeout: float
    wait: float
    """Seconds to wait for the node and its cards to be idle."""

    @property
    def nodes(self) -> list[str]:
        """In the order of their ranks."""
        return list(dict.fromkeys(seat.device.node for seat in self.seats))

    @property
    def subjects(self) -> tuple[str, ...]:
        """What to ask a probe for."""
        return self.command.subjects if self.command else (self.workload,)

    def ranks_on(self, node: str) -> list[int]:
        return [rank for rank, seat in enumerate(self.seats) if seat.device.node == node]
