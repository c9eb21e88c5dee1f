"""Measuring here and now, outside any campaign."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from seatrial.campaign import launch, load, pending
from seatrial.campaign.plan import Plan, plan_node
from seatrial.campaign.processes import Processes, Unreachable
from seatrial.campaign.runtimes import Runner
from seatrial.campaign.source import Source
from seatrial.campaign.store import Store, check_writable
from seatrial.model.base import InputError
from seatrial.model.job import Job
from seatrial.model.record import Record
from seatrial.model.system import System
from seatrial.pipeline.attempts import Attempt, attempt, new_run_name, stop_on_signals
from seatrial.pipeline.progress import Display

ONE_OFF = "measured on its own"
"""The condition of such records. No campaign reuses them, but a fault in one counts against its card."""


def probe_here(workloads: Sequence[str] = ()) -> System:
    try:
        return launch.probe(Processes(), Runner(), workloads)
    except Unreachable as error:
        raise InputError(f"This installation is broken: {error}.") from None


def plan_here(settings: Mapping[str, object], source: str, system: System | None = None) -> Plan:
    """Plan a config's `settings` for this machine: its GPUs if it has any, usable or not, else its CPU."""
    campaign = load.build({"condition": ONE_OFF, **settings}, Source(source))
    system = system or probe_here(campaign.workloads)
    if campaign.config.devices is None:
        devices = "gpu" if system.gpus or system.obstacles else "cpu"
        return plan_here({**settings, "devices": devices}, source, system)
    return plan_node(campaign, next(iter(campaign.nodes)), system)


def _open(results: Path) -> Store:
    check_writable(results)
    pending.recover(store := Store(results))
    return store


def measure_here(jobs: Sequence[Job], results: Path) -> Iterator[Record]:
    """Measure and store each job in turn. After Ctrl-C the current one's record is the last."""
    store, processes, display, logs = _open(results), Processes(), Display(), results / "logs" / new_run_name()
    restore_signals = stop_on_signals(processes)
    try:
        for number, job in enumerate(jobs, 1):
            measure = partial(launch.measure, processes, {job.nodes[0]: Runner()})
            record = attempt(job, "", measure, store, logs / f"{number}-{job.workload}.log", display)
            display.close()
            yield record
            if processes.stopping:
                return
    finally:
        display.close()
        restore_signals()


def measure_as_guest(
    job: Job, rank: int, results: Path, tell: Callable[[Record], None], first: Callable[[Callable[[], Any]], Any]
) -> Record:
    """Measure as one of the user's own ranks. `first` does something on rank 0 and gives every rank its outcome."""
    from seatrial.node.guest import measure_as_rank

    display, made, records = Display(), [], []
    if_lost = "the launcher ended the job, as it does when a rank is killed"
    first(lambda: made.append(Attempt(job, "", _open(results), display, None, if_lost)))

    def keep(record: Record) -> None:
        records.append(made[0].finish(record))
        display.close()
        tell(records[0])

    measure_as_rank(job, rank, lambda lanes: made[0].show(lanes), keep)
    record: Record = first(lambda: records[0])
    return record


def exit_code(record: Record) -> int:
    if record.status == "failed" or any(participant.fault for participant in record.participants):
        return 1
    return 0 if record.status == "passed" else 3
