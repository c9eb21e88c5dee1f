"""Holds Slurm nodes. Snakemake's Slurm executor submits the jobs of workflow/hold.smk; this watches and ends them."""

import json
import math
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from seatrial.campaign import images
from seatrial.campaign.config import Node
from seatrial.campaign.processes import Processes, Unreachable, last_words, silence
from seatrial.campaign.routes import Route, slurm_command, srun
from seatrial.model.units import show_duration

WORKFLOW = (Path(__file__).parents[1] / "workflow").resolve()
_CANCEL = ("scancel", "--full", "--signal=KILL")
"""Given the usual SIGTERM, the Snakemake in the job would keep the node for as long as Slurm lets it."""
_ENDED = (
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "COMPLETING", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"),
    *("PREEMPTED", "TIMEOUT", "FORGOTTEN"),
)
"""Any other state, such as one of the many kinds of hold, may yet lead to a running job."""
_OUT_OF_SERVICE = ("down", "drain", "fail", "inval", "future")
_OUTAGE = 5
"""slurmctld may be away for this many times what a connection may be silent for, as it is while it restarts."""
_CLEARING = 900
"""Seconds for which the keeper tries to cancel its jobs, if need be long after the run has ended."""


@dataclass(frozen=True)
class Listing:
    """What sinfo says of a node."""

    partitions: list[str]
    """The default one first."""
    state: str
    gpus: dict[str, int]
    """By type, as 'gpu:a100', or all as 'gpu'."""
    reason: str


def gpus_in(gres: str) -> dict[str, int]:
    """From such as 'gpu:a100:2(S:0,1),gpu:1g.5gb:7(S:0),shard:a100:8'. A MIG profile is a type like any other."""
    counts: Counter[str] = Counter()
    for kind, count in re.findall(r"(?:^|,)(gpu(?::[^:,(]+)??)(?::no_consume)?:(\d+)(?=[,(]|$)", gres):
        counts[kind] += int(count)
    return dict(counts)


def listings() -> dict[str, Listing]:
    """Hidden partitions, in which new nodes are often kept, come after those that the user is shown."""
    found: dict[str, Listing] = {}
    for hidden in ((), ("--all",)):
        command = slurm_command("sinfo", *hidden, "--Node", "--noheader", "--format=%N|%P|%T|%G|%E")
        for line in (line for line in Processes().ask(command).splitlines() if line.count("|") >= 4):
            name, partition, state, gres, reason = line.split("|", 4)
            partitions = found.setdefault(name, Listing([], state, gpus_in(gres), reason)).partitions
            is_default = partition.endswith("*") and not hidden
            if (partition := partition.removesuffix("*")) not in partitions:
                partitions.insert(0 if is_default else len(partitions), partition)
    return found


def nodes_of(partition: str) -> list[str]:
    known = listings()
    if not (names := [name for name, listing in known.items() if partition in listing.partitions]):
        partitions = sorted({each for listing in known.values() for each in listing.partitions})
        raise Unreachable(f"Slurm has no nodes in a partition '{partition}'. It has: {', '.join(partitions)}.")
    return names


def _gpus_on_each(nodes: Sequence[Node], known: Mapping[str, Listing]) -> int:
    return min(sum(known[str(node.host)].gpus.values()) if node.gpus is None else node.gpus for node in nodes)


