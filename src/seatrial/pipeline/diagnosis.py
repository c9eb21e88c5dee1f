"""Finds out whether a campaign can run, by setting up each node and giving each device a tiny real job."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from seatrial.analysis.expectations import against_order
from seatrial.campaign import load
from seatrial.campaign.fleet import Fleet
from seatrial.campaign.load import Campaign
from seatrial.campaign.plan import plan_node
from seatrial.campaign.processes import Processes, Unreachable
from seatrial.model.base import InputError
from seatrial.model.system import System
from seatrial.model.units import show_bytes
from seatrial.pipeline.attempts import stop_on_signals
from seatrial.pipeline.caches import can_make, nearest_existing

_TRIALS = {"nbody": ({"bodies": 1024}, "compiles and runs kernels"), "hpl": ({"n": 256}, "runs BLAS under MPI")}
_LONGEST_QUEUE = 120
_REMEDIES = {
    "local": f"If a library is missing or broken, make the environment {sys.prefix} afresh (`make install`, or pip)",
    "ssh": "`ssh HOST true` must work with no prompt. To accept a new host's key, log in once",
    "slurm": "`sinfo -N -l` and `squeue --me` say more",
}


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    ok: bool
    detail: str
    remedy: str | None = None


def _results(results: Path) -> Diagnosis:
    nearest = nearest_existing(results)
    if can_make(results):
        space = os.statvfs(nearest)
        return Diagnosis(
            "results", True, f"{results} is writable, with {show_bytes(space.f_bavail * space.f_frsize)} free"
        )
    return Diagnosis("results", False, f"cannot write in {nearest}", "Choose another folder with --results")


def _description(node: str, system: System, is_local: bool) -> Iterator[Diagnosis]:
    host = system.host
    where = "this machine" if is_local else f"the host {host.hostname}"
    inside = f", in {host.image.runtime}" if host.image else ""
    parts = f"{host.cpu}, {len(host.cores)} cores, {show_bytes(host.memory)}, {host.os}"
    yield Diagnosis(node, True, f"{where}: {parts}{inside}")
    for gpu in system.gpus:
        attached = gpu.virtualisation or "attachment unknown"
        yield Diagnosis(f"{node} {gpu.name}", True, f"{gpu.model}, driver {gpu.driver}, CUDA {gpu.cuda}, {attached}")


def _node(campaign: Campaign, tiny: Campaign, fleet: Fleet, node: str, logs: Path) -> Iterator[Diagnosis]:
    settings = campaign.nodes[node]
    try:
        fleet.reach(node)
    except Unreachable as error:
        yield Diagnosis(node, False, str(error), None if settings.via == "local" else _REMEDIES[settings.via])
        return
    remedy = _REMEDIES["local"] if settings.is_plain else None
    try:
        fleet.equip(node)
        system = fleet.probe(node, [*campaign.subjects, *_TRIALS])
        yield from _description(node, system, settings.via == "local")
        plan = plan_node(campaign, node, system)
        for gap in plan.gaps:
            yield Diagnosis(f"{node} {gap.device}".strip(), False, gap.cause, gap.remedy)
        if not (system.gpus or system.obstacles or plan.gaps):
            yield Diagnosis(f"{node} gpu", True, "there is no NVIDIA GPU to measure")
        for each in against_order(plan, settings.expect):
            if each.verdict != "pass":
                yield Diagnosis(f"{node} {each.device}".strip(), False, f"expect: {each.evidence}")
    except (Unreachable, InputError) as error:
        yield Diagnosis(node, False, str(error), remedy if isinstance(error, Unreachable) else None)
        return
    for task in plan_node(tiny, node, system).tasks:
        record = fleet.measure(task.job, logs / f"{node}.log", lambda lanes: None)
        subject = f"{node} {'+'.join(dict.fromkeys(each.device for each in record.participants))}"
        if record.workload == "nbody" and record.participants[0].lacked_openmp:
            detail = "there is no OpenMP runtime, so its rates would be too low"
            yield Diagnosis(subject, False, detail, "Install libgomp (Debian: libgomp1), or use an image")
        elif record.status == "passed":
            yield Diagnosis(subject, True, _TRIALS[record.workload][1])
        else:
            detail = f"a tiny {record.workload} job: {record.status}: {record.reason}"
            yield Diagnosis(subject, False, detail, remedy if record.status == "error" else None)


def diagnose(campaign: Campaign, results: Path, say: Callable[[str], None]) -> Iterator[Diagnosis]:
    """Nothing is stored. Images and environments are made, and stay for the run."""
    yield Diagnosis("config", True, f"{campaign.source.name} is valid")
    yield _results(results)
    trials = {name: options for name, (options, _) in _TRIALS.items()}
    tiny = load.build({"workloads": trials, "sampling": {"budget": 0}, "wait": 0}, campaign.source)
    tiny = replace(
        tiny, nodes=campaign.nodes, points=tuple(replace(p, nodes=tuple(campaign.nodes)) for p in tiny.points)
    )
    patience = {"queue_timeout": min(campaign.config.queue_timeout, _LONGEST_QUEUE)}
    processes = Processes()
    restore_signals = stop_on_signals(processes)
    with tempfile.TemporaryDirectory() as logs, ThreadPoolExecutor(len(campaign.nodes)) as pool:
        fleet = Fleet(replace(campaign, config=campaign.config.model_copy(update=patience)), processes, Path(logs), say)

        def examine(node: str) -> list[Diagnosis]:
            found = list(_node(campaign, tiny, fleet, node, Path(logs)))
            fleet.release(node)
            return found

        with closing(fleet):
            for found in pool.map(examine, campaign.nodes):
                yield from found
    restore_signals()
