"""W-projection gridding of radio visibilities: the problem of ASKAP's tConvolve, with both complex parts checked."""

from collections.abc import Sequence

from pydantic import Field

from seatrial.model.base import OptionError
from seatrial.model.job import Seat
from seatrial.model.system import Device
from seatrial.model.units import Count, show_bytes
from seatrial.workloads.contract import Context, Options, Problem, Trial, Workload
from seatrial.workloads.fit import USABLE

SUPPORT = 129
"""The side of a convolution kernel, and so of the window of cells that a sample touches."""
UNIT = "G grid points/s"

_FIXED_BYTES, _CELL_BYTES, _SAMPLE_BYTES = 300 * 2**20, 9, 320
"""Upper bounds for the host and for a GPU alike, plans and references included."""


class GriddingOptions(Options):
    samples: Count = Field(160_000, ge=1, le=100_000_000, description="Visibilities in a step.")
    grid: Count = Field(4096, ge=512, le=65_536, description="Cells along a side. The samples' spread grows with it.")


def _refuse_what_cannot_fit(options: GriddingOptions, memory: int, owner: str) -> None:
    for_grid = _FIXED_BYTES + _CELL_BYTES * options.grid**2
    need = for_grid + _SAMPLE_BYTES * options.samples
    if need > USABLE * memory:
        option, remedy = ("grid", "a smaller grid") if 2 * for_grid > need else ("samples", "fewer samples")
        raise OptionError(
            option,
            f"{options.samples:,} samples on a grid of {options.grid:,} need {show_bytes(need)}, "
            f"over {USABLE:.0%} of the {show_bytes(memory)} of {owner}. Ask for {remedy}.",
        )


def _problem(options: GriddingOptions, seat: Seat) -> Problem[GriddingOptions]:
    device = seat.device
    _refuse_what_cannot_fit(options, device.host.memory, "the host")
    _refuse_what_cannot_fit(options, device.usable_memory, device.name)
    slowest_rate = 5e9 if device.gpu else 2e8 * seat.threads
    step = options.samples * SUPPORT**2 / slowest_rate + options.grid**2 / 5e7
    return Problem(options, (seat,), seconds=5 * step)  # a warm-up, a trial run and three samples


def plan(options: GriddingOptions, devices: Sequence[Device]) -> list[Problem[GriddingOptions]]:
    return [_problem(options, Seat.whole(device)) for device in devices]


def start(options: GriddingOptions, context: Context) -> Trial:
    from seatrial.workloads.gridding.check import reference
    from seatrial.workloads.gridding.problem import observe, visibilities
    from seatrial.workloads.gridding.trial import ConvolveTrial, convolver

    samples, values = observe(options.samples, options.grid), visibilities(options.samples)
    device, shape = convolver(samples, context.seat), (options.grid, options.grid)
    return ConvolveTrial(device, device.grid, values, shape, reference(samples, values).judge)


WORKLOAD = Workload(
    name="gridding",
    summary="Radio visibilities convolved onto a grid, as in ASKAP's tConvolve",
    version=1,
    unit=UNIT,
    options=GriddingOptions,
    plan=plan,
    start=start,
    small={"samples": 301, "grid": 512},
)
