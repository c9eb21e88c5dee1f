"""The measuring process: takes its seat, sets the problem up and samples it."""

import base64
import ctypes
import errno
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress

from seatrial import workloads
from seatrial.model.job import Job
from seatrial.model.record import THREADS
from seatrial.model.units import show_bytes
from seatrial.node.events import Crash, Emit, Event
from seatrial.node.sampling import Agree, take_samples
from seatrial.node.streams import in_memory
from seatrial.workloads.allowance import shortage
from seatrial.workloads.contract import Context, NoResult

_PR_SET_PDEATHSIG = 1
_PR_SET_PTRACER = 0x59616D61
_SCARCE = 2**28
"""With less of a GPU's memory, its libraries may fail to start, and report that as any other failure."""
_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))


def trust_siblings() -> None:
    """Let the other ranks copy from this one's memory, which Ubuntu's default settings forbid."""
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(os.getppid()), 0, 0, 0)


def take_seat(job: Job, rank: int) -> None:
    """Bind this process to its cores and its GPU. This must come before NumPy or CUDA is loaded."""
    seat = job.seats[rank]
    os.sched_setaffinity(0, seat.cores)
    for pool in () if job.command else _THREAD_POOLS:  # a command's own choice of one would lose to the others
        os.environ.setdefault(pool, str(seat.threads))
    # Naming cards by UUID keeps results and sensors together however CUDA and NVML number them.
    # MPI ranks also see their neighbours' cards, after their own, so that they can copy directly.
    shared = seat.device.gpu and not seat.device.gpu.mig and workloads.of(job).mpi
    peers = (other.device.gpu for other in job.seats if shared and other.device.node == seat.device.node)
    uuids = (gpu.uuid for gpu in (seat.device.gpu, *(peer for peer in peers if peer and not peer.mig)) if gpu)
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(dict.fromkeys(uuids))


def _files(job: Job) -> dict[str, str]:
    """A path for each of the job's files, for as long as this process lives."""
    paths = {}
    for option, content in job.files.items():
        with in_memory(base64.b64decode(content)) as file:
            paths[option] = f"/proc/self/fd/{os.dup(file.fileno())}"
    return paths


def _gpu_shortage() -> str | None:
    """A fault of the card spoils the CUDA context for good, so these calls would fail after one."""
    with suppress(Exception):
        runtime = sys.modules["cupy"].cuda.runtime
        runtime.deviceSynchronize()
        if (free := runtime.memGetInfo()[0]) < _SCARCE:
            return f"only {show_bytes(free)} of the GPU's memory was free"
    return None


def _crash(error: Exception) -> Crash:
    text = " ".join(f"{type(error).__name__}: {error}".split())[:1000]
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT) and not error.filename:
        text += ". Compiled code is kept in NUMBA_CACHE_DIR or else beside its source, and in CUPY_CACHE_DIR or ~/.cupy"
    from_cuda = type(error).__module__.startswith(("cupy_backends", "cuda"))
    says_so = any(words in text.lower() for words in ("out of memory", "alloc"))
    short = _gpu_shortage() if from_cuda else shortage()
    return Crash(message="; ".join(filter(None, (text, short))), by_device=from_cuda and not (says_so or short))


def _threads() -> dict[str, str]:
    """Which library Numba's threads came from, if any were started."""
    with suppress(KeyError, ValueError):
        return {THREADS: sys.modules["numba"].threading_layer()}
    return {}


def work(
    job: Job, rank: int, send: Emit, wait_for_start: Callable[[], object], agree: Agree = lambda value: value
) -> bool:
    """Measure, telling `send` of each step. Returns False after a crash, which has been sent too."""

    def emit(event: Event) -> None:
        send(event.model_copy(update={"rank": rank}))

    try:
        workload = workloads.of(job)
        context = Context(
            seats=job.seats,
            rank=rank,
            report=lambda progress: emit(Event(progress=progress)),
            fail=lambda evidence: emit(Event(wrong=evidence)),
        )
        trial = workload.start(workload.options.model_validate(job.options | _files(job)), context)
        emit(Event(stage="warming up"))
        trial.warm_up()
        emit(Event(stage="ready"))
        wait_for_start()
        is_metered = all(seat.device.gpu and seat.device.gpu.power_limit_w for seat in job.seats)
        take_samples(trial, job.sampling, workload.pace, emit, agree, metered=is_metered)
        emit(Event(stage="done", facts=trial.facts() | _threads(), vitals=tuple(trial.vitals())))
    except NoResult as error:
        emit(Event(crash=Crash(message=str(error), by_device=False, is_plain=True)))
        return False
    except Exception as error:
        traceback.print_exc()
        emit(Event(crash=_crash(error)))
        return False
    return True
