"""The ways from one GPU to another: NCCL, an MPI that reads device memory, or a hop through pinned memory."""

import ctypes
import os
from collections.abc import Callable

import cupy
import cupyx
import numpy as np
from mpi4py import MPI

from seatrial.workloads.hpl.backend import Array
from seatrial.workloads.hpl.transport import LARGEST_MESSAGE, Link, pieces

STAGING_BYTES = 2**24


def _settle() -> None:
    cupy.cuda.get_current_stream().synchronize()


class PinnedLink(Link):
    """In pieces, so that the sender fetches one while the receiver stores the last."""

    name = "MPI through pinned memory"

    def __init__(self, comm: MPI.Intracomm, idle: Callable[[], None]) -> None:
        super().__init__(comm, idle)
        self._staging = cupyx.empty_pinned(STAGING_BYTES, np.uint8)

    def _carry(self, array: Array, source: int, target: int | None) -> None:
        for piece in pieces(array, STAGING_BYTES):
            staged = self._staging[: piece.nbytes].view(piece.dtype)
            if self.comm.rank == source:
                piece.get(out=staged)
            self._pass(staged, source, target)
            if self.comm.rank != source:
                piece.set(staged)
                _settle()


class DirectLink(Link):
    name = "CUDA-aware MPI"

    def _carry(self, array: Array, source: int, target: int | None) -> None:
        _settle()  # MPI knows nothing of streams.
        for piece in pieces(array, LARGEST_MESSAGE):
            memory = MPI.buffer.fromaddress(piece.data.ptr, piece.nbytes)
            if target is None:  # Open MPI takes device memory in blocking collectives only.
                self.comm.Bcast([memory, MPI.BYTE], source)
            else:
                self._pass(memory, source, target)


class NcclLink(Link):
    name = "NCCL"

    def __init__(self, comm: MPI.Intracomm, idle: Callable[[], None]) -> None:
        from cupy.cuda import nccl

        super().__init__(comm, idle)
        self._bytes = nccl.NCCL_UINT8
        # Making an id also starts a server for the ranks to meet at, so only one rank does.
        meeting = comm.bcast(None if comm.rank else nccl.get_unique_id())
        self._nccl = nccl.NcclCommunicator(comm.size, meeting, comm.rank)

    def _carry(self, array: Array, source: int, target: int | None) -> None:
        # An NCCL kernel that waits takes multiprocessors from the update, so the waiting is left to MPI.
        _settle()
        self._pass(np.zeros(1, np.uint8), source, target)
        message, stream = (array.data.ptr, array.nbytes, self._bytes), cupy.cuda.get_current_stream().ptr
        if target is None:
            self._nccl.bcast(*message, source, stream)
        elif self.comm.rank == source:
            self._nccl.send(*message, target, stream)
        else:
            self._nccl.recv(*message, source, stream)
        _settle()  # Two communicators at work on one GPU can deadlock.


def _has_nccl() -> bool:
    try:
        from cupy.cuda import nccl
    except ImportError:
        return False
    return bool(nccl.available)


def _mpi_reads_device_memory() -> bool:
    if "CRAY MPICH" in MPI.Get_library_version():
        return os.environ.get("MPICH_GPU_SUPPORT_ENABLED") == "1"
    query = getattr(ctypes.CDLL(MPI.__file__), "MPIX_Query_cuda_support", None)  # Open MPI and MPICH
    return bool(query and query())


def choose_link(comm: MPI.Intracomm, wanted: str, cards_are_shared: bool) -> type[Link]:
    """The best way that every rank has, or the one that is `wanted`."""
    if comm.size == 1:
        return Link
    ways: dict[str, tuple[type[Link], Callable[[], bool], str]] = {
        "nccl": (
            NcclLink,
            lambda: not cards_are_shared and _has_nccl(),
            "NCCL installed and a whole GPU for each rank",
        ),
        "mpi": (DirectLink, _mpi_reads_device_memory, "a CUDA-aware MPI, chosen with `mpi: site`"),
    }
    for name, (link, is_there, needs) in ways.items():
        if wanted in ("auto", name) and all(comm.allgather(is_there())):
            return link
        if wanted == name:
            raise RuntimeError(f"Transport '{name}' needs {needs}. Leave `transport` on auto to use what is here.")
    return PinnedLink
