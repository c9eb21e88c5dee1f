"""Sees one job through to a record, whether its processes finish, crash or hang."""

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from typing import Protocol, TypeVar

from seatrial import workloads
from seatrial.model.base import date_of
from seatrial.model.job import Job
from seatrial.model.key import changes, fingerprint
from seatrial.model.messages import Lane
from seatrial.model.outcome import Vital
from seatrial.model.record import Record
from seatrial.model.system import Gpu
from seatrial.model.units import show_duration
from seatrial.node import cards, hydra, lock, mpi
from seatrial.node.account import INTERRUPTED
from seatrial.node.crew import Crew
from seatrial.node.events import Event
from seatrial.node.health import Examination
from seatrial.node.ledger import Ledger
from seatrial.node.line import Line
from seatrial.node.probe import probe
from seatrial.node.telemetry import TICK, Telemetry

_SHOW_EVERY = 0.5
_STRAGGLER = 60
"""Seconds for which ready processes wait for the rest before they start without them."""
_DRIVER_PATIENCE = 60
_PAUSE = 10
"""A supervisor that misses this many seconds was stopped: with a suspended job, say, or a migrating guest."""
_MPI_PARTING = 5
"""Seconds for ranks to end by themselves. Ending them sooner would end other nodes' before they have reported."""

Show = Callable[[tuple[Lane, ...]], None]
Stopped = Callable[[], bool]
T = TypeVar("T")


class Team(Protocol):
    def hear(self, seconds: float) -> Iterable[Event]: ...
    def release(self) -> None: ...
    def dismiss(self) -> None: ...


def _log(text: str) -> None:
    print(f"{datetime.now():%H:%M:%S} {text}", file=sys.stderr, flush=True)


def _ask_each(questions: Mapping[int, Callable[[], T]], meanwhile: Callable[[], None]) -> dict[int, T]:
    """The answers that come in time. A call into the driver can hang with its card."""
    answers: dict[int, T] = {}
    threads = [
        threading.Thread(target=lambda rank=rank, ask=ask: answers.update({rank: ask()}), daemon=True)
        for rank, ask in questions.items()
    ]
    deadline = time.monotonic() + _DRIVER_PATIENCE
    for thread in threads:
        thread.start()
    for thread in threads:
        while thread.is_alive() and time.monotonic() < deadline:
            meanwhile()
            thread.join(_SHOW_EVERY)
    return dict(answers)


def _gpus(job: Job, node: str) -> dict[int, Gpu]:
    return {rank: gpu for rank in job.ranks_on(node) if (gpu := job.seats[rank].device.gpu)}


def _drift(job: Job, node: str) -> str | None:
    """What has changed since the probe that the job's key comes from."""
    devices = (job.seats[rank].device.name for rank in job.ranks_on(node))
    system = probe(job.subjects)
    now = fingerprint(node, system, job.workload, devices)
    now |= job.command.fingerprint(node, system) if job.command else {}
    planned = {name: value for name, value in job.conditions.items() if name.startswith(f"{node}/")}
    return "; ".join(changes(planned, now)[:5]) or None


def _wait(job: Job, line: Line, busy: Callable[[], T], stage: str) -> T:
    """Ask `busy` until it gives nothing or the job's patience ends, and return its last answer."""
    deadline = time.monotonic() + job.wait
    devices = dict.fromkeys(job.seats[rank].device.name for rank in job.ranks_on(line.node))
    while (answer := busy()) and (left := deadline - time.monotonic()) > 0 and not line.stopped():
        line.show(tuple(Lane(node=line.node, device=device, stage=stage, seconds_left=left) for device in devices))
        time.sleep(TICK)
    return answer


def _busy_cards(job: Job, node: str) -> dict[int, str]:
    tenants = {rank: cards.tenants(gpu) for rank, gpu in _gpus(job, node).items()}
    waited = show_duration(job.wait)
    return {rank: f"in use by {', '.join(who.values())}, still after {waited}" for rank, who in tenants.items() if who}


def _note_intruders(job: Job, gpus: Mapping[int, Gpu], ledger: Ledger, done: threading.Event) -> None:
    ours = Counter(gpu.uuid for gpu in gpus.values())
    # MPI ranks open their neighbours' cards. Ids cannot be compared, as NVML gives the host's inside a container.
    allowed = dict.fromkeys(ours, len(gpus)) if workloads.of(job).mpi else ours
    while gpus and not job.command and not done.wait(1):  # a command may start any number of processes
        for rank, gpu in gpus.items():
            if len(tenants := cards.tenants(gpu)) > allowed[gpu.uuid]:
                ledger.disturbed[rank] = f"shared with another program; it ran {', '.join(tenants.values())}"


def _is_bad_news(event: Event) -> bool:
    return bool(
        event.wrong or (event.crash and event.crash.by_device) or (event.sample and not event.sample.check.passed)
    )


