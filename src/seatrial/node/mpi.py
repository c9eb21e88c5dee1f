"""Starts a job's MPI ranks, and is the program that each of them runs."""

import os
import shutil
import signal
import sys
import sysconfig
from pathlib import Path
from typing import Any

from seatrial.model.job import Job
from seatrial.node import worker
from seatrial.node.events import Crash, Emit, Event
from seatrial.node.streams import in_memory

WHEEL = Path(sysconfig.get_path("scripts"))
_PLACES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)


def place_in_launcher() -> tuple[int, int] | None:
    """This process's rank and the number of ranks, as told by the mpiexec or srun that started it."""
    for rank, size in _PLACES:
        if rank in os.environ and size in os.environ:
            return int(os.environ[rank]), int(os.environ[size])
    return None


def _site_launcher() -> Path:
    folders = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder) != WHEEL)
    found = shutil.which("mpiexec", path=folders)
    if not found:
        raise RuntimeError("there is no mpiexec on the PATH. Load the site's MPI, or install the mpich wheel")
    return Path(found)


def use_site_library() -> None:
    """Make mpi4py load the host's MPI, where it would prefer the wheel's. MPI4PY_LIBMPI overrules this."""
    if "MPI4PY_LIBMPI" in os.environ:  # a site that launches with srun may have no mpiexec
        return
    program = _site_launcher().resolve()
    prefix = program.parents[1]
    folders = [prefix / "lib", prefix / "lib64", prefix / "lib" / (sysconfig.get_config_var("MULTIARCH") or "")]
    names = ["libmpi.so.40"] if _is_open_mpi(program) else ["libmpi.so.12", "libmpich.so.12"]
    libraries = [str(folder / name) for folder in folders for name in names if (folder / name).exists()]
    os.environ["MPI4PY_LIBMPI"] = os.pathsep.join(libraries or names)


def _is_open_mpi(program: Path) -> bool:
    real = program.resolve()
    return "hydra" not in real.name and "mpich" not in real.name and real.with_name("ompi_info").exists()


def launcher(site: bool) -> list[str]:
    """The mpiexec that starts ranks on this node, with its options. Ranks then load the library that belongs to it."""
    program = WHEEL / "mpiexec"
    if site or not program.exists():
        program = _site_launcher()
        use_site_library()
    if not _is_open_mpi(program):
        return [str(program)]
    no_ssh = ["--mca", "plm_rsh_agent", "false"]  # or it refuses to start without one, although every rank is here
    return [str(program), "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *no_ssh]


def lend(job: Job) -> str:
    """A path from which ranks can read the job. It outlives an exec, and vanishes with this process."""
    with in_memory(job.model_dump_json().encode()) as document:
        os.set_inheritable(kept := os.dup(document.fileno()), True)
    return f"/proc/{os.getpid()}/fd/{kept}"


def become_launcher(job: Job, pipe: int) -> None:
    """Replace this process with an mpiexec whose ranks write their events to `pipe`."""
    os.dup2(pipe, 1)
    try:
        mpiexec = launcher(site=job.options.get("mpi") == "site")
    except RuntimeError as error:
        Event(crash=Crash(message=str(error), by_device=False)).write(1)
        return
    # The ranks stay on this node and bind themselves, whatever allocation or launcher this process is inside.
    inherited = ("SLURM_", "PMI_", "PMIX_", "OMPI_COMM_", "PBS_", "LSB_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    program = [sys.executable, "-P", "-m", "seatrial.node", "rank", lend(job)]
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(mpiexec[0], [*mpiexec, "-n", str(len(job.seats)), *program], environment)


def world(size: int) -> Any:
    """MPI's world, which must have the `size` that the launcher gave."""
    import mpi4py

    mpi4py.rc(initialize=False, finalize=True)
    from mpi4py import MPI

    library = " ".join(MPI.Get_library_version().splitlines()[0].strip("\0").split())
    remedy = f"Add `--mpi site` for the site's library, or launch with {WHEEL}/mpiexec or `srun --mpi=pmi2`"
    # MPICH would abort on starting, with a message that names neither cause nor cure.
    if "OMPI_COMM_WORLD_SIZE" in os.environ and MPI.get_vendor()[0] == "MPICH":
        raise RuntimeError(f"Open MPI's launcher started the ranks, but the library is {library}. {remedy}")
    if not MPI.Is_initialized():
        MPI.Init_thread()
    if MPI.COMM_WORLD.size != size:
        raise RuntimeError(
            f"the launcher started {size} ranks but MPI sees {MPI.COMM_WORLD.size}: "
            f"the launcher does not belong to the library ({library}). {remedy}"
        )
    return MPI.COMM_WORLD


def work_as_rank(job: Job, rank: int, send: Emit) -> bool:
    """Measure as one rank. A node's first rank speaks for it, but each tells of its own crash or wrong result."""
    speaks = rank == job.ranks_on(job.seats[rank].device.node)[0]

    def emit(event: Event) -> None:
        if event.crash and rank:
            crash = event.crash.model_copy(update={"message": f"rank {rank}: {event.crash.message}"})
            event = event.model_copy(update={"crash": crash})
        if speaks or event.crash or event.wrong:
            send(event)

    try:
        ranks = world(len(job.seats))
    except (RuntimeError, ImportError) as error:
        emit(Event(rank=rank, crash=Crash(message=str(error), by_device=False)))
        return False
    return worker.work(job, rank, emit, lambda: None, lambda value: float(max(ranks.allgather(value))))


def rank_main(job: Job) -> None:
    worker.die_with_parent()
    worker.trust_siblings()
    rank = (place_in_launcher() or (0, 1))[0]
    worker.take_seat(job, rank)
    if not work_as_rank(job, rank, lambda event: event.write(1)):
        os._exit(1)  # without finalising MPI, which would wait for the other ranks
