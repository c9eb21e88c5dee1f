"""Runs the node-side command on each node of a job, keeps them in step, and always comes back with a record."""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from seatrial import workloads
from seatrial.campaign.merge import merge
from seatrial.campaign.processes import Process, Processes, Unreachable, last_words, silence
from seatrial.campaign.runtimes import Runner, exports
from seatrial.model.base import date_of
from seatrial.model.job import Job, Seat
from seatrial.model.messages import Assignment, Lane, Message, Point
from seatrial.model.outcome import Check
from seatrial.model.record import Participant, Record
from seatrial.model.system import System
from seatrial.node.account import INTERRUPTED

_PATIENCE = 4
"""A node speaks every second. It is given up after this many times what a connection may be silent for."""
_HEARTBEAT = 1
NO_RECORD = "the node gave no record"

Show = Callable[[Sequence[Lane]], None]


def probe(processes: Processes, runner: Runner, names: Iterable[str], log: Path | None = None) -> System:
    gpu = bool(runner.image and runner.image.flavour != "cpu")
    try:
        answer = processes.ask(
            runner.command(("probe", *names), gpu), f"{exports(runner.environment)}\n".encode(), log=log
        )
        system = System.model_validate_json(answer[answer.find('{"probed_at"') :])  # after whatever a login prints
        return system.model_copy(update={"probed_at": datetime.now(UTC)})
    except (Unreachable, ValidationError) as error:
        raise Unreachable(f"the probe failed: {error}") from None


class _Conductor:
    """Tells the nodes of one job when each may go on."""

    def __init__(self, nodes: Mapping[str, Process]) -> None:
        self._nodes = nodes
        self._order = sorted(nodes)
        self._at: dict[Point, set[str]] = {"turn": set(), "locked": set(), "idle": set(), "ready": set()}
        self._told: set[tuple[str, Point]] = set()
        self._proxies: dict[str, list[str]] = {}
        self._ended: set[str] = set()

    def _tell(self, nodes: Iterable[str], point: Point) -> None:
        for node in nodes:
            if (node, point) not in self._told:
                self._told.add((node, point))
                self._nodes[node].tell(Message(point=point, proxies=self._proxies).model_dump_json())

    @property
    def has_started(self) -> bool:
        return len(self._at["idle"]) == len(self._nodes)

    def arrive(self, node: str, point: Point | None, proxies: Mapping[str, list[str]]) -> None:
        """Without a point, the node has ended."""
        (self._at[point] if point else self._ended).add(node)
        self._proxies |= proxies
        self._tell(self._at["turn"].intersection(self._order[len(self._at["locked"]) :][:1]), "turn")
        if self.has_started:
            self._tell(self._order, "idle")
        if len(self._at["ready"] | self._ended) == len(self._nodes):
            self._tell(self._at["ready"], "ready")


def _listen(node: str, process: Process, inbox: "queue.SimpleQueue[tuple[str, Message | None]]") -> None:
    """Up to its record, which must not wait for a process that cannot end."""
    with suppress(OSError, ValueError):  # its output was closed from this end
        for line in process.lines():
            process.allow(_PATIENCE * silence())
            with suppress(ValidationError):  # a heartbeat, a login's greeting, or a line cut short by the node's death
                inbox.put((node, message := Message.model_validate_json(line[line.find(b"{") :])))
                if message.record:
                    break
    inbox.put((node, None))


def unfinished(job: Job, started: datetime, reason: str, lanes: Sequence[Lane] = ()) -> Record:
    """The record of a job that gave none. A fault that it had reported still counts."""
    heard = {(lane.node, lane.device): lane for lane in lanes}

    def outcome(seat: Seat) -> dict[str, object]:
        lane = heard.get((seat.device.node, seat.device.name))
        if lane and lane.wrong:
            why, check = f"wrong result: {lane.wrong}; then {reason}", Check(passed=False, detail=lane.wrong)
            return {"status": "failed", "reason": why, "fault": True, "check": check}
        if lane and lane.broke:
            return {"status": "error", "reason": f"{lane.broke}; then {reason}", "fault": True}
        return {"status": "error", "reason": reason}

    return Record.of(job, started, [Participant.at(rank, seat, **outcome(seat)) for rank, seat in enumerate(job.seats)])


def _received(job: Job, record: Record, was_hung_up: bool) -> Record:
    """A node's record by the controller's clock, which is the one that judges its age. A new node's is often wrong."""
    cause = "stopped on the node: by a signal, as when a scheduler ends a job, or by a silent connection"
    participants = [
        each.model_copy(update={"reason": cause}) if each.reason == INTERRUPTED and not was_hung_up else each
        for each in record.participants
    ]
    started = datetime.now(UTC) - (record.finished_at - record.started_at)
    return Record.of(job, started, participants, record.metrics, record.telemetry)


def measure(processes: Processes, runners: Mapping[str, Runner], job: Job, log: Path, show: Show) -> Record:
    began, nodes = time.monotonic(), job.nodes
    inbox: queue.SimpleQueue[tuple[str, Message | None]] = queue.SimpleQueue()
    records: dict[str, Record] = {}
    lanes: dict[str, Sequence[Lane]] = dict.fromkeys(nodes, ())
    log.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        running, errors = {}, {}
        for node in nodes:
            errors[node] = stack.enter_context(
                (log if len(nodes) == 1 else log.with_suffix(f".{node}.log")).open("a+b")
            )
            gpu = any(job.seats[rank].device.gpu for rank in job.ranks_on(node))
            command = runners[node].command(["measure"], gpu)
            running[node] = stack.enter_context(processes.start(command, errors[node], _PATIENCE * silence()))
            threading.Thread(target=_listen, args=(node, running[node], inbox), daemon=True).start()
        for node, process in running.items():
            process.tell(exports(runners[node].environment))
            process.tell(Assignment(job=job, node=node, silence=runners[node].route.silence).model_dump_json())
        conductor, waiting, beaten, first_out = _Conductor(running), set(nodes), time.monotonic(), None
        while waiting:
            if time.monotonic() > beaten + _HEARTBEAT:
                beaten = time.monotonic()
                for node in (node for node in waiting if runners[node].route.silence):
                    running[node].tell("")
            try:
                node, message = inbox.get(timeout=_HEARTBEAT)
            except queue.Empty:
                continue
            if message is None:
                waiting.remove(node)
                if node not in records:
                    cause = f"{NO_RECORD}: {last_words(errors[node], running[node].end())}"
                    reason = INTERRUPTED if processes.stopping else cause
                    records[node] = unfinished(job, date_of(began), reason, lanes[node])
                conductor.arrive(node, None, {})
                is_well = all(
                    records[node].participants[rank].status in ("passed", "failed") for rank in job.ranks_on(node)
                )
                if not first_out and not is_well and (not conductor.has_started or workloads.of(job).mpi):
                    first_out = node  # the others would wait for it in vain
                    for other in waiting:
                        running[other].hang_up()
            elif message.record:
                records[node] = _received(job, message.record, processes.stopping or bool(first_out))
            elif message.point:
                conductor.arrive(node, message.point, message.proxies)
            else:
                lanes[node] = message.lanes
                show([lane for own in lanes.values() for lane in own])
    return merge(job, date_of(began), records, None if processes.stopping else first_out)