def watch(
    job: Job,
    team: Team,
    absent: Mapping[int, str],
    show: Show,
    stopped: Stopped,
    node: str | None = None,
    others_ready: Callable[[], bool] = lambda: True,
) -> Record:
    """Follow processes that have been started until they are over, the time is up or `stopped` says so."""
    zero = time.monotonic()
    workload, here = workloads.of(job), node or job.nodes[0]
    telemetry = Telemetry(seat.device for seat in job.seats if seat.device.node == here)
    ledger = Ledger(job, workload, telemetry, absent)
    examined = {rank: gpu for rank, gpu in _gpus(job, here).items() if workload.health and rank not in absent}
    done = threading.Event()
    threading.Thread(target=_note_intruders, args=(job, _gpus(job, here), ledger, done), daemon=True).start()
    now = ticked = shown = 0.0
    is_stopped = False

    def show_lanes() -> None:
        show(ledger.lanes(now))

    try:
        examinations = _ask_each({rank: partial(Examination, gpu) for rank, gpu in examined.items()}, show_lanes)
        while not (is_stopped or now >= job.timeout or all(account.is_over for account in ledger.accounts.values())):
            is_stopped, asked = stopped(), time.monotonic()  # what was said before the stop is still heard
            events = list(team.hear(max(ticked + TICK - now, 0)))
            if (missed := time.monotonic() - asked) > _PAUSE:
                ledger.disturbed |= dict.fromkeys(ledger.accounts, f"the job was paused for {show_duration(missed)}")
            before, now = now, time.monotonic() - zero
            if now - before > _PAUSE:
                ledger.excuse(now - before)
            for event in events:
                ledger.hear(event, now)
                if event.sample or event.wrong or (event.crash and ledger.accounts[event.rank].crash):
                    _log(event.model_dump_json(exclude_defaults=True))
            living = [account for account in ledger.accounts.values() if not account.is_over]
            ready = [account for account in living if account.stage == "ready"]
            is_late = ready and now - min(each.stage_began for each in ready) > _STRAGGLER
            if is_late or (ready and len(ready) == len(living) and others_ready()):
                team.release()
            if now >= ticked + TICK:
                ledger.tick(ticked := now)
            if now >= shown + _SHOW_EVERY or any(map(_is_bad_news, events)):
                show(ledger.lanes(shown := now))
    finally:
        done.set()
        team.dismiss()
        telemetry.close()
    counters = _ask_each({rank: partial(each.finish, now) for rank, each in examinations.items()}, show_lanes)
    silence = f"the driver gave no answer in {_DRIVER_PATIENCE}s"
    for rank in examined.keys() - counters.keys():  # a fault only if it did answer before the load
        counters[rank] = [Vital(name="card", state="fault" if rank in examinations else "unknown", evidence=silence)]
    return ledger.record(date_of(zero), now, is_stopped, counters)


def _obstacle(job: Job, line: Line, node_lock: int) -> tuple[str | None, dict[int, str]]:
    """Take the node and wait for its cards. Gives the reason why the job cannot run, or else any busy cards."""
    line.meet("turn")  # nodes take their locks in the order of their names, so that two jobs cannot deadlock
    if _wait(job, line, lambda: not lock.try_lock(node_lock), "waiting for another measurement"):
        return f"another measurement still holds the node after {show_duration(job.wait)}", {}
    line.arrive("locked")
    busy = _wait(job, line, lambda: _busy_cards(job, line.node), "waiting for an idle card")
    if drift := _drift(job, line.node):
        return f"the node changed after it was probed: {drift}", {}
    if busy and workloads.of(job).mpi:
        return "; ".join(sorted({f"{job.seats[rank].device.name} is {why}" for rank, why in busy.items()})), {}
    return None, busy


def measure(job: Job, line: Line) -> Record:
    """Run this node's share of a job in child processes. In its record, other nodes' participants are skipped."""
    began, own = time.monotonic(), job.ranks_on(line.node)
    _log(f"{job.workload} {job.options} on {line.node} {', '.join(job.seats[rank].device.name for rank in own)}")
    uses_mpi, spans_nodes = workloads.of(job).mpi, len(job.nodes) > 1
    with ExitStack() as stack:
        stack.callback(os.close, node_lock := lock.open_lock())
        reason, absent = _obstacle(job, line, node_lock)
        if not reason:
            leads = uses_mpi and spans_nodes and line.node == job.nodes[0]
            proxies = line.meet("idle", stack.enter_context(hydra.manager(job)) if leads else {})
        if reason or line.stopped():
            why = INTERRUPTED if line.stopped() else str(reason)
            return Record.without_result(job, date_of(began), "skipped", why)
        crew = Crew(patience=_MPI_PARTING if uses_mpi and spans_nodes else 0)
        if not uses_mpi:
            crew.start_workers(job, (rank for rank in own if rank not in absent))
        elif job.command:  # it starts its own ranks
            crew.start_workers(job, own[:1])
        elif spans_nodes:
            crew.start(own[0], lambda pipe: hydra.become_proxy(job, proxies[line.node], pipe))
        else:
            crew.start(0, lambda pipe: mpi.become_launcher(job, pipe))
        absent |= {rank: "on another node" for rank in range(len(job.seats)) if rank not in own}
        record = watch(job, crew, absent, line.show, line.stopped, line.node, lambda: uses_mpi or line.arrive("ready"))
        for participant in (record.participants[rank] for rank in own):
            _log(f"{line.node} {participant.device} {participant.status} {participant.reason or ''}")
        return record
