"""Describes NVIDIA cards and their MIG slices through NVML. Nothing in Seatrial changes a card's settings."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

import pynvml as nvml

from seatrial.model.system import Gpu
from seatrial.node.readings import read_all

_VIRTUALISATION = {0: "bare metal", 1: "passthrough", 2: "vgpu", 3: "vgpu host", 4: "vgpu host"}
_MEMORY_STEP = 2**28
"""What the driver keeps varies a little, and automatic sizes must not."""


@cache
def start() -> None:
    """Load the driver's library, or raise NVMLError."""
    nvml.nvmlInit()


def handle(uuid: str) -> Any:
    start()
    return nvml.nvmlDeviceGetHandleByUUID(uuid)


def field_value(card: Any, field: int, scope: int = 0) -> int:
    """A value that has no call of its own. It raises NVMLError as a call would."""
    (found,) = nvml.nvmlDeviceGetFieldValues(card, [(field, scope)])
    if found.nvmlReturn != nvml.NVML_SUCCESS:
        raise nvml.NVMLError(found.nvmlReturn)
    return int(found.value.uiVal)


def _sleeps(card: Any, link: int) -> bool:
    """Recent cards let an idle link sleep."""
    try:
        return bool(field_value(card, nvml.NVML_FI_DEV_NVLINK_GET_STATE, link) == nvml.NVML_NVLINK_STATE_SLEEP)
    except nvml.NVMLError:
        return False


def nvlinks_up(card: Any) -> int:
    up = 0
    for link in range(nvml.NVML_NVLINK_MAX_LINKS):
        try:
            # A link may wake between two questions, so the first is put again.
            is_active = partial(nvml.nvmlDeviceGetNvLinkState, card, link)
            up += bool(is_active() or _sleeps(card, link) or is_active())
        except (nvml.NVMLError_NotSupported, nvml.NVMLError_InvalidArgument):  # the card has no such link
            continue
    return up


def is_licensed(card: Any) -> bool | None:
    """None for a card that needs no licence."""
    if _VIRTUALISATION[nvml.nvmlDeviceGetVirtualizationMode(card)] != "vgpu":
        return None
    found = nvml.nvmlDeviceGetGridLicensableFeatures(card)
    if not found.isGridLicenseSupported:
        return None
    features = found.gridLicensableFeatures[: found.licensableFeaturesCount]
    return any(feature.featureEnabled and feature.featureState for feature in features)


def _has_mig(card: Any) -> bool:
    try:
        return bool(nvml.nvmlDeviceGetMigMode(card)[0] == nvml.NVML_DEVICE_MIG_ENABLE)
    except nvml.NVMLError_NotSupported:
        return False


