"""The key of a measurement: a hash of everything that can change its number, kept as named parts."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from sys import intern

from seatrial.model.base import Scalar
from seatrial.model.job import Sampling, Seat
from seatrial.model.system import System

SHARED_CODE = "(shared)"
_HOST = (
    *("hostname", "cpu", "architecture", "cpu_quota", "simd", "max_clock_mhz", "governor", "memory"),
    *("board", "bios", "os", "kernel", "hypervisor"),
)
_GPU = (
    *("uuid", "model", "pci", "pcie_generation", "pcie_width", "nvlinks", "memory", "vbios", "driver", "power_limit_w"),
    *("clock_setting_mhz", "memory_clock_setting_mhz", "ecc", "mig", "virtualisation", "licensed"),
)


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:24]


@lru_cache(maxsize=256)
def show_cores(cores: tuple[int, ...]) -> str:
    """0-3,8 for the cores 0, 1, 2, 3 and 8."""
    runs = ([core for _, core in run] for _, run in groupby(enumerate(cores), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _under(prefix: str, values: Mapping[str, object]) -> dict[str, str]:
    """Interned, because a node's jobs repeat nearly all of these."""
    return {intern(f"{prefix}/{name}"): intern(str(value)) for name, value in values.items() if value is not None}


@lru_cache(maxsize=1024)
def _of_node(prefix: str, names: tuple[str, ...], values: tuple[object, ...]) -> Mapping[str, str]:
    """Each of a node's jobs asks for the same ones."""
    return _under(prefix, dict(zip(names, values, strict=True)))


def fingerprint(node: str, system: System, workload: str, devices: Iterable[str]) -> dict[str, str]:
    """A node's share of a job's conditions, for the named devices."""
    wanted = set(devices)
    parts = _under(node, {"cores": show_cores(system.host.cores)})
    parts |= _of_node(node, _HOST, attrgetter(*_HOST)(system.host))
    if image := system.host.image:  # two builds of one recipe differ in their bytes, but not in what they hold
        parts |= _under(node, {"runtime": image.runtime, "image": image.recipe or image.digest})
    parts |= _under(f"{node}/environment", system.host.environment)
    parts |= _of_node(f"{node}/software", tuple(system.software), tuple(system.software.values()))
    parts |= _under(f"{node}/code", {"shared": system.code[SHARED_CODE], "workload": system.code.get(workload)})
    for gpu in system.gpus:
        if gpu.name in wanted:
            parts |= _of_node(f"{node}/{gpu.name}", _GPU, attrgetter(*_GPU)(gpu))
    return parts


def conditions(
    workload: str,
    options: Mapping[str, Scalar],
    seats: Sequence[Seat],
    systems: Mapping[str, System],
    sampling: Sampling,
    condition: str | None,
) -> dict[str, str]:
    parts = {"workload": workload} | ({"condition": condition} if condition else {})
    parts |= _under("options", options) | _under("sampling", sampling.model_dump())
    for rank, seat in enumerate(seats):
        parts[f"rank/{rank}"] = f"{seat.device.node} {seat.device.name} on cores {show_cores(seat.cores)}"
    for node in {seat.device.node for seat in seats}:
        parts |= fingerprint(node, systems[node], workload, (s.device.name for s in seats if s.device.node == node))
    return parts


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Each part that differs, as 'name: old -> new'."""
    return [
        f"{name}: {old.get(name, 'none')} -> {new.get(name, 'none')}"
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name)
    ]
