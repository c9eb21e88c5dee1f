"""One rank of an HPL run."""

import math
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np
from mpi4py import MPI

from seatrial.model.outcome import Check, Figure, Progress
from seatrial.workloads.contract import Context, Trial
from seatrial.workloads.hpl.backend import Backend
from seatrial.workloads.hpl.cpu import Cpu
from seatrial.workloads.hpl.grid import Grid
from seatrial.workloads.hpl.lu import factor
from seatrial.workloads.hpl.matrix import Vector
from seatrial.workloads.hpl.options import HplOptions
from seatrial.workloads.hpl.part import Part
from seatrial.workloads.hpl.peak import rpeak
from seatrial.workloads.hpl.residual import residual
from seatrial.workloads.hpl.sizing import Kind, operations
from seatrial.workloads.hpl.solve import back_substitute, refine
from seatrial.workloads.hpl.transport import Link, Team

if TYPE_CHECKING:
    from seatrial.workloads.hpl.gpu import Gpu

REPORT_SECONDS = 0.5


def _threads(context: Context) -> int:
    """Ranks on one node split its cgroup's quota. A GPU's rank keeps a core for driving the card."""
    seat = context.seat
    neighbours = sum(other.device.node == seat.device.node for other in context.seats)
    quota = math.ceil((seat.device.host.cpu_quota or 0) / neighbours)
    return max(1, min(seat.threads, quota or seat.threads) - bool(seat.device.gpu))


