"""A process that runs Snakemake's Slurm executor on workflow/hold.smk, and cancels its jobs however the run ends."""

import os
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from seatrial.campaign.processes import Processes, Unreachable, silence
from seatrial.campaign.routes import slurm_command

WORKFLOW = (Path(__file__).parents[1] / "workflow").resolve()
_CANCEL = ("scancel", "--full", "--signal=KILL")
"""Given the usual SIGTERM, the Snakemake in the job would keep the node for as long as Slurm lets it."""
ENDED = (
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "COMPLETING", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"),
    *("PREEMPTED", "TIMEOUT", "FORGOTTEN"),
)
"""Any other state, such as one of the many kinds of hold, may yet lead to a running job."""
_CLEARING = 900
"""Seconds for which the keeper tries to cancel its jobs, if need be long after the run has ended."""


def own_jobs(prefix: str) -> dict[str, tuple[str, str, str]]:
    """The id, state and reason of each of our jobs, by its name."""
    command = slurm_command("squeue", "--me", "--all", "--states=all", "--noheader", "--format=%i|%T|%r|%k|%j")
    lines = Processes().ask(command, seconds=silence()).splitlines()
    rows = (line.split("|", 4) for line in lines if line.count("|") >= 4)
    return {row[3].rpartition("_wildcards_")[2]: (row[0], row[1], row[2]) for row in rows if row[4].startswith(prefix)}


def cancel(*jobs: str) -> None:
    Processes().ask(slurm_command(*_CANCEL, *jobs), seconds=silence())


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
            if not (left := [job for job, state, _ in own_jobs(folder.name).values() if state not in ENDED]):
                break
            cancel(*left)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _keep(Path(sys.argv[1]))
