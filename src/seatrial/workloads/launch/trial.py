"""Launches as a timed trial."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cupy

from seatrial.model.outcome import Check
from seatrial.workloads._kernel.gpu import fill
from seatrial.workloads.contract import Aside, Trial
from seatrial.workloads.cuda import Replay, compile_module
from seatrial.workloads.launch import WAYS

_MICROSECONDS = 1e6


class _Counted(Trial):
    def __init__(self, counter: Any, launch: Callable[[int], None], work: float) -> None:
        self._counter, self._launch, self._work, self._launched = counter, launch, work, 0

    def prepare(self) -> None:
        fill(self._counter, 0)
        cupy.cuda.Device().synchronize()

    def run(self, steps: int) -> float:
        self._launch(steps)
        self._launched = steps
        return steps * self._work

    def check(self) -> Check:
        ran = self._counter.get()[0]
        return Check(passed=bool(ran == self._launched), detail=f"{ran:,.0f} of {self._launched:,} launches ran")

    def output(self) -> Any:
        return self._counter


class Launches(_Counted):
    def __init__(self) -> None:
        counter = cupy.empty(1)
        self._kernel = compile_module(Path(__file__).with_name("count.cu")).get_function("count")
        self._arguments = (1,), (1,), (counter,)
        super().__init__(counter, self._awaited, 1)

    def _awaited(self, steps: int) -> None:
        kernel, arguments, wait = self._kernel.kernel, self._arguments, cupy.cuda.Stream.null.synchronize
        for _ in range(steps):
            kernel(*arguments)
            wait()

    def _queued(self, steps: int) -> None:
        kernel, arguments = self._kernel.kernel, self._arguments
        for _ in range(steps):
            kernel(*arguments)
        cupy.cuda.Stream.null.synchronize()

    def asides(self) -> Sequence[Aside]:
        graphs = Replay(lambda: self._kernel(*self._arguments))
        return [
            Aside(name, "us", _Counted(self._counter, launch, 1 / _MICROSECONDS), is_time=True)
            for name, launch in zip(WAYS, (self._awaited, self._queued, graphs.run), strict=True)
        ]
