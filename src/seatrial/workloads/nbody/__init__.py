"""All-pairs gravity between unit masses: mini-nbody's problem, with its forces checked."""

import math
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from seatrial.model.base import OptionError
from seatrial.model.job import Seat
from seatrial.model.system import Device
from seatrial.model.units import Count
from seatrial.workloads.contract import Context, Options, Problem, Trial, Workload
from seatrial.workloads.fit import require_fit

Precision = Literal["fp32", "fp64"]
Variant = Literal["tuned", "original", "soa", "ftz", "block", "unroll"]

_MOST = 2**30
"""The kernels index bodies with 32-bit integers."""
_HOST_BYTES = 448
"""What drawing, holding and checking one body takes on the host, at most."""


class NbodyOptions(Options):
    bodies: Count | None = Field(
        None, ge=2, description="Automatic: 524,288 on a GPU in fp32, 131,072 in fp64, 65,536 on the CPU."
    )
    precision: Precision = Field("fp32", description="Of the state and of all arithmetic.")
    variant: Variant = Field("tuned", description="The fastest kernel, or on a GPU one of mini-nbody's five.")


def cpu_blocks(threads: int) -> int:
    """The blocks that the CPU cuts the bodies into. Their pairs make about 18 tasks for each thread."""
    return math.ceil(6 * math.sqrt(threads))


def _problem(options: NbodyOptions, seat: Seat) -> Problem[NbodyOptions]:
    on_gpu, single = seat.device.gpu is not None, options.precision == "fp32"
    bodies = options.bodies or ((524_288 if single else 131_072) if on_gpu else 65_536)
    triple = 12 if single else 24
    require_fit("bodies", bodies, seat.device, _HOST_BYTES, triple * (6 if on_gpu else cpu_blocks(seat.threads)))
    if bodies > _MOST:
        raise OptionError("bodies", f"{bodies:,} bodies do not fit a 32-bit index. Ask for at most {_MOST:,}.")
    resolved = options.model_copy(update={"bodies": bodies, "variant": options.variant if on_gpu else "tuned"})
    slowest_rate = (5e10 if single else 2e9) if on_gpu else 2e8 * seat.threads
    return Problem(resolved, (seat,), seconds=4 * bodies**2 / slowest_rate)  # a warm-up and three samples


def plan(options: NbodyOptions, devices: Sequence[Device]) -> list[Problem[NbodyOptions]]:
    return [_problem(options, Seat.whole(device)) for device in devices]


def start(options: NbodyOptions, context: Context) -> Trial:
    from seatrial.workloads.nbody.check import reference
    from seatrial.workloads.nbody.problem import draw

    assert options.bodies, "plan() resolves the count"
    expected = reference(draw(options.bodies, options.precision), context.seat.threads)
    if not context.seat.device.gpu:
        from seatrial.workloads.nbody.cpu import CpuTrial

        return CpuTrial(expected, context.seat.threads)
    from seatrial.workloads.nbody.gpu import ClassicTrial, TunedTrial

    return TunedTrial(expected) if options.variant == "tuned" else ClassicTrial(expected, options.variant)


WORKLOAD = Workload(
    name="nbody",
    summary="All-pairs gravity, as in mini-nbody",
    version=1,
    unit="G interactions/s",
    options=NbodyOptions,
    plan=plan,
    start=start,
    small={"bodies": 1001},
)
