"""Holds Slurm nodes: starts the keeper that submits their jobs, and waits for each to run."""

import json
import os
import re
import select
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from seatrial.campaign import images, slurm_keeper
from seatrial.campaign.processes import Processes, Unreachable, last_words, silence
from seatrial.campaign.routes import slurm_command
from seatrial.campaign.slurm_keeper import ENDED, cancel, own_jobs
from seatrial.model.units import show_duration

_OUTAGE = 5
"""slurmctld may be away for this many times what a connection may be silent for, as it is while it restarts."""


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
            keeper = slurm_command(sys.executable, "-P", "-m", slurm_keeper.__name__, str(folder))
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
                    self._known, self._answered = forgotten | own_jobs(self._prefix), time.monotonic()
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
            if has_ended := state in ENDED:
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
                cancel(self._known[name][0])

    def close(self) -> None:
        assert self._keeper.stdin and self._keeper.stdout
        if not self._keeper.stdin.closed:
            self._keeper.stdin.close()
            self._keeper.stdout.close()
            with suppress(subprocess.TimeoutExpired):
                self._keeper.wait(silence() / 4)
