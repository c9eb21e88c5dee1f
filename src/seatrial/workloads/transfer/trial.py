"""Copies as a timed trial."""

from collections.abc import Sequence
from typing import Any

import cupy
import cupyx
import numpy as np

from seatrial.model.outcome import Check
from seatrial.workloads._kernel.case import SPOILT, Array, equal, noise, repeating, spoil, tiled
from seatrial.workloads._kernel.gpu import fill, pinned
from seatrial.workloads.contract import Aside, Trial
from seatrial.workloads.transfer import LADDER, TransferOptions


class Transfer(Trial):
    """`on_host` is the source of a copy up, or the target of one down. Checks read back into `landing`."""

    def __init__(self, is_up: bool, tile: Array, on_host: Array, on_device: Any, landing: Array) -> None:
        self._is_up, self._tile = is_up, tile
        self._on_host, self._on_device, self._landing = on_host, on_device, landing

    def prepare(self) -> None:
        if self._is_up:
            fill(self._on_device, SPOILT)
        else:
            spoil(self._on_host)
        cupy.cuda.Device().synchronize()

    def run(self, steps: int) -> float:
        runtime, ends, size = (
            cupy.cuda.runtime,
            (self._on_device.data.ptr, self._on_host.ctypes.data),
            len(self._on_host),
        )
        copy = (
            (*ends, size, runtime.memcpyHostToDevice)
            if self._is_up
            else (*ends[::-1], size, runtime.memcpyDeviceToHost)
        )
        for _ in range(steps):
            runtime.memcpyAsync(*copy, 0)
            runtime.streamSynchronize(0)
        return steps * size / 1e9

    def check(self) -> Check:
        arrived = self._on_device.get(out=self._landing) if self._is_up else self._on_host
        return equal(arrived, repeating(self._tile), len(self._tile))

    def output(self) -> Any:
        return self._on_device if self._is_up else self._on_host

    def asides(self) -> Sequence[Aside]:
        arrays = self._on_host, self._on_device, self._landing
        return [
            Aside(name, "GB/s", Transfer(self._is_up, self._tile, *(each[:size] for each in arrays)))
            for name, size in LADDER.items()
            if size < len(self._on_host)
        ]


def transfer(options: TransferOptions, size: int) -> Transfer:
    tile, is_up = noise(), options.direction == "up"
    message = tiled(tile, size)
    on_host = pinned(message) if options.host == "pinned" else message
    return Transfer(
        is_up, tile, on_host, cupy.asarray(on_host), cupyx.empty_pinned(size, np.uint8) if is_up else on_host
    )
