"""Tracking beside xtrack with an optimised line and OpenMP, which runs in an environment of its own."""

import os
import subprocess
import tempfile
from pathlib import Path

import checked
import numpy as np

from peers import ROUNDS, MissingPeerError, Row
from seatrial.model.job import Seat
from seatrial.workloads.contract import Trial
from seatrial.workloads.tracking import WORKLOAD
from seatrial.workloads.tracking.check import draw_beam, judge
from seatrial.workloads.tracking.xtrack import read_line

PARTICLES, TURNS = 2_048, 5


class XtrackTrial(Trial):
    """tracking_xtrack.py in xtrack's own environment, timed and checked like the workload."""

    def __init__(self, python, lattice, threads, folder):
        self.beam, self.file = draw_beam(read_line(lattice), PARTICLES, TURNS, threads), Path(folder, "end.npy")
        np.save(Path(folder, "start.npy"), self.beam.particles())
        command = [python.absolute(), Path(__file__).with_name("tracking_xtrack.py"), lattice.absolute(), str(threads)]
        environment = os.environ | {"XSUITE_ALLOW_KERNEL_COMPILATION": "1"}
        self.peer = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment, cwd=folder
        )

    def ask(self, order):
        print(order, file=self.peer.stdin, flush=True)
        if "done\n" not in self.peer.stdout:  # reads past whatever else xtrack prints
            raise SystemExit("xtrack stopped.")

    def prepare(self):
        self.ask("reset")

    def run(self, steps):
        self.ask(TURNS)
        return self.beam.completed_turns() / 1e6

    def check(self):
        return judge(self.beam, self.output())

    def output(self):
        self.ask("save")
        return np.load(self.file)


def rows(cpu, lattice, python):
    if not (lattice and python):
        raise MissingPeerError("give --lattice and --xtrack")
    ours = checked.start("tracking", cpu, lattice=lattice, particles=PARTICLES, turns=TURNS)
    with tempfile.TemporaryDirectory() as folder:
        xtrack = XtrackTrial(python, lattice, Seat.whole(cpu).threads, folder)
        with xtrack.peer:
            rounds = [[checked.rate(ours, 0.5), checked.rate(xtrack, 0.5, "stepwise")] for _ in range(ROUNDS)]
    work = f"Tracking, HL-LHC, {PARTICLES:,} particles"
    yield Row(work, WORKLOAD.unit, *np.median(rounds, axis=0), "xtrack with OpenMP")