def request(nodes: Sequence[Node], known: Mapping[str, Listing], seconds: float) -> dict[str, object]:
    """The executor's resources for one job on exactly these nodes. Raises Unreachable if it could never start."""
    hosts, first = [str(node.host) for node in nodes], nodes[0]
    refused = _OUT_OF_SERVICE if first.reservation else (*_OUT_OF_SERVICE, "maint")  # that is a kind of reservation
    for host in hosts:
        if host not in known:
            raise Unreachable(f"Slurm has no node '{host}'")
        if known[host].state.startswith(refused):
            raise Unreachable(f"Slurm lists {host} as {known[host].state}: {known[host].reason}")
    gpus = _gpus_on_each(nodes, known)
    extra = ["--exclusive", *([f"--reservation={first.reservation}"] if first.reservation else [])]
    wanted = {
        "slurm_partition": first.partition or known[hosts[0]].partitions[0],
        "slurm_account": first.account,
        "qos": first.qos,
        "slurm_extra": " ".join([*extra, f"--nodelist={','.join(hosts)}"]),
        "runtime": math.ceil((first.time or seconds) / 60),
        "nodes": len(hosts),
        "mem_mb": 0,  # leaves the choice to SBATCH_MEM_PER_NODE
        "mpi": 0,  # its mere presence keeps the executor from starting a step of its own, which Slurm might refuse
        **({"gres": f"gpu:{gpus}"} if gpus else {"tasks": len(hosts)}),
    }
    return {name: value for name, value in wanted.items() if value is not None}


def step(allocation: str, node: Node, held: Sequence[Node], known: Mapping[str, Listing]) -> Route:
    """Where a node has several types of GPU, Slurm refuses a step that inherits its job's plain count of them."""
    gpus = known[str(node.host)].gpus
    by_type = len(gpus) > 1 and _gpus_on_each(held, known) == sum(gpus.values())
    gres = ",".join(f"{kind}:{count}" for kind, count in gpus.items())
    return srun(allocation, str(node.host), *[f"--gres={gres}"] * by_type)


def _jobs(prefix: str) -> dict[str, tuple[str, str, str]]:
    """The id, state and reason of each of our jobs, by its name."""
    command = slurm_command("squeue", "--me", "--all", "--states=all", "--noheader", "--format=%i|%T|%r|%k|%j")
    lines = Processes().ask(command, seconds=silence()).splitlines()
    rows = (line.split("|", 4) for line in lines if line.count("|") >= 4)
    return {row[3].rpartition("_wildcards_")[2]: (row[0], row[1], row[2]) for row in rows if row[4].startswith(prefix)}


def _cancel(*jobs: str) -> None:
    Processes().ask(slurm_command(*_CANCEL, *jobs), seconds=silence())


