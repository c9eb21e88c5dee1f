"""The cost of starting a kernel, which is where a virtual GPU loses most."""

from collections.abc import Sequence

from seatrial.model.job import Seat
from seatrial.model.system import Device
from seatrial.workloads._kernel import EVERY
from seatrial.workloads.contract import Context, Options, Problem, Trial, Workload

WAYS = ("latency", "time_when_queued", "time_in_a_graph")


class LaunchOptions(Options):
    pass


def plan(options: LaunchOptions, devices: Sequence[Device]) -> list[Problem[LaunchOptions]]:
    return [Problem(options, (Seat.whole(device),)) for device in devices if device.gpu]


def start(options: LaunchOptions, context: Context) -> Trial:
    from seatrial.workloads.launch.trial import Launches

    return Launches()


WORKLOAD = Workload(
    name="launch",
    summary="Starting a kernel of one thread, and waiting for it",
    version=1,
    unit="launches/s",
    options=LaunchOptions,
    plan=plan,
    start=start,
    pace="brief",
    metrics=dict.fromkeys(WAYS, "us"),
    needs="a GPU",
    suites=("device", "shoc", EVERY),
)
