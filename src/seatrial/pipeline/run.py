"""One run of the workflow. Each rule calls one method here, in a thread of Snakemake's process.

Snakemake sees only files under `work`, a folder that is new for every run. So it can neither delete a measurement
nor trust a stale one, and nothing that a killed run leaves behind gets in the next one's way.
"""

import gc
import json
import os
import shutil
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import IO, Any

from seatrial.analysis import versions
from seatrial.analysis.evidence import subject_of
from seatrial.analysis.findings import EXIT_CODES
from seatrial.analysis.judge import Judgement, check_settings, judge
from seatrial.campaign import pending, store
from seatrial.campaign.fleet import Fleet
from seatrial.campaign.launch import NO_RECORD
from seatrial.campaign.plan import Plan, Task, check_limits_match, lose, plan_group, plan_node
from seatrial.campaign.processes import Processes, Unreachable
from seatrial.model.base import InputError
from seatrial.model.system import System
from seatrial.pipeline.attempts import attempt, new_run_name
from seatrial.pipeline.progress import Display
from seatrial.pipeline.request import Request, Step


def _stage(method: Callable[..., None]) -> Callable[..., None]:
    """After a stage has met a problem the others do nothing, and the last rule reports it without a traceback."""

    @wraps(method)
    def guarded(run: "Run", log: str, *arguments: Any) -> None:
        with run.guard(Path(log)):
            if run.problem is None:
                run.open()
                method(run, *arguments)

    return guarded


def _explained(error: BaseException, results: Path) -> BaseException:
    """A failed write names no file. Snakemake names one from within `work`, at times inside its own error."""
    cause = error.__context__ if type(error).__name__ == "WorkflowError" else error
    if not (isinstance(cause, OSError) and cause.strerror):
        return error
    if cause.filename and Path(str(cause.filename)).is_absolute():
        return cause
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()  # Snakemake copies the workflow there
    suspects = [results] if cause.filename else [results, cache]
    full = [each for each in suspects if each.exists() and shutil.disk_usage(each).free < 2**20]
    return OSError(cause.errno, cause.strerror, " or ".join(map(str, full or suspects)))


