"""Particle tracking round a thin-lens ring in fp64, after CERN's GPU benchmark."""

from collections.abc import Sequence

from pydantic import Field

from seatrial.model.base import InputError, OptionError
from seatrial.model.job import Seat
from seatrial.model.system import Device
from seatrial.model.units import Count
from seatrial.workloads.contract import Context, InputFile, Options, Problem, Trial, Workload
from seatrial.workloads.fit import require_fit
from seatrial.workloads.tracking.lattice import Lattice
from seatrial.workloads.tracking.ring import default_ring
from seatrial.workloads.tracking.xtrack import read_line

_DEVICE_BYTES, _HOST_BYTES = 13 * 8, 24 * 8
"""For one particle."""


class TrackingOptions(Options):
    particles: Count | None = Field(
        None, ge=1, description="Automatic: 1,000,000 on a GPU; on the CPU 1,024 for each thread, and at least 20,000."
    )
    turns: Count = Field(15, ge=1, le=100_000, description="Turns in one timed step.")
    lattice: InputFile | None = Field(None, description="A line saved by xtrack. Automatic: a ring like the LHC.")


def _lattice(options: TrackingOptions) -> Lattice:
    try:
        return read_line(options.lattice) if options.lattice else default_ring()
    except InputError as error:
        raise OptionError("lattice", str(error)) from None


def _problem(options: TrackingOptions, elements: int, seat: Seat) -> Problem[TrackingOptions]:
    device = seat.device
    particles = options.particles or (1_000_000 if device.gpu else max(20_000, 1024 * seat.threads))
    require_fit("particles", particles, device, _HOST_BYTES, _DEVICE_BYTES if device.gpu else 0)
    # In passes of a particle through an element: four steps on a slow device, which few particles do not speed up.
    slowest_rate = 1e10 if device.gpu else 2e8 * seat.threads
    seconds = options.turns * elements * (4 * particles / slowest_rate + 2e-6)
    return Problem(options.model_copy(update={"particles": particles}), (seat,), seconds)


def plan(options: TrackingOptions, devices: Sequence[Device]) -> list[Problem[TrackingOptions]]:
    elements = len(_lattice(options).elements)
    return [_problem(options, elements, Seat.whole(device)) for device in devices]


def start(options: TrackingOptions, context: Context) -> Trial:
    from seatrial.workloads.tracking.trial import TrackingTrial

    assert options.particles, "plan() resolves the count"
    seat = context.seat
    return TrackingTrial(_lattice(options), options.particles, options.turns, bool(seat.device.gpu), seat.threads)


WORKLOAD = Workload(
    name="tracking",
    summary="Particle tracking round an accelerator, after CERN's GPU benchmark",
    version=1,
    unit="M particle-turns/s",
    options=TrackingOptions,
    plan=plan,
    start=start,
    small={"particles": 101, "turns": 1},
    apart=("lattice",),
)
