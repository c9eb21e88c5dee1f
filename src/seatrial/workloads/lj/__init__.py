"""Molecular dynamics of a Lennard-Jones fluid: HOOMD-blue's lj_liquid, with its forces and energy checked."""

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

SKIN = 0.6
"""How far beyond the cut-off the neighbour lists reach."""

_HOST_BYTES, _DEVICE_BYTES = 320, 200
"""What an atom takes at most, besides its list: for setting up and checking, and for stepping."""


class LjOptions(Options):
    atoms: Count = Field(64_000, ge=500, le=100_000_000, description="In a periodic cube.")
    density: float = Field(0.382, ge=0.005, le=1.0, description="Atoms in a unit volume.")
    cutoff: float = Field(3.0, ge=2.0, le=6.0, description="The distance at which the force ends.")
    temperature: float = Field(1.2, ge=0.7, le=2.0, description="kT, at the start and for the thermostat.")
    ensemble: Literal["nve", "nvt"] = Field("nvt", description="Constant energy, or a Nosé-Hoover thermostat.")


def most_neighbours(cutoff: float) -> int:
    """Room for the densest state, whatever the mean density: a cold vapour condenses."""
    return math.ceil(1.15 * 4 / 3 * math.pi * (cutoff + SKIN) ** 3) + 16


def fewest_atoms(options: LjOptions) -> int:
    """With fewer, the box is so small that an atom could feel two images of another."""
    return math.ceil(options.density * (2 * options.cutoff) ** 3)


def _problem(options: LjOptions, seat: Seat) -> Problem[LjOptions]:
    if options.atoms < (fewest := fewest_atoms(options)):
        raise OptionError(
            "atoms", f"{options.atoms:,} atoms fill a box under two cut-offs wide. Ask for at least {fewest:,}."
        )
    device, neighbours = seat.device, most_neighbours(options.cutoff)
    stepping = _DEVICE_BYTES + 6 * neighbours
    require_fit("atoms", options.atoms, device, _HOST_BYTES, stepping)
    slowest_rate = 1e10 if device.gpu else 1e8 * seat.threads
    return Problem(options, (seat,), seconds=600 * options.atoms * neighbours / slowest_rate)  # settling and sampling


def plan(options: LjOptions, devices: Sequence[Device]) -> list[Problem[LjOptions]]:
    return [_problem(options, Seat.whole(device)) for device in devices]


def start(options: LjOptions, context: Context) -> Trial:
    from seatrial.workloads.lj.trial import LjTrial, engines

    return LjTrial(options, engines(context.seat))


WORKLOAD = Workload(
    name="lj",
    summary="Molecular dynamics of a Lennard-Jones fluid, as in HOOMD-blue's benchmark",
    version=2,
    unit="steps/s",
    options=LjOptions,
    plan=plan,
    start=start,
    small={"atoms": 501},
)