class HplTrial(Trial):
    def __init__(self, options: HplOptions, context: Context, comm: MPI.Intracomm = MPI.COMM_WORLD) -> None:
        assert options.n and options.nb and options.p and options.q, "plan resolves the sizes"
        if comm.size != options.p * options.q:
            raise RuntimeError(f"A {options.p} x {options.q} grid cannot run on {comm.size} MPI ranks.")
        self.options, self.context, self.comm = options, context, comm
        self.grid = Grid(options.n, options.nb, options.p, options.q, comm.rank, options.mapping)
        self.kind = Kind(options.mode, on_gpu=context.seat.device.gpu is not None)
        self.cpu = Cpu(f"f{self.kind.itemsize}", _threads(context))
        self.gpu: Gpu | None = None
        link = self._start_gpu() if self.kind.on_gpu else Link
        self.backend: Backend = self.gpu or self.cpu
        self.team = Team.form(comm, self.grid, self.backend.idle, link)
        self.x = np.full(options.n, np.nan)
        self._part: Part | None = None
        self._early_failure: Check | None = None
        """The tiny trial's. The long run is then left out, and its check says why."""
        self._shares = [0.0]
        self._started = datetime.now(UTC)
        self._seconds = self._reported = math.nan
        self._refinements = 0

    def _start_gpu(self) -> type[Link]:
        from seatrial.workloads.hpl.gpu import Gpu, use_card
        from seatrial.workloads.hpl.gpu_transport import choose_link

        card = self.context.seat.device.gpu
        if card and card.pci and not card.mig:
            use_card(card.pci)
        self.gpu = Gpu(self.kind)
        cards = {seat.device.identity for seat in self.context.seats}
        has_mig = any(seat.device.gpu and seat.device.gpu.mig for seat in self.context.seats)  # NCCL does not take it
        return choose_link(self.comm, self.options.transport, len(cards) < len(self.context.seats) or has_mig)

    @property
    def part(self) -> Part:
        """Allocated on first use, once the tiny trial has given its memory back."""
        self._part = self._part or Part(self.grid, self.kind, self.backend, self.team)
        return self._part

    def warm_up(self) -> None:
        """Solve a tiny problem that takes every rank, link and kernel, so that a fault shows before a long run."""
        grid = self.grid
        n = min(grid.n, 2 * min(grid.nb, 4096 if self.gpu else 256) * max(grid.p, grid.q, 2))
        tiny = Part(replace(grid, n=n), self.kind, self.backend, self.team)
        tiny.generate()
        check = self._check(tiny, self._solve(tiny, lambda columns: None))
        if not check.passed:
            self._early_failure = check.model_copy(update={"detail": f"{check.detail} in the first trial, at N = {n}"})
            self.context.fail(self._early_failure.detail)
            return
        del tiny
        if self.gpu and self.kind.mode == "fp64":
            self._share_with_host(self.gpu)

    def _share_with_host(self, gpu: "Gpu") -> None:
        from seatrial.workloads.hpl.share import HostShare, measured_share

        share, depth = self.options.cpu_share, self.grid.widest
        if share is None:
            self.part.generate()
            self.comm.Barrier()  # Ranks that share a card or a memory bus must measure at the same time.
            gpu.host = measured_share(gpu, self.part.a, depth)
        elif share:
            gpu.host = HostShare(self.grid.shape[0], depth, share)
        self._shares = self.comm.allgather(gpu.host.fraction if gpu.host else 0.0)

    def prepare(self) -> None:
        self.x.fill(np.nan)
        self.part.generate()

    def run(self, steps: int) -> float:
        if steps != 1:
            raise ValueError("Factoring uses the matrix up, so a run is one step.")
        self._started, start = datetime.now(UTC), time.perf_counter()
        if not self._early_failure:
            self._reported = start
            self.x[:] = self._solve(self.part, self._report)
        self._seconds = time.perf_counter() - start
        return operations(self.grid.n) / 1e9

    def _solve(self, part: Part, report: Callable[[int], None]) -> Vector:
        factor(part, report)
        x = back_substitute(part)
        if self.kind.mode == "mxp":
            # The check sums in another order, so stop well inside its limit.
            self._refinements = refine(part, x, goal=self.options.threshold / 2)
        return x

    def _report(self, columns: int) -> None:
        if time.perf_counter() - self._reported >= REPORT_SECONDS:
            self._reported = time.perf_counter()
            left = 1 - columns / self.grid.n
            self.context.report(Progress(fraction=1 - left**3, note=f"column {columns:,} of {self.grid.n:,}"))

    def _check(self, part: Part, x: Vector) -> Check:
        """Always on the host's cores, so that a faulty card cannot vouch for itself."""
        scaled = residual(part, x, self.cpu.apply)[1]
        if len(set(self.comm.allgather(zlib.crc32(x.tobytes())))) > 1:
            return Check(passed=False, detail="ranks with different solutions")
        return Check.within("scaled residual", scaled, self.options.threshold)

    def check(self) -> Check:
        self._seconds = max(self.comm.allgather(self._seconds))
        return self._early_failure or self._check(self.part, self.x)

    def output(self) -> Vector:
        return self.x

    def figures(self) -> Sequence[Figure]:
        if self.kind.mode == "mxp":
            return [Figure(name="refinements", unit="steps", higher_is_better=False, value=self._refinements)]
        peak = rpeak(self.context.seats, with_cores=not self.gpu or any(self._shares))
        if not peak:
            return []
        efficiency = 100 * operations(self.grid.n) / 1e9 / self._seconds / peak
        return [
            Figure(name="rpeak", unit="GFLOP/s", higher_is_better=True, value=peak),
            Figure(name="efficiency", unit="%", higher_is_better=True, value=efficiency),
        ]

    def facts(self) -> dict[str, str]:
        name, version = MPI.get_vendor()
        facts = {
            "benchmark": "HPL" if self.kind.mode == "fp64" else "HPL-MxP",
            "mpi": f"{name} {'.'.join(map(str, version))}",
            "transport": self.team.row.name if self.comm.size > 1 else "none",
            "blas": self.backend.library,
            "solve_started": self._started.isoformat(timespec="milliseconds"),
        }
        return facts | ({"cpu_share": f"{np.mean(self._shares):.3g}"} if self.gpu else {})
