"""Ways to run a shell command on a node. What the command runs in is a separate matter: see `runtimes`."""

import os
import re
import shlex
from dataclasses import dataclass

from seatrial.campaign.processes import silence

_NOT_FOR_SLURM = re.compile(
    r"SLURM_(?!CONF|JWT|CLUSTERS)|(SRUN|SQUEUE|SINFO|SCANCEL)_|SBATCH_(MEM|GPUS|EXPORT|WAIT$)|CUDA_VISIBLE_DEVICES$"
)
"""Slurm's commands read these as options. They are the user's taste in listings, or describe a job that we are in."""


@dataclass(frozen=True)
class Route:
    prefix: tuple[str, ...] = ()
    reparses: bool = False
    """The far side joins the words and gives them to a shell."""
    silence: float | None = None
    """Seconds after which both ends take a silent connection for dead."""

    def command(self, script: str) -> list[str]:
        words = ["sh", "-c", script]
        return [*self.prefix, *([shlex.join(words)] if self.reparses else words)]


def ssh(host: str) -> Route:
    """The user's own config, keys and host-key checking apply. It only may not prompt, or wait without end."""
    seconds = silence()
    alive = (f"ServerAliveInterval={max(seconds // 3, 1)}", "ServerAliveCountMax=3", f"ConnectTimeout={seconds}")
    # ssh refuses a command for a host whose config has one, such as a tmux to attach to.
    options = (word for option in ("BatchMode=yes", "RemoteCommand=none", *alive) for word in ("-o", option))
    return Route(("ssh", "-T", *options, "--", host), reparses=True, silence=seconds)


def slurm_command(*words: str) -> tuple[str, ...]:
    unset = [f"--unset={name}" for name in os.environ if _NOT_FOR_SLURM.match(name)]
    return ("env", *unset, *words) if unset else words


def srun(allocation: str, host: str, *more: str) -> Route:
    """A step with all of one node of a running job."""
    flags = ("--overlap", "--whole", "--nodes=1", "--ntasks=1", "--cpu-bind=none", "--mpi=none", "--chdir=/")
    place = (f"--jobid={allocation}", f"--nodelist={host}")
    return Route(slurm_command("srun", *place, "--quiet", "--unbuffered", *flags, *more))


def tethered(script: str) -> str:
    """`script`, made to end with everything that it started as soon as its input does."""
    watch = "{ cat >/dev/null; kill 0; } <&3 >/dev/null 2>&1 & watch=$! "
    return f"exec 3<&0; {watch}; ( {script} ) </dev/null; code=$?; kill $watch; exit $code"
