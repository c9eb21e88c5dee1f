"""MPI across nodes, through the manual launcher of MPICH's process manager, Hydra.

The first node runs mpiexec, which only prints how to start a proxy on each node. Each node's supervisor starts its
own. So nodes need no SSH between them, and ranks run wherever their supervisor does: in its image and allocation.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

from seatrial.model.job import Job
from seatrial.node import mpi, worker

# Ranks take these variables from their node's proxy, and write to its supervisor instead of to mpiexec.
_RANK = 'exec "$SEATRIAL_PYTHON" -P -m seatrial.node rank "$SEATRIAL_JOB" >>"$SEATRIAL_PIPE" 2>&1'


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(("SLURM_", "PMI", "PBS_", "LSB_"))}


@contextmanager
def manager(job: Job) -> Iterator[dict[str, list[str]]]:
    """Runs mpiexec, and gives the arguments of each node's proxy."""
    hosts = ",".join(f"node{index}:{len(job.ranks_on(node))}" for index, node in enumerate(job.nodes))
    address = os.environ.get("SEATRIAL_ADDRESS") or socket.gethostname()
    flags = ["-launcher", "manual", "-localhost", address, "-hosts", hosts, "-genvnone", "-wdir", "/"]
    with subprocess.Popen(
        [mpi.WHEEL / "mpiexec", *flags, "-n", str(len(job.seats)), "/bin/sh", "-c", _RANK],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        env=_environment(),
        preexec_fn=worker.die_with_parent,
    ) as mpiexec:
        try:
            lines = takewhile(lambda line: line.startswith("HYDRA_LAUNCH:"), mpiexec.stdout or ())
            arguments = [line[line.index(" --control-port") :].split() for line in lines]
            yield dict(zip(job.nodes, arguments, strict=True))
        finally:
            mpiexec.kill()


def become_proxy(job: Job, arguments: list[str], pipe: int) -> None:
    """Replace this process with the proxy that starts this node's ranks, which write their events to `pipe`."""
    os.dup2(pipe, 1)
    pipe_path = f"/proc/{os.getpid()}/fd/1"
    given = {"SEATRIAL_PYTHON": sys.executable, "SEATRIAL_JOB": mpi.lend(job), "SEATRIAL_PIPE": pipe_path}
    proxy = mpi.WHEEL / "hydra_pmi_proxy"
    os.execve(proxy, [str(proxy), *arguments], _environment() | given)
