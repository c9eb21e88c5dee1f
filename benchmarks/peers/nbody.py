"""n-body beside a plain OpenMP loop."""

import ctypes
import shutil
import subprocess
import tempfile
from pathlib import Path

import checked
import numpy as np

from peers import ROUNDS, MissingPeerError, Row
from seatrial.model.job import Seat
from seatrial.workloads.contract import Trial
from seatrial.workloads.nbody import WORKLOAD
from seatrial.workloads.nbody.check import judge, reference
from seatrial.workloads.nbody.problem import DT, SOFTENING, draw

FLAGS = ("-O3", "-march=native", "-ffast-math", "-fopenmp")
BODIES = 32_768


class OpenMpTrial(Trial):
    """nbody.c, timed and checked like the workload."""

    def __init__(self, count, precision, threads):
        self.bodies, self.threads = draw(count, precision), threads
        self.result = np.empty((3, 3, count), self.bodies.dtype)
        self.reference = reference(self.bodies, threads)
        with tempfile.TemporaryDirectory() as folder:
            library, source = f"{folder}/peer.so", Path(__file__).with_name("nbody.c")
            real = "-DREAL=float" if precision == "fp32" else "-DREAL=double"
            subprocess.run(["gcc", *FLAGS, real, "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
            self.step = ctypes.CDLL(library).step
        self.step.argtypes = [*[np.ctypeslib.ndpointer()] * 3, ctypes.c_long, ctypes.c_int, *[ctypes.c_double] * 2]

    def prepare(self):
        self.result.fill(np.nan)

    def run(self, steps):
        bodies = self.bodies
        for _ in range(steps):
            self.step(bodies.positions, bodies.velocities, self.result, bodies.count, self.threads, SOFTENING, DT)
        return bodies.work(steps)

    def check(self):
        return judge(self.reference, self.result, chain=self.bodies.count)

    def output(self):
        return self.result


def rows(cpu):
    if not shutil.which("gcc"):
        raise MissingPeerError("install gcc")
    for precision in ("fp32", "fp64"):
        ours = checked.start("nbody", cpu, bodies=BODIES, precision=precision)
        trials = ours, OpenMpTrial(BODIES, precision, Seat.whole(cpu).threads)
        rates = np.median([[checked.rate(trial, 0.1) for trial in trials] for _ in range(ROUNDS)], axis=0)
        yield Row(f"n-body {precision}, {BODIES:,} bodies", WORKLOAD.unit, *rates, f"`gcc {' '.join(FLAGS)}`")
