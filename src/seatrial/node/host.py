"""Describes the host from /proc and /sys."""

import os
import platform
from contextlib import suppress
from pathlib import Path

from seatrial.model.system import Host, Image
from seatrial.node.readings import read_all
from seatrial.workloads.allowance import cpu_quota, total_memory

_CPUS = Path("/sys/devices/system/cpu")
_DMI = Path("/sys/class/dmi/id")
_SIMD = {"avx512f": "avx512", "avx2": "avx2", "avx": "avx", "sse2": "sse2", "sve": "sve", "asimd": "neon"}
_STEERING = (
    *("OMP_", "GOMP_", "KMP_", "OPENBLAS_", "MKL_", "BLIS_", "NUMBA_", "CPU_CORES_PER_GPU"),
    *("CUBLAS_", "CUPY_", "CUDA_LAUNCH_BLOCKING", "CUDA_MPS_ACTIVE", "NVIDIA_TF32", "CUDA_DEVICE_MAX", "LD_PRELOAD"),
    *("NCCL_", "UCX_", "MPIR_CVAR_", "FI_PROVIDER", "I_MPI_FABRICS", "MPI4PY_LIBMPI", "MPI4PY_MPIABI"),
    *(f"OMPI_MCA_{layer}" for layer in ("btl", "coll", "mtl", "osc", "pml")),  # launchers set others for each job
)


def _text(path: Path) -> str:
    return path.read_text(errors="replace").strip()


def _table(text: str) -> dict[str, str]:
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in text.splitlines())}


def _cpuinfo() -> dict[str, str]:
    with Path("/proc/cpuinfo").open() as file:  # the first CPU is enough, and hundreds are slow to read
        return _table("".join(iter(lambda: file.readline() or "\n", "\n")))


def _physical(cores: tuple[int, ...]) -> tuple[int, ...]:
    try:
        first = {_text(_CPUS / f"cpu{core}/topology/thread_siblings_list"): core for core in reversed(cores)}
    except OSError:
        return cores
    return tuple(sorted(first.values()))


def _cache(cores: tuple[int, ...]) -> int | None:
    last = (max((_CPUS / f"cpu{core}/cache").glob("index*"), default=None) for core in cores)
    sizes = {_text(each / "shared_cpu_list"): _text(each / "size") for each in last if each}
    return sum(int(size.removesuffix("K")) for size in sizes.values()) * 1024 or None


def _dmi(*names: str) -> str:
    return " ".join(_text(_DMI / name) for name in names)


def _hypervisor(info: dict[str, str]) -> str:
    if "hypervisor" not in info["flags"].split():
        return "none"
    with suppress(OSError):
        return _dmi("sys_vendor")
    return "unnamed"


def boot_id() -> str | None:
    with suppress(OSError):
        return _text(Path("/proc/sys/kernel/random/boot_id"))
    return None


def image() -> Image | None:
    return Image.model_validate_json(os.environ["SEATRIAL_IMAGE"]) if "SEATRIAL_IMAGE" in os.environ else None


def describe() -> Host:
    cores = tuple(sorted(os.sched_getaffinity(0)))
    info = _cpuinfo()
    features = (info.get("flags") or info.get("Features", "")).split()
    values, unknown = read_all(
        {
            "cpu": lambda: info.get("model name") or f"Arm {info['CPU implementer']} part {info['CPU part']}",
            "simd": lambda: next((name for flag, name in _SIMD.items() if flag in features), None),
            "sockets": lambda: len({_text(_CPUS / f"cpu{core}/topology/physical_package_id") for core in cores}),
            "max_clock_mhz": lambda: int(_text(_CPUS / f"cpu{cores[0]}/cpufreq/cpuinfo_max_freq")) / 1000,
            "governor": lambda: ",".join(sorted({_text(_CPUS / f"cpu{c}/cpufreq/scaling_governor") for c in cores})),
            "cache": lambda: _cache(cores),
            "board": lambda: _dmi("board_vendor", "board_name"),
            "bios": lambda: _dmi("bios_version"),
            "os": lambda: platform.freedesktop_os_release()["PRETTY_NAME"],
            "hypervisor": lambda: _hypervisor(info),
        }
    )
    return Host(
        hostname=platform.node(),
        architecture=platform.machine(),
        kernel=platform.release(),
        cores=cores,
        physical_cores=_physical(cores),
        cpu_quota=cpu_quota(),
        memory=total_memory(),
        environment={
            name: value
            for name, value in sorted(os.environ.items())
            if name.startswith(_STEERING) and not name.endswith(("_DIR", "_PATH", "_FILE"))
        },
        image=image(),
        unknown=unknown,
        **values,
    )