def _near_cores(card: Any) -> tuple[int, ...]:
    words = nvml.nvmlDeviceGetCpuAffinity(card, -(-(os.cpu_count() or 1) // 64))
    return tuple(64 * index + bit for index, word in enumerate(words) for bit in range(64) if word >> bit & 1)


def _pci(card: Any) -> str:
    """As sysfs writes it: 0000:8a:00.0."""
    domain, _, rest = str(nvml.nvmlDeviceGetPciInfo(card).busId).lower().partition(":")
    return f"{int(domain, 16):04x}:{rest}"


def _is_beside_cpu(card: Any) -> bool:
    """Whether it has a chip-to-chip link, as on Grace, or no memory of its own, as in a GB10."""
    with suppress(nvml.NVMLError):
        if nvml.nvmlDeviceGetC2cModeInfoV(card).isC2cEnabled:
            return True
    try:
        nvml.nvmlDeviceGetMemoryInfo(card)
    except nvml.NVMLError as error:
        return isinstance(error, nvml.NVMLError_NotSupported)
    return False


def _pcie(card: Any, read: Callable[[Any], int]) -> int:
    if _is_beside_cpu(card):  # NVML answers all the same, with a link that looks broken
        raise LookupError("it does not reach the host over PCIe")
    return read(card)


def _usable_memory(card: Any, sharers: int = 1) -> int:
    memory = nvml.nvmlDeviceGetMemoryInfo(card, nvml.nvmlMemory_v2)
    return int((memory.total - memory.reserved) // sharers // _MEMORY_STEP * _MEMORY_STEP)


def describe(index: int) -> Gpu:
    card = nvml.nvmlDeviceGetHandleByIndex(index)
    uuid = nvml.nvmlDeviceGetUUID(card)
    values, unknown = read_all(
        {
            "model": lambda: nvml.nvmlDeviceGetName(card),
            "serial": lambda: nvml.nvmlDeviceGetSerial(card),
            "pci": lambda: _pci(card),
            "pcie_generation": lambda: _pcie(card, nvml.nvmlDeviceGetMaxPcieLinkGeneration),
            "pcie_width": lambda: _pcie(card, nvml.nvmlDeviceGetMaxPcieLinkWidth),
            "nvlinks": lambda: nvlinks_up(card),
            "memory": lambda: nvml.nvmlDeviceGetMemoryInfo(card).total,
            "usable_memory": lambda: _usable_memory(card),
            "capability": lambda: "{}.{}".format(*nvml.nvmlDeviceGetCudaComputeCapability(card)),
            "cuda_cores": lambda: nvml.nvmlDeviceGetNumGpuCores(card),
            "near_cores": lambda: _near_cores(card),
            "vbios": lambda: nvml.nvmlDeviceGetVbiosVersion(card),
            "driver": nvml.nvmlSystemGetDriverVersion,
            "cuda": lambda: "{}.{}".format(*divmod(nvml.nvmlSystemGetCudaDriverVersion() // 10, 100)),
            "power_limit_w": lambda: nvml.nvmlDeviceGetEnforcedPowerLimit(card) / 1000,
            "max_clock_mhz": lambda: nvml.nvmlDeviceGetMaxClockInfo(card, nvml.NVML_CLOCK_SM),
            "clock_setting_mhz": lambda: nvml.nvmlDeviceGetApplicationsClock(card, nvml.NVML_CLOCK_GRAPHICS),
            "memory_clock_setting_mhz": lambda: nvml.nvmlDeviceGetApplicationsClock(card, nvml.NVML_CLOCK_MEM),
            "ecc": lambda: nvml.nvmlDeviceGetEccMode(card)[0] == nvml.NVML_FEATURE_ENABLED,
            "mig": lambda: _has_mig(card),
            "virtualisation": lambda: _VIRTUALISATION[nvml.nvmlDeviceGetVirtualizationMode(card)],
            "licensed": lambda: is_licensed(card),
        }
    )
    return Gpu(name=f"gpu:{index}", uuid=uuid, card_uuid=uuid, unknown=unknown, **values)


def slices(gpu: Gpu) -> Iterator[Gpu]:
    """The MIG slices of a card, each with its own name, UUID, model and memory."""
    card, parts = handle(gpu.uuid), {}
    for index in range(nvml.nvmlDeviceGetMaxMigDeviceCount(card)):
        with suppress(nvml.NVMLError_NotFound, nvml.NVMLError_NoPermission):  # an empty place, or another job's slice
            parts[index] = nvml.nvmlDeviceGetMigDeviceHandleByIndex(card, index)
    # The compute instances of one GPU instance each report all of its memory.
    sharers = Counter(map(nvml.nvmlDeviceGetGpuInstanceId, parts.values()))
    # Only a privileged user may read the whole card's memory.
    unknown = {"card_memory" if name == "memory" else name: why for name, why in gpu.unknown.items()}
    unknown.pop("usable_memory", None)
    for index, part in parts.items():
        usable, gap = read_all(
            {"usable_memory": partial(_usable_memory, part, sharers[nvml.nvmlDeviceGetGpuInstanceId(part)])}
        )
        own = {
            "name": f"{gpu.name}.{index}",
            "uuid": nvml.nvmlDeviceGetUUID(part),
            "model": nvml.nvmlDeviceGetName(part),
            "memory": nvml.nvmlDeviceGetMemoryInfo(part).total,
            "usable_memory": usable.get("usable_memory"),
            "card_memory": gpu.memory,
            "cuda_cores": None,
            "unknown": unknown | gap,
        }
        yield gpu.model_copy(update=own)


def tenants(gpu: Gpu) -> dict[int, str]:
    """The processes that compute on a GPU, by id. Empty where the driver will not say."""
    try:
        running = nvml.nvmlDeviceGetComputeRunningProcesses(handle(gpu.uuid))
    except nvml.NVMLError:
        return {}
    found = {}
    for process in running:
        found[process.pid] = f"process {process.pid}"
        with suppress(nvml.NVMLError, UnicodeDecodeError):
            found[process.pid] += f" ({nvml.nvmlSystemGetProcessName(process.pid)})"
    return found
