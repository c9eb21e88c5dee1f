"""How much memory a problem takes, and the sizes that suit a machine."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from seatrial.model.system import Device
from seatrial.workloads.hpl.grid import Grid, padded

Mode = Literal["fp64", "mxp"]

LARGEST_N = 100_000_000
LARGEST_NB = 16384
HOST_TILE = 4096
"""The most rows and columns of a GPU's update that the host works on at a time."""

_OVERHEAD = {True: 3 * 2**29, False: 2**28}
"""What a rank needs beside its buffers: on a GPU the driver, a context and cuBLAS, on a CPU the interpreter."""


@dataclass(frozen=True)
class Kind:
    mode: Mode
    on_gpu: bool

    @property
    def itemsize(self) -> int:
        return 8 if self.mode == "fp64" else 4

    @property
    def leaf(self) -> int:
        """The order of the triangles that are inverted."""
        return 256 if self.on_gpu else 64

    @property
    def halves(self) -> bool:
        """Whether the update reads fp16 copies of L and U."""
        return self.on_gpu and self.mode == "mxp"


def operations(n: int) -> float:
    return 2 * n**3 / 3 + 3 * n**2 / 2


def buffers(grid: Grid, kind: Kind) -> dict[str, tuple[int, int]]:
    """Everything that a rank allocates: the number of elements and the bytes of each."""
    (height, width), nb = grid.shape, grid.widest
    panel = nb * padded(padded(grid.rows.of(0).before(grid.n)) + nb)
    counts = {"matrix": height * width, "panel 0": panel, "panel 1": panel, "pivot rows": nb * width}
    counts |= {"diagonal block": nb * padded(nb), "inverses 0": nb * kind.leaf, "inverses 1": nb * kind.leaf}
    if grid.p > 1:
        counts["transit"] = nb * width
    if grid.p > 1 and kind.mode == "fp64":
        counts["whole panel"] = nb * padded(grid.n)
    halves = {"half panel 0": panel, "half panel 1": panel, "half rows": nb * width} if kind.halves else {}
    return {name: (count, kind.itemsize) for name, count in counts.items()} | {n: (c, 2) for n, c in halves.items()}


def footprint(grid: Grid, kind: Kind) -> int:
    """The bytes that a rank needs on its device."""
    searched = grid.n if kind.mode == "fp64" else grid.widest  # cuSOLVER may ask for as much again as it factors.
    solver = searched * grid.widest * kind.itemsize if kind.on_gpu else 0
    vectors = 16 * 8 * grid.n
    return sum(count * size for count, size in buffers(grid, kind).values()) + solver + vectors + _OVERHEAD[kind.on_gpu]


def memory_per_rank(devices: Sequence[Device], portion: Callable[[int], int] = lambda whole: whole) -> int:
    """The least that any rank has, given the device of each and the `portion` of a device that they may use."""
    homes = [device.gpu.uuid if device.gpu else device.node for device in devices]
    ranks_in = Counter(homes)
    usable = (min(portion(device.memory), device.usable_memory) for device in devices)
    return min(size // ranks_in[home] for size, home in zip(usable, homes, strict=True))


def automatic_nb(n: int, p: int, q: int, kind: Kind) -> int:
    """Wide blocks make fast products and few steps. Among several ranks, they also unbalance work and take memory."""
    if not kind.on_gpu:
        narrowest, widest, blocks = 128, 256, 8 * max(p, q)
    elif kind.mode == "mxp":
        narrowest, widest, blocks = 1024, 4096, 16 * max(p, q)
    else:
        narrowest, widest, blocks = 512, 3072 if n >= 2**16 else 2048, 24 * p * q
    if kind.on_gpu and p * q == 1:
        return widest
    return min(max(1 << round(math.log2(max(n / blocks, 1))), narrowest), widest)


def largest_n(memory: float, nb: int | None, p: int, q: int, kind: Kind) -> int:
    """The largest N that fits when each rank has `memory`, or 0."""

    def needs(n: int) -> int:
        return footprint(Grid(n, nb or automatic_nb(n, p, q, kind), p, q), kind)

    return bisect_right(range(1, LARGEST_N + 1), memory, key=needs)


def grids(ranks: int) -> list[tuple[int, int]]:
    """Every P x Q with P at most Q, from the flattest to the squarest."""
    return [(p, ranks // p) for p in range(1, math.isqrt(ranks) + 1) if ranks % p == 0]


def automatic_grid(ranks: int) -> tuple[int, int]:
    """Flatter than square: a grid of several rows also has to gather each panel and exchange pivot rows."""
    return [(p, q) for p, q in grids(ranks) if p == 1 or 4 * p <= q][-1]
