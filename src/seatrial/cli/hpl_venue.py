"""Where `seatrial hpl` runs: on this machine with ranks of its own, or as one rank of the user's mpiexec or srun."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pynvml

from seatrial.campaign import load
from seatrial.campaign.plan import tasks_of
from seatrial.campaign.source import Source
from seatrial.cli.common import given, leave
from seatrial.model.base import InputError, OptionError
from seatrial.model.job import Job
from seatrial.model.record import Record
from seatrial.model.system import Device, System
from seatrial.node import cards, mpi
from seatrial.pipeline.request import split_names
from seatrial.pipeline.single import ONE_OFF, measure_as_guest, measure_here, plan_here, probe_here
from seatrial.workloads import allowance
from seatrial.workloads.hpl import HplOptions, plan
from seatrial.workloads.hpl.sizing import automatic_grid

SOURCE = Source("seatrial hpl")


@dataclass(frozen=True)
class _Survey:
    """What one process sees of its machine."""

    node: str
    system: System
    devices: tuple[Device, ...]
    free: tuple[Device, ...]
    """The same devices, as if they had only the memory that is free now."""
    gaps: tuple[str, ...]


def _with_free_memory(device: Device) -> Device:
    if not (device.gpu and device.gpu.memory):
        return device.model_copy(update={"host": device.host.model_copy(update={"memory": allowance.free_memory()})})
    with suppress(pynvml.NVMLError):
        cards.start()
        free = pynvml.nvmlDeviceGetMemoryInfo(cards.handle(device.gpu.uuid)).free
        return device.model_copy(update={"gpu": device.gpu.model_copy(update={"memory": free})})
    return device


def _survey(words: Sequence[str] | None) -> _Survey:
    chosen = [f"gpu:{word}" if re.fullmatch(r"[0-9.]+", word) else word for word in split_names(words)]
    system = probe_here(["hpl"])
    # Planning the smallest problem there is shows which devices are meant, and which of them are missing.
    smallest = {"hpl": {"n": 1, "p": 1, "q": 1, "cores_per_gpu": 1}}
    here = plan_here(given(workloads=smallest, devices=chosen or None), SOURCE.name, system)
    if len({device.gpu is None for device in here.devices}) > 1:
        raise InputError("Name GPUs or the CPU, not both. To have the cores help the GPUs, give --cpu-share.")
    gaps = tuple(f"{here.node} {gap.device}: {gap.cause}. {gap.remedy}" for gap in here.gaps)
    return _Survey(here.node, system, here.devices, tuple(map(_with_free_memory, here.devices)), gaps)


@dataclass(frozen=True)
class Venue:
    devices: Sequence[Device]
    """Under a launcher there is one for each rank."""
    free: Sequence[Device]
    systems: dict[str, System]
    gaps: Sequence[str]
    budget: str
    results: Path
    world: Any = None
    """MPI's, under a launcher."""

    @property
    def speaks(self) -> bool:
        return not self.world or self.world.rank == 0

    def _fit_world(self, options: HplOptions) -> HplOptions:
        ranks, p, q = self.world.size, options.p, options.q
        p, q = (p or max(1, ranks // (q or 1)), q or max(1, ranks // (p or 1))) if p or q else automatic_grid(ranks)
        if p * q != ranks:
            raise OptionError("p", f"A {p} x {q} grid needs {p * q} ranks, not {ranks}. Change the grid or the launch.")
        return options.model_copy(update={"p": p, "q": q})

    def resolve(self, options: HplOptions) -> HplOptions:
        """One problem's options, with automatic sizes from free memory. Raises OptionError if it cannot run here."""
        if not self.devices:
            raise OptionError("device", "There is no device to run on.")
        (problem,) = plan(self._fit_world(options) if self.world else options, self.free)
        return problem.options

    def job(self, options: HplOptions) -> Job:
        workloads = {"hpl": self.resolve(options).model_dump()}
        campaign = load.build(
            {"condition": ONE_OFF, "sampling": {"budget": self.budget}, "workloads": workloads}, SOURCE
        )
        (task,) = tasks_of(campaign, campaign.points[0], self.devices, self.systems)
        return task.job

    def first(self, action: Callable[[], Any]) -> Any:
        """What `action` gives on rank 0, for every rank. If it cannot be done, they all stop."""
        if not self.world:
            return action()
        try:
            outcome = action() if self.speaks else None
        except (InputError, OSError) as error:
            outcome = error
        outcome = self.world.bcast(outcome)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def measure(self, jobs: Sequence[Job], tell: Callable[[Record], None]) -> list[Record]:
        """Run and store each job. Rank 0 passes each record to `tell` at once: after a crash it has no later chance."""
        if self.world:
            return [measure_as_guest(job, self.world.rank, self.results, tell, self.first) for job in jobs]
        records = []
        for record in measure_here(jobs, self.results):
            tell(record)
            records.append(record)
        return records


def _join(options: HplOptions, ranks: int) -> Any:
    try:
        if options.mpi == "site":
            mpi.use_site_library()
        return mpi.world(ranks)
    except RuntimeError as error:
        raise InputError(f"{SOURCE.name}: {error}.") from None


def _as_guest(world: Any, own: _Survey, budget: str, results: Path) -> Venue:
    """Ranks that see the same devices split them. A scheduler may also show each rank only its own."""
    surveys: list[_Survey] = world.allgather(own)
    gaps = [*dict.fromkeys(gap for survey in surveys for gap in survey.gaps)]
    kinds = {survey.devices[0].gpu is None if survey.devices else None for survey in surveys}
    if kinds == {True, False}:
        raise InputError("Some ranks have a GPU and others none. Launch on GPU nodes only, or give --device cpu.")
    devices, free = [], []
    rivals: dict[object, int] = {}
    for survey in surveys if None not in kinds else ():
        view = (survey.node, *(device.gpu and device.gpu.uuid for device in survey.devices))
        rivals[view] = turn = rivals.get(view, -1) + 1
        devices.append(survey.devices[turn % len(survey.devices)])
        free.append(survey.free[turn % len(survey.devices)])
    return Venue(devices, free, {s.node: s.system for s in reversed(surveys)}, gaps, budget, results, world)


@contextmanager
def open_venue(options: HplOptions, words: Sequence[str] | None, budget: str, results: Path) -> Iterator[Venue]:
    """Inside, only rank 0 is heard, since every rank has the same to say."""
    rank, ranks = mpi.place_in_launcher() or (0, 1)
    own = _survey(words)
    world = _join(options, ranks) if ranks > 1 else None
    with ExitStack() as stack:
        if rank:
            stack.enter_context(redirect_stdout(stack.enter_context(Path(os.devnull).open("w"))))
        try:
            if world:
                yield _as_guest(world, own, budget, results)
            else:
                yield Venue(own.devices, own.free, {own.node: own.system}, own.gaps, budget, results)
        except (InputError, OSError) as error:
            if rank:
                leave(2)
            raise SOURCE.error((), str(error)) if isinstance(error, OptionError) else error from None


def say(venue: Venue, words: str) -> None:
    if venue.speaks:
        print(words, file=sys.stderr, flush=True)
