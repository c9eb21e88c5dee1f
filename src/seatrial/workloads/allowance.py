"""The memory and CPU time that this process may have, cgroups included."""

import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from seatrial.model.units import show_bytes

_CGROUPS = Path("/sys/fs/cgroup")
_MEMORY_GRAIN = 2**27
"""The kernel's total differs by a few pages from boot to boot, which must not change a key."""
_SCARCE = 2**27
_ULIMITS = {"-v": (resource.RLIMIT_AS, "VmSize"), "-d": (resource.RLIMIT_DATA, "VmData")}


def _cgroup_values(controller: str, *files: str) -> Iterator[list[str]]:
    """The words in `files`, for each cgroup from this process's up to the root that has them all."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                with suppress(OSError):
                    yield [
                        word for name in files for word in (_CGROUPS / controllers / level / name).read_text().split()
                    ]


def _memory_limits() -> list[tuple[int, int]]:
    """Each cgroup memory limit that applies, with the bytes in use under it that cannot be reclaimed."""
    limits = []
    for files in (("memory.max", "memory.current"), ("memory.limit_in_bytes", "memory.usage_in_bytes")):
        for limit, used, *stat in _cgroup_values("memory", *files, "memory.stat"):
            counts = dict(zip(stat[::2], stat[1::2], strict=True))
            cached = sum(int(counts.get(f"total_{k}", counts.get(k, 0))) for k in ("inactive_file", "active_file"))
            if limit != "max":
                limits.append((int(limit), int(used) - cached))
    return limits


def _meminfo(name: str, file: str = "/proc/meminfo") -> int:
    return int(Path(file).read_text().partition(f"{name}:")[2].split()[0]) * 1024


def _ulimits() -> Iterator[tuple[str, int, int]]:
    """The flag of each `ulimit` on memory that is set, its bytes, and those in use under it."""
    for flag, (kind, counter) in _ULIMITS.items():
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield flag, limit, _meminfo(counter, "/proc/self/status")


def total_memory() -> int:
    return min([_meminfo("MemTotal") // _MEMORY_GRAIN * _MEMORY_GRAIN, *(limit for limit, _ in _memory_limits())])


def free_memory() -> int:
    """The bytes that can be taken now without swapping or meeting a limit."""
    limits = [*_memory_limits(), *((limit, used) for _, limit, used in _ulimits())]
    return min([_meminfo("MemAvailable"), *(limit - used for limit, used in limits)])


def shortage() -> str | None:
    """Why memory may be behind a crash or a hang. Libraries that are refused some abort, or try again for ever."""
    for flag, limit, _ in _ulimits():
        if limit < total_memory():
            return f"`ulimit {flag}` allows only {show_bytes(limit)} of memory"
    return f"only {show_bytes(max(free, 0))} of memory was free" if (free := free_memory()) < _SCARCE else None


def cpu_quota() -> float | None:
    pairs = [*_cgroup_values("cpu", "cpu.max"), *_cgroup_values("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min((int(quota) / int(period) for quota, period in pairs if quota not in ("max", "-1")), default=None)
