"""The network as MPI sees it: bandwidth and latency between pairs of nodes, and allreduce over all of them."""

from collections.abc import Sequence

from pydantic import Field

from seatrial.model.base import OptionError
from seatrial.model.job import Seat
from seatrial.model.system import Device
from seatrial.model.units import Count, Memory, memory_bytes, show_bytes
from seatrial.workloads.contract import Context, Options, Problem, Trial, Workload


class NetworkOptions(Options):
    message: Memory = Field(f"{2**24} B", description="The size of a message in the bandwidth and allreduce tests.")
    partners: Count = Field(16, ge=1, le=1024, description="The most partners that a node is tried with.")
    floor: float = Field(0.5, ge=0, lt=1, description="A link slower than this share of the median link fails.")


def plan(options: NetworkOptions, devices: Sequence[Device]) -> list[Problem[NetworkOptions]]:
    """A rank on each node. A node by itself gets two, which measures shared memory."""
    hosts = list({device.node: Device(node=device.node, host=device.host) for device in devices}.values())
    size = memory_bytes(options.message, 0)
    most = min(min(host.memory for host in hosts) // (8 * (2 * min(options.partners, len(hosts)) + 4)), 2**30)
    if not 8 <= size <= most:
        raise OptionError("message", f"Give an amount from 8 B to {show_bytes(most)}, such as 16MiB.")
    seats = tuple(map(Seat.whole, hosts * 2 if len(hosts) == 1 else hosts))
    return [Problem(options, seats, seconds=options.partners * size / 1e6)]


def start(options: NetworkOptions, context: Context) -> Trial:
    from seatrial.workloads.network.trial import Exchange

    return Exchange(options, context)


WORKLOAD = Workload(
    name="network",
    summary="MPI between nodes: bandwidth each way on a link, latency and allreduce, with every payload checked",
    version=1,
    unit="GB/s",
    options=NetworkOptions,
    plan=plan,
    start=start,
    metrics={"slowest link": "GB/s", "allreduce rate": "GB/s"}
    | dict.fromkeys(("latency", "worst latency", "allreduce latency"), "us"),
    pace="stepwise",  # so that no message is overwritten before it is checked
    mpi=True,
    across=True,
    health=True,
)
