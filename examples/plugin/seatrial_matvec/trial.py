"""The matrix is the outer product of u and v, so its product with x is known without it: u times (v . x)."""

from importlib import import_module
from typing import Any

import numpy as np

from seatrial.model.outcome import Check
from seatrial.workloads.contract import Trial


class Matvec(Trial):
    def __init__(self, rows: int, columns: int, on_gpu: bool) -> None:
        self.on_gpu = on_gpu
        self.xp = xp = import_module("cupy" if on_gpu else "numpy")
        random = np.random.default_rng(0)
        u, v, x = (random.uniform(1, 2, length).astype(np.float32) for length in (rows, columns, columns))
        self.expected = u.astype(np.float64) * np.dot(v.astype(np.float64), x)
        self.matrix, self.x = xp.outer(xp.asarray(u), xp.asarray(v)), xp.asarray(x)
        self.y = xp.empty(rows, np.float32)

    def wait(self) -> None:
        if self.on_gpu:
            self.xp.cuda.Device().synchronize()

    def prepare(self) -> None:
        self.y.fill(np.nan)
        self.wait()

    def run(self, steps: int) -> float:
        for _ in range(steps):
            self.xp.dot(self.matrix, self.x, out=self.y)
        self.wait()
        return float(steps * self.matrix.nbytes) / 1e9

    def check(self) -> Check:
        y = self.y.get() if self.on_gpu else self.y
        return Check.within("largest relative error", float(np.max(np.abs(y / self.expected - 1))), 1e-4)

    def output(self) -> Any:
        return self.y
