"""A toy for a real GPU, which under load takes all its memory and then asks for more."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import toy

STRAY = 'extern "C" __global__ void stray(int* place) { *place = 1; }'


def exhaust(cupy):
    for size in (2**power for power in range(36, 19, -1)):
        with suppress(cupy.cuda.runtime.CUDARuntimeError):
            while True:
                cupy.cuda.runtime.malloc(size)


class Hog(toy.Toy):
    def warm_up(self):
        import cupy

        self.cupy, self.deed = cupy, toy.order_for("hog")
        place = cupy.cuda.runtime.malloc(2**20)
        if self.deed == "library":
            from cupy_backends.cuda.libs import cublas

            self.cublas = cublas
            cublas.create()
        if self.deed == "stray":
            self.stray = cupy.RawKernel(STRAY, "stray")
            self.stray((1,), (1,), (cupy.uint64(place),))  # loads it while there is room
            cupy.cuda.runtime.deviceSynchronize()

    def run(self, steps):
        cupy, control = self.cupy, Path(os.environ["TOY_ORDERS"]).parent
        if self.deed == "wait":
            self.deed = "rest"
            (control / "busy").touch()
            while not (control / "go").exists():
                time.sleep(0.05)
            time.sleep(2.5)  # tenants are counted once a second
        elif self.deed != "rest":
            exhaust(cupy)
        if self.deed == "array":
            cupy.empty(2**30, "uint8")
        if self.deed == "runtime":
            cupy.cuda.runtime.malloc(2**30)
        if self.deed == "library":
            for _ in range(64):  # each handle takes some of the little that is left
                self.cublas.create()
        if self.deed == "stray":
            self.stray((1,), (1,), (cupy.uint64(8),))
            cupy.cuda.runtime.deviceSynchronize()
        return super().run(steps)


WORKLOAD = replace(toy.WORKLOAD, name="hog", start=Hog)
