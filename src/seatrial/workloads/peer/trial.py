"""Each rank copies from its own card to the one 1, 2, ... places further on, into memory that it holds there."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import cupy
import cupyx
import numpy as np
from cupy.cuda import Device, runtime
from mpi4py import MPI

from seatrial.model.outcome import Check
from seatrial.workloads._kernel.case import SPOILT, equal, noise, repeating, tiled
from seatrial.workloads._kernel.gpu import fill
from seatrial.workloads.contract import Aside, Context, Trial

_TOO_MANY_PEERS = 711


def _connect(card: int) -> bool:
    """Whether copies to `card` will go straight there. Without NVSwitch, CUDA allows a card 8 such peers."""
    if not runtime.deviceCanAccessPeer(0, card):
        return False
    try:
        runtime.deviceEnablePeerAccess(card)
    except runtime.CUDARuntimeError as error:
        if error.status != _TOO_MANY_PEERS:
            raise
        return False
    return True


class Exchange(Trial):
    def __init__(self, size: int, context: Context) -> None:
        self._rank, self._names = context.rank, [seat.device.name for seat in context.seats]
        visible = list(dict.fromkeys([context.seat.device.name, *self._names]))  # in CUDA's order
        self._tile = noise(context.rank)
        self._source, self._landing = cupy.asarray(tiled(self._tile, size)), cupyx.empty_pinned(size, np.uint8)
        self._targets: dict[int, Any] = {}
        """By the rank whose card holds it."""
        self._direct = 0
        for distance in range(1, len(self._names)):
            partner = (context.rank + distance) % len(self._names)
            card = visible.index(self._names[partner])
            self._direct += bool(card) and _connect(card)
            with Device(card):
                self._targets[partner] = cupy.empty(size, np.uint8)

    def prepare(self) -> None:
        for target in self._targets.values():
            with target.device:
                fill(target, SPOILT)
                target.device.synchronize()

    def run(self, steps: int) -> float:
        source = self._source
        for target in self._targets.values():
            for _ in range(steps):
                runtime.memcpyPeerAsync(target.data.ptr, target.device.id, source.data.ptr, 0, source.nbytes, 0)
        Device(0).synchronize()
        return float(steps * len(self._targets) * source.nbytes / 1e9)

    def check(self) -> Check:
        own = []
        for partner, target in self._targets.items():
            check = equal(target.get(out=self._landing), repeating(self._tile), len(self._tile))
            if not check.passed:
                own.append(
                    (f"{self._names[self._rank]} to {self._names[partner]}: {check.detail}", self._rank, partner)
                )
        wrong = [each for found in MPI.COMM_WORLD.allgather(own) for each in found]
        suspects = tuple(sorted({rank for _, *ends in wrong for rank in ends}))
        detail = "; ".join(text for text, *_ in wrong[:3]) or "every byte arrived unchanged"
        return Check(passed=not wrong, detail=detail, suspects=suspects)

    def output(self) -> Any:
        return next(iter(self._targets.values()))

    def asides(self) -> Sequence[Aside]:
        """Each distance alone, which shows where the links differ."""
        asides = []
        for distance, (partner, target) in enumerate(self._targets.items(), 1):
            asides.append(Aside(f"rate_at_distance_{distance}", "GB/s", alone := copy(self)))
            alone._targets = {partner: target}
        return asides if len(asides) > 1 else []

    def facts(self) -> dict[str, str]:
        return {"direct access": f"from {self._names[self._rank]} to {self._direct} of {len(self._targets)} cards"}