class Run:
    """A `place` is a node, or the name of a group of nodes that a workload spans."""

    def __init__(self, request: Request) -> None:
        self.request, self.campaign = request, request.campaign
        self.name = new_run_name()
        self.results = request.results.absolute()
        self.processes, self.display = Processes(), Display()
        self.problem: BaseException | None = None
        self.judgement: Judgement | None = None
        self.version: Path | None = None
        self._logs = self.results / "logs" / self.name
        self._fleet = Fleet(self.campaign, self.processes, self._logs, self.display.say)
        self._lock: IO[str] | None = None
        self._mutex = threading.Lock()
        self._systems: dict[str, System] = {}
        self._lost: dict[str, str] = {}
        self._plans: dict[str, Plan] = {}
        self._steps: dict[str, list[Step]] = {}
        self._measured: set[str] = set()

    def work(self, *parts: str) -> str:
        """A path for the workflow's own files, relative to Snakemake's working directory."""
        return os.path.relpath(self.results.joinpath(".work", self.name, *parts))

    @contextmanager
    def guard(self, log: Path | None = None) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:  # Snakemake would wait for ever on a thread that exits
            self.problem = self.problem or _explained(error, self.results)
            self.processes.stop()
            if log and not isinstance(error, InputError | OSError):
                log.write_text(traceback.format_exc())

    def open(self) -> None:
        """Take the results for this run, clear away what earlier runs left, and read the store."""
        with self._mutex:
            if not self._lock:
                self._lock = store.lock(self.results)
                gc.set_threshold(100_000, 1000)  # records are many and stay, so searching them for cycles is waste
                for old in (self.results / ".work").glob("*"):
                    if old.name != self.name:
                        shutil.rmtree(old, ignore_errors=True)
                self._store = store.Store(self.results)
                pending.recover(self._store)
                check_settings(self.campaign, self.results)

    def close(self) -> None:
        self._fleet.close()
        self.display.close()
        if self._lock:
            self._lock.close()

    def _lose(self, node: str, cause: str) -> None:
        self._lost[node] = cause
        self._fleet.release(node)
        self.display.say(f"{node}: untested: {cause}", like="incomplete")

    def _on_node(self, node: str, action: Callable[[str], object]) -> None:
        if node not in self._lost:
            try:
                action(node)
            except Unreachable as error:
                self._lose(node, str(error))

    @_stage
    def reach(self, node: str) -> None:
        self._on_node(node, self._fleet.reach)

    @_stage
    def image(self, node: str) -> None:
        self._on_node(node, self._fleet.equip)

    @_stage
    def probe(self, node: str, output: str) -> None:
        self._on_node(node, lambda _: self._systems.update({node: self._fleet.probe(node, self.campaign.subjects)}))
        if not self.processes.stopping:
            store.keep_probe(self.results, self.campaign.config.campaign, node, self._systems.get(node))
        Path(output).write_text(self._systems[node].model_dump_json(indent=1) if node in self._systems else "null")

    def _schedule(self, place: str, tasks: Sequence[Task]) -> None:
        self._steps[place] = list(self.request.steps(tasks, self._systems, self._store))

    @_stage
    def plan(self, node: str, output: str) -> None:
        if not self.request.measure and (last := store.last_probe(self.results, self.campaign.config.campaign, node)):
            self._systems[node] = last
        system = self._systems.get(node)
        if not system:
            self._lost.setdefault(node, "this campaign has no probe of it")
        plan = plan_node(self.campaign, node, system) if system else Plan(node, None)
        for gap in plan.gaps if self.request.measure else ():
            self.display.say(f"{node} {gap.device}: untested: {gap.cause}. {gap.remedy}", like="incomplete")
        self._schedule(node, plan.tasks)
        with self._mutex:  # the last node of a group, or of all, to get here does what needs them all
            self._plans[node] = plan
            for group in self.campaign.groups.values():
                if node in group.nodes and all(member in self._plans for member in group.nodes):
                    self._schedule(group.name, plan_group(self.campaign, group, self._plans))
            if len(self._plans) == len(self.campaign.nodes) and not self._lost:
                check_limits_match(self.campaign, self._plans.values())
        steps = [
            {"key": step.task.key, "job": subject_of(step.task.job), "why": step.why} for step in self._steps[node]
        ]
        Path(output).write_text(json.dumps(steps, indent=1))

    def _take(self, place: str, steps: Sequence[tuple[int, Step]]) -> None:
        given_up = set()
        for number, step in steps:
            job = step.task.job
            if self.processes.stopping or step.task.key in given_up or not self._lost.keys().isdisjoint(job.nodes):
                continue
            log = self._logs / place / f"{number}-{job.workload}.log"
            record = attempt(job, step.why, self._fleet.measure, self._store, log, self.display)
            self._measured.add(record.key)
            if record.status != "passed":  # its remaining repeats would bury that
                given_up.add(record.key)
            for each in record.participants:
                if NO_RECORD in str(each.reason) and self.campaign.nodes[each.node].via != "local":
                    self._lose(each.node, "the connection was lost during a job")

    @_stage
    def measure(self, place: str, workload: str) -> None:
        steps = [(number, step) for number, step in enumerate(self._steps[place]) if step.task.job.workload == workload]
        group = self.campaign.groups.get(place)
        if not group:
            self._take(place, steps)
        elif steps and not self.processes.stopping and self._lost.keys().isdisjoint(group.nodes):
            try:
                with self._fleet.hold(group.nodes, sum(step.task.job.timeout for _, step in steps)):
                    self._take(place, steps)
            except Unreachable as error:
                for node in group.nodes:
                    self._lose(node, f"its nodes could not be had together for {workload}: {error}")

    @_stage
    def release(self, node: str) -> None:
        self._fleet.release(node)

    @_stage
    def judge(self, output: str) -> None:
        self._fleet.close()
        self.display.close()
        plans = [self._plans[node] for node in sorted(self.campaign.nodes)]
        plans = [lose(plan, self._lost[plan.node]) if plan.node in self._lost else plan for plan in plans]
        now = datetime.now(UTC)
        self.judgement = judge(self.campaign, plans, self._store, now, self._measured, self.processes.stopping)
        self._identity = versions.identify(self.judgement)
        self.version = versions.find(self.results / self.campaign.config.campaign, self._identity)
        Path(output).write_text(json.dumps({"verdict": self.judgement.verdict, "identity": self._identity}))

    @_stage
    def tables(self) -> None:
        if self.judgement and not self.version:  # else this very content has been published before
            from seatrial.analysis.junit import write_junit
            from seatrial.analysis.tables import write_tables
            from seatrial.exchange import snapshot

            write_tables(self.judgement, Path(self.work("version")))
            write_junit(self.judgement, Path(self.work("version", "verdicts.xml")))
            snapshot.keep(self.judgement, self._store, Path(self.work("version")))

    @_stage
    def report(self, output: str) -> None:
        if self.judgement and not self.version:
            from seatrial.report.page import write_page

            write_page(self.judgement, Path(output))

    @_stage
    def publish(self) -> None:
        assert self.judgement
        home, draft = self.results / self.campaign.config.campaign, Path(self.work("version"))
        self.version = self.version or versions.publish(home, draft, self.judgement, self._identity)
        versions.point_latest_at(self.version)

    @property
    def exit_code(self) -> int:
        if isinstance(self.problem, InputError | OSError):
            return 2
        is_published = self.judgement and self.version and not self.problem
        return EXIT_CODES[self.judgement.verdict if self.judgement and is_published else "incomplete"]
