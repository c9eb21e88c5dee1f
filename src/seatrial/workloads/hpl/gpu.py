"""The GPU back end. Each lane is a stream, and the lanes that others wait for have priority over the update."""

import os
import weakref
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from cupy.cuda import cublas, cusolver

from seatrial.workloads.cublas import gemm
from seatrial.workloads.cuda import compile_module
from seatrial.workloads.hpl.backend import Array, Lane
from seatrial.workloads.hpl.matrix import Indices, Recipe, Vector
from seatrial.workloads.hpl.search import Search
from seatrial.workloads.hpl.share import HostShare
from seatrial.workloads.hpl.sizing import Kind
from seatrial.workloads.strides import leading

THREADS = 256
_COMPUTE_BY_ITEMSIZE = {
    8: cublas.CUBLAS_COMPUTE_64F,
    4: cublas.CUBLAS_COMPUTE_32F_FAST_TF32,
    2: cublas.CUBLAS_COMPUTE_32F,
}
_KERNELS = ("generate", "apply", "copy_rows", "copy", "copy_to_half", "invert", "solve")


def _blocks(count: int, each: int) -> int:
    return -(-count // each)


def _steps(matrix: Array) -> tuple[int, ...]:
    return tuple(stride // matrix.itemsize for stride in matrix.strides)


def use_card(pci: str) -> None:
    """Under the user's launcher MPI may have started CUDA before the rank knew its card, which is then not device 0."""
    cupy.cuda.Device.from_pci_bus_id(pci).use()


def release_memory() -> None:
    """CuPy keeps the blocks of an earlier problem, which the next may need in another shape."""
    cupy.get_default_memory_pool().free_all_blocks()


class Gpu:
    def __init__(self, kind: Kind) -> None:
        release_memory()
        self.dtype = np.dtype(f"f{kind.itemsize}")
        self.host: HostShare | None = None
        """Takes some rows of each update."""
        self._prefix, real = ("d", "double") if self.dtype == np.float64 else ("s", "float")
        module = compile_module(Path(__file__).with_name("kernels.cu"), REAL=real, LEAF=kind.leaf)
        self._kernels = {name: module.get_function(name) for name in _KERNELS}
        priorities = {"panel": -2, "rows": -1, "update": 0}
        self._lanes = {name: cupy.cuda.Stream(non_blocking=True, priority=rank) for name, rank in priorities.items()}
        # A handle has one workspace, so streams that run side by side need one each.
        self._handles = {lane.ptr: cublas.create() for lane in self._lanes.values()}
        self._solver = cusolver.create()
        for handle in self._handles.values():
            weakref.finalize(self, cublas.destroy, handle).atexit = False
        weakref.finalize(self, cusolver.destroy, self._solver).atexit = False
        self._workspace = cupy.empty(0, self.dtype)
        self._search = Search(kind.leaf, self._eliminate) if kind.mode == "fp64" else None
        self.library = f"cuBLAS {cublas.getVersion(self._handle)}"

    @property
    def _handle(self) -> int:
        return int(self._handles.get(cupy.cuda.get_current_stream().ptr) or cupy.cuda.device.get_cublas_handle())

    def _launch(self, name: str, blocks: tuple[int, ...], *arguments: Array | int) -> None:
        self._kernels[name](blocks, (THREADS,), tuple(np.int64(a) if isinstance(a, int) else a for a in arguments))

    def zeros(self, count: int, itemsize: int) -> Array:
        release_memory()
        return cupy.zeros(count, f"f{itemsize}")

    def lane(self, name: Lane) -> AbstractContextManager[object]:
        stream: AbstractContextManager[object] = self._lanes[name]
        return stream

    def update(self, c: Array, a: Array, b: Array) -> Any:
        lane, ready = self._lanes["update"], cupy.cuda.get_current_stream().record()
        lane.wait_event(ready)
        own = len(c) - (self.host.rows(len(c)) if self.host else 0)
        with lane:
            begun = lane.record()
            if own:
                self.gemm(c[:own], a[:own], b, -1, 1)
        if self.host and own < len(c):
            lane.wait_event(self.host.update(c[own:], a[own:], b, after=begun))
        return lane.record()

    def wait(self, ticket: Any) -> None:
        cupy.cuda.get_current_stream().wait_event(ticket)

    def finish(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def idle(self) -> None:
        os.sched_yield()

    def generate(self, target: Array, recipe: Recipe) -> None:
        tables = map(cupy.asarray, (recipe.scale, recipe.offset, recipe.top))
        self._launch("generate", (len(target),), target, target.shape[1], len(recipe.top), *tables)

    def apply(self, recipe: Recipe, x: Vector) -> tuple[Vector, Vector]:
        height, inputs = len(recipe.scale), map(cupy.asarray, (recipe.scale, recipe.offset, recipe.top, x))
        sums = cupy.empty((2, height), np.float64)
        self._launch("apply", (_blocks(height, 32),), sums, height, len(x), *inputs)
        product, magnitudes = sums.get()
        return product, magnitudes

    def copy(self, target: Array, source: Array) -> None:
        if not target.size:
            return
        by_rows, stride = leading(target)
        if not by_rows:
            target, source = target.T, source.T
        name, (height, width) = "copy" if target.dtype == source.dtype else "copy_to_half", target.shape
        tiles = _blocks(height, 64) * _blocks(width, 64)
        self._launch(name, (tiles,), target, stride, source, *_steps(source), height, width)

    def copy_rows(self, target: Array, to: Indices, source: Array, rows: Indices) -> None:
        if len(rows):
            width, both = target.shape[1], cupy.asarray(np.concatenate([to, rows]))
            blocks = (len(rows), _blocks(width, 8 * THREADS))
            self._launch("copy_rows", blocks, target, _steps(target)[0], source, _steps(source)[0], both, width)

    def gemm(self, c: Array, a: Array, b: Array, alpha: float, beta: float) -> None:
        gemm(self._handle, _COMPUTE_BY_ITEMSIZE[a.itemsize], c, a, b, alpha, beta)

    def _eliminate(self, a: Array, order: int) -> None:
        self._launch("solve", (_blocks(a.shape[1] - order, 8),), a, _steps(a)[1], order, a.shape[1])
        self.gemm(a[order:, order:], a[order:, :order], a[:order, order:], -1, 1)

    def getrf(self, panel: Array, pivoting: bool) -> Indices:
        if self._search and len(panel) <= self._search.tallest:
            return self._search.getrf(panel)
        width, matrix = panel.shape[1], (self._solver, *panel.shape, panel.data.ptr, leading(panel)[1])
        needed = getattr(cusolver, f"{self._prefix}getrf_bufferSize")(*matrix)
        if self._workspace.size < needed:
            self._workspace = cupy.empty(needed, self.dtype)
        pivots = cupy.empty(
            width + 1, np.int32
        )  # The last is a status: a singular panel is left to the residual check.
        outputs = (pivots.data.ptr if pivoting else 0, pivots[width:].data.ptr)
        getattr(cusolver, f"{self._prefix}getrf")(*matrix, self._workspace.data.ptr, *outputs)
        return pivots[:width].get().astype(np.int64) - 1 if pivoting else np.arange(width)

    def invert(self, inverses: Array, lower: Array, unit: bool) -> None:
        self._launch("invert", (_blocks(len(lower), 8),), inverses, lower, *_steps(lower), len(lower), int(unit))

    def times(self, matrix: Array, x: Vector) -> Vector:
        height, width = matrix.shape
        vector, product = cupy.asarray(x.astype(self.dtype)), cupy.empty(height, self.dtype)
        one, zero = np.ones(1, self.dtype), np.zeros(1, self.dtype)
        getattr(cublas, f"{self._prefix}gemv")(
            *(self._handle, cublas.CUBLAS_OP_T, width, height, one.ctypes.data, matrix.data.ptr, _steps(matrix)[0]),
            *(vector.data.ptr, 1, zero.ctypes.data, product.data.ptr, 1),
        )
        return np.asarray(product.get(), np.float64)

    def substitute(self, block: Array, y: Vector, lower: bool) -> Vector:
        # Read by columns, the block is its own transpose, with the triangles changed over.
        triangle = cublas.CUBLAS_FILL_MODE_UPPER if lower else cublas.CUBLAS_FILL_MODE_LOWER
        diagonal = cublas.CUBLAS_DIAG_UNIT if lower else cublas.CUBLAS_DIAG_NON_UNIT
        x, one = cupy.asarray(y.astype(self.dtype)), np.ones(1, self.dtype)
        getattr(cublas, f"{self._prefix}trsm")(
            *(self._handle, cublas.CUBLAS_SIDE_LEFT, triangle, cublas.CUBLAS_OP_T, diagonal, len(y), 1),
            *(one.ctypes.data, block.data.ptr, _steps(block)[0], x.data.ptr, len(y)),
        )
        return np.asarray(x.get(), np.float64)
