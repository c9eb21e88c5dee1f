"""Rpeak: the fp64 rate of the arithmetic units at their highest clock."""

import re
from collections.abc import Sequence

from seatrial.model.job import Seat
from seatrial.model.system import Gpu

_PER_CUDA_CORE = {
    **dict.fromkeys(("8.0", "9.0"), 2.0),
    **dict.fromkeys(("6.0", "7.0", "10.0"), 1.0),
    **dict.fromkeys(("6.1", "7.5"), 1 / 16),
    **dict.fromkeys(("8.6", "8.9", "10.3", "12.0", "12.1"), 1 / 32),
}
"""Operations in a cycle by compute capability, on tensor cores where they do fp64."""

_CUT_DOWN = re.compile(r"\b(H20|H800|CMP)\b")
"""Cards with fewer fp64 units than others of their capability."""

_PER_CPU_CORE = {"avx512": 32, "avx2": 16, "avx": 8, "sse2": 4}
"""With two vector units of full width. A CPU that has only one reaches half of this."""


def is_weak_in_fp64(gpu: Gpu | None) -> bool:
    return gpu is not None and _PER_CUDA_CORE.get(gpu.capability or "", 1) < 1


def _of_card(gpu: Gpu) -> float | None:
    per_cycle = _PER_CUDA_CORE.get(gpu.capability or "")
    is_whole = not gpu.mig and gpu.virtualisation != "vgpu" and not _CUT_DOWN.search(gpu.model or "")
    if per_cycle and is_whole and gpu.cuda_cores and gpu.max_clock_mhz:
        return per_cycle * gpu.cuda_cores * gpu.max_clock_mhz / 1000
    return None


def _of_core(seat: Seat) -> float | None:
    host = seat.device.host
    per_cycle = _PER_CPU_CORE.get(host.simd or "")
    return per_cycle * host.max_clock_mhz / 1000 if per_cycle and host.max_clock_mhz else None


def rpeak(seats: Sequence[Seat], with_cores: bool) -> float | None:
    """In GFLOP/s, counting a shared card or core once. None if any part of it is not known."""
    units: dict[object, float | None] = {}
    for seat in seats:
        if seat.device.gpu:
            units[seat.device.node, seat.device.gpu.uuid] = _of_card(seat.device.gpu)
        if with_cores:
            units |= {(seat.device.node, core): _of_core(seat) for core in seat.cores}
    return None if None in units.values() else sum(filter(None, units.values()))
