"""Each sample runs on from the same equilibrated state, on whichever device."""

from collections.abc import Callable
from functools import partial
from typing import Any

from seatrial.model.job import Seat
from seatrial.model.outcome import Check
from seatrial.workloads.contract import Trial
from seatrial.workloads.lj import LjOptions
from seatrial.workloads.lj.check import energy, judge
from seatrial.workloads.lj.equilibrate import equilibrate
from seatrial.workloads.lj.fluid import Engine, Fluid

BOUT = 50
"""The time steps in one step of the sampling loop. Every run starts by building lists, which last about a dozen."""


def engines(seat: Seat) -> Callable[[Fluid], Engine]:
    if seat.device.gpu:
        from seatrial.workloads.lj.gpu import GpuEngine

        return GpuEngine
    from seatrial.workloads.lj.cpu import CpuEngine

    return partial(CpuEngine, threads=seat.threads)


class LjTrial(Trial):
    def __init__(self, options: LjOptions, engine_for: Callable[[Fluid], Engine]) -> None:
        side = (options.atoms / options.density) ** (1 / 3)
        self.fluid = Fluid(options.atoms, side, options.cutoff, options.temperature, options.ensemble == "nvt")
        self.engine = engine_for(self.fluid)
        self.start = equilibrate(self.fluid, self.engine, engine_for)
        self.prepare()
        self.engine.advance(1)
        self._first_energy = energy(self.fluid, self.engine.snapshot())

    def warm_up(self) -> None:
        """Equilibrating has done that."""

    def prepare(self) -> None:
        self.engine.load(self.start)
        self._steps = 0

    def run(self, steps: int) -> float:
        self.engine.advance(BOUT * steps)
        self._steps += BOUT * steps
        return BOUT * steps

    def check(self) -> Check:
        return judge(self.fluid, self.start, self._first_energy, self.engine.snapshot(), self._steps)

    def output(self) -> Any:
        return self.engine.output[2]