class Queue:
    """Jobs submitted together, each known by a name."""

    def __init__(self, requests: Mapping[str, Mapping[str, object]], processes: Processes, log: Path) -> None:
        self._requests, self._processes, self._log = requests, processes, log
        self._prefix = f"seatrial-{os.urandom(4).hex()}"
        self._known: dict[str, tuple[str, str, str]] = {}
        self._polled, self._began, self._polling = 0.0, time.monotonic(), threading.Lock()
        self._answered, self._outage = self._began, ""
        folder = images.cache() / self._prefix  # the jobs must see it, and a home is shared where little else is
        try:
            folder.mkdir(parents=True)
            (folder / "holds.json").write_text(json.dumps({"holds": requests}))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(folder)) from None
        # Not one of `processes`: it must leave stopped jobs the time to report, and may have to outlive this process.
        with log.open("ab") as errors:
            keeper = slurm_command(sys.executable, "-P", "-m", __name__, str(folder))
            self._keeper = subprocess.Popen(
                keeper, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, start_new_session=True
            )

    def _poll(self) -> None:
        """One squeue serves every waiting thread, and the longer the wait the rarer it is."""
        with self._polling:
            is_due = time.monotonic() - self._polled > min(0.5 + (time.monotonic() - self._began) / 20, 15)
            if is_due and not (self._outage or self._processes.stopping):
                try:
                    forgotten = {name: (job[0], "FORGOTTEN", "") for name, job in self._known.items()}
                    self._known, self._answered = forgotten | _jobs(self._prefix), time.monotonic()
                except Unreachable as error:
                    if (away := time.monotonic() - self._answered) > _OUTAGE * silence():
                        self._outage = f"Slurm has not answered for {show_duration(round(away))}: {error}"
                self._polled = time.monotonic()

    def _refusal(self, name: str) -> str | None:
        nodes = re.escape(str(self._requests[name]["slurm_extra"]))
        log = self._log.read_text(errors="replace")
        refused = re.search(rf"The error message was '([^']*)'\.\s+sbatch call:\s+.*{nodes}\s", log)
        return " ".join(refused[1].split()) if refused else None

    def _executor_ended(self) -> bool:
        assert self._keeper.stdout
        waiter = select.poll()  # `select` takes no descriptor above 1,023
        waiter.register(self._keeper.stdout)
        return bool(waiter.poll(0))

    def _breakdown(self) -> str | None:
        if not self._executor_ended():
            return None
        failed = re.search(r"Job submission failed with exception: (.*)", self._log.read_text(errors="replace"))
        with self._log.open("rb") as errors:
            return failed[1] if failed else last_words(errors, "the executor ended")

    def wait(self, name: str, seconds: float) -> str:
        """The job's id, once it runs."""
        while not self._processes.stopping:
            self._poll()
            job, state, reason = self._known.get(name, ("", "unsubmitted", ""))
            if self._outage:
                raise Unreachable(self._outage)
            if state == "RUNNING" and reason != "Prolog":  # no step starts before the site's prolog is over
                return job
            if has_ended := state in _ENDED:
                time.sleep(3)  # squeue also lists a job that was refused, and may do so before the log says why
            breakdown = None if job else self._breakdown()
            if (has_ended or not job) and (refusal := self._refusal(name) or breakdown):
                raise Unreachable(f"Slurm did not take its job: {refusal}")
            if has_ended:
                hint = f". Does the node see {images.cache()} and {sys.prefix}?" if state == "FAILED" else ""
                raise Unreachable(f"its Slurm job {job} ended unused, as {state.lower()}{hint}")
            if time.monotonic() - self._began > seconds:
                raise Unreachable(f"its Slurm job was still {state.lower()} ({reason}) after {show_duration(seconds)}")
            time.sleep(0.2)
        raise Unreachable("interrupted")

    def release(self, name: str) -> None:
        if name in self._known and not self._outage:
            with suppress(Unreachable):  # closing cancels it again
                _cancel(self._known[name][0])

    def close(self) -> None:
        assert self._keeper.stdin and self._keeper.stdout
        if not self._keeper.stdin.closed:
            self._keeper.stdin.close()
            self._keeper.stdout.close()
            with suppress(subprocess.TimeoutExpired):
                self._keeper.wait(silence() / 4)


def _keep(folder: Path) -> None:
    """Run the executor until input ends, as it does when the controller dies. Then leave no job behind."""
    command = [sys.executable, "-m", "snakemake", "--snakefile", WORKFLOW / "hold.smk", "--configfile", "holds.json"]
    command += ["--workflow-profile", WORKFLOW / "profiles/slurm", "--slurm-jobname-prefix", folder.name]
    executor = subprocess.Popen(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | {"SBATCH_MEM_PER_NODE": "0"},  # all of it
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        start_new_session=True,
    )
    while executor.poll() is None and not select.select([0], [], [], 0.5)[0]:
        pass
    with suppress(ProcessLookupError):
        os.killpg(executor.pid, signal.SIGKILL)
    os.dup2(2, 1)  # the end of its output tells the controller
    sys.stdin.read()  # an executor that has lost track of its jobs is no reason to end the measurements in them
    deadline, pause = time.monotonic() + _CLEARING, 0.3
    while time.monotonic() < deadline:  # again and again, for a submission under way or a slurmctld that is away
        time.sleep(pause := min(pause * 1.2, 10))
        with suppress(Unreachable):
            if not (left := [job for job, state, _ in _jobs(folder.name).values() if state not in _ENDED]):
                break
            _cancel(*left)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _keep(Path(sys.argv[1]))
