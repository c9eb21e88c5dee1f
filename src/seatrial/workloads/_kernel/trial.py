"""A kernel as a timed trial."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from seatrial.model.job import Seat
from seatrial.model.outcome import Check
from seatrial.workloads.contract import WITH_TRANSFERS, Aside, Options, Trial


class KernelTrial(Trial):
    def __init__(self, package: str, options: Options, work: float, seat: Seat) -> None:
        kind, case = "gpu" if seat.device.gpu else "cpu", import_module(f"{package}.problem").pose(options)
        backend = import_module(f"{package}.{kind}")
        self.machine = import_module(f"{__package__}.{kind}").Machine(case, backend, options, seat)
        self.work, self.judge, self._unit = work, case.judge, import_module(package).WORKLOAD.unit
        self._on_gpu = bool(seat.device.gpu)

    def prepare(self) -> None:
        self.machine.spoil()

    def run(self, steps: int) -> float:
        self.machine.run(steps)
        return steps * self.work

    def check(self) -> Check:
        check: Check = self.judge(*self.machine.fetch())
        return check

    def output(self) -> Any:
        return self.machine.outputs[0]

    def asides(self) -> Sequence[Aside]:
        return [Aside(WITH_TRANSFERS, self._unit, _RoundTrip(self))] if self._on_gpu else []


class _RoundTrip(Trial):
    """Each step starts and ends in the host's memory."""

    def __init__(self, resident: KernelTrial) -> None:
        self._resident, self._machine = resident, resident.machine

    def prepare(self) -> None:
        self._machine.spoil(transfers=True)

    def run(self, steps: int) -> float:
        for _ in range(steps):
            self._machine.upload()
            self._machine.run(1)
            self._machine.fetch()
        return steps * self._resident.work

    def check(self) -> Check:
        check: Check = self._resident.judge(*self._machine.landings)
        return check

    def output(self) -> Any:
        return self._machine.landings[0]
