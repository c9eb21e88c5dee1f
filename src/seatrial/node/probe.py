"""Probes this machine. A GPU that is there but cannot be used becomes an obstacle: it is never left out silently."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pynvml as nvml

from seatrial.model.system import HIDDEN, Gpu, Obstacle, System
from seatrial.node import cards, host, software

PCI_DEVICES = Path("/sys/bus/pci/devices")
_DRIVER = "Install NVIDIA's driver, 525 or newer (Debian: apt install nvidia-driver), until `nvidia-smi` lists the card"
_KERNEL_LOG = "Read `dmesg | grep -i nvrm`; then reseat the card or reboot"
_OLDEST_CARD = {12: (6, 0), 13: (7, 5)}
"""By CUDA's version. The kernels need atomic additions in fp64."""
_REMEDIES = {
    nvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: "Reboot, so that the kernel module matches the updated library",
    nvml.NVML_ERROR_NO_PERMISSION: "Join the group that owns /dev/nvidia0, often `video`",
    nvml.NVML_ERROR_INSUFFICIENT_POWER: "Check its power cables",
}


def _cards_on_bus() -> list[str]:
    found = []
    for device in sorted(PCI_DEVICES.glob("*")):
        with suppress(OSError):
            is_nvidia = (device / "vendor").read_text().strip() == "0x10de"
            is_gpu = (device / "class").read_text().startswith(("0x0300", "0x0302"))
            if is_nvidia and is_gpu and not (device / "physfn").exists():  # not a virtual function of another card
                found.append(device.name)
    return found


def _holder(pci: str) -> str | None:
    """The kernel module that has taken a card."""
    link = PCI_DEVICES / pci / "driver"
    return link.resolve().name if link.is_symlink() else None


def _in_our_docker() -> bool:
    return (image := host.image()) is not None and image.runtime == "docker"


def _withheld(pci: str) -> bool:
    """Whether a scheduler or container keeps this process from a card that the driver runs."""
    # Our own container is given every card that works, so one that is missing there does not.
    if _holder(pci) != "nvidia" or _in_our_docker():
        return False
    try:
        information = Path(f"/proc/driver/nvidia/gpus/{pci}/information").read_text()
        for minor in re.findall(r"Device Minor:\s*(\d+)", information):
            os.close(os.open(f"/dev/nvidia{minor}", os.O_RDONLY))
    except OSError as error:
        return isinstance(error, PermissionError | FileNotFoundError)
    return False


def _unlisted(pci: str, cause: str, remedy: str) -> Obstacle:
    if (holder := _holder(pci)) not in (None, "nvidia"):
        cause = f"the kernel has given it to {holder}, not to NVIDIA's driver"
        remedy = _DRIVER if holder == "nouveau" else "Measure it in its guest, and name the others in `devices`"
    return Obstacle(device=f"gpu@{pci}", pci=pci, cause=f"on the PCI bus, but {cause}", remedy=remedy)


def _software_obstacle(gpu: Gpu, packages: Mapping[str, str]) -> tuple[str, str] | None:
    if gpu.virtualisation == "vgpu host":
        return "it is set up to serve vGPUs, so CUDA cannot use it here", "Measure inside a guest"
    driver = min(int((gpu.cuda or "13").split(".")[0]), 13)
    if driver < 12:
        return f"driver {gpu.driver} supports only CUDA {gpu.cuda}", _DRIVER
    capability = tuple(map(int, (gpu.capability or "99.0").split(".")))
    usable = [cuda for cuda, oldest in _OLDEST_CARD.items() if cuda <= driver and capability >= oldest]
    if not usable:
        return (
            f"compute capability {gpu.capability} is older than 6.0, the oldest supported",
            "Leave it out with `devices`",
        )
    if "cupy" in packages or any(f"cupy-cuda{cuda}x" in packages for cuda in usable):
        return None
    cuda = max(usable)
    pip = shlex.join([sys.executable, "-m", "pip", "install", f"cupy-cuda{cuda}x[ctk]", f"nvidia-nccl-cu{cuda}"])
    return (
        f"CuPy for CUDA {cuda} is not installed",
        f"Run `make install FLAVOUR=cuda{cuda}` in the checkout, or `{pip}`",
    )


def _narrow(gpus: Sequence[Gpu]) -> tuple[list[Gpu], list[Obstacle]]:
    """Keep those that CUDA_VISIBLE_DEVICES names, by nvidia-smi's number or by UUID."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None or not gpus:
        return list(gpus), []
    words = [f"gpu:{word}" if word.isdecimal() else word for word in listed.replace(",", " ").split()]
    visible = [gpu for gpu in gpus if any(map(gpu.is_named, words))]
    remedy = "Correct the variable, run `unset CUDA_VISIBLE_DEVICES`, or ask for the CPU alone with `devices: [cpu]`"
    if not visible:
        return [], [Obstacle(device="gpu", cause="CUDA_VISIBLE_DEVICES hides every GPU", remedy=remedy)]
    strays = [word for word in words if not any(gpu.is_named(word) for gpu in gpus)]
    cause = "CUDA_VISIBLE_DEVICES names it, but it is not here"
    return visible, [Obstacle(device=word, cause=cause, remedy=remedy) for word in strays]


def _within_slot(card: Gpu) -> Gpu:
    """NVML may give the chip's width for a narrower card or slot. A guest's ports are virtual, and say nothing."""
    with suppress(OSError, ValueError):
        own = (PCI_DEVICES / str(card.pci)).resolve()
        width = min(int((end / "max_link_width").read_text()) for end in (own, own.parent))
        if card.virtualisation == "bare metal" and card.pcie_width and 0 < width < card.pcie_width:
            return card.model_copy(update={"pcie_width": width})
    return card


def _ask_driver() -> tuple[list[Gpu], list[Obstacle]]:
    gpus: list[Gpu] = []
    obstacles: list[Obstacle] = []
    for index in range(nvml.nvmlDeviceGetCount()):
        name = f"gpu:{index}"
        try:
            card = _within_slot(cards.describe(index))
            parts = list(cards.slices(card)) if card.mig else [card]
        except nvml.NVMLError as error:
            remedy = _REMEDIES.get(error.value, _KERNEL_LOG)
            obstacles.append(Obstacle(device=name, cause=f"the driver cannot reach it: {error}", remedy=remedy))
            continue
        if not parts:
            remedy = f"Create a slice (`nvidia-smi mig -i {index} -cgi PROFILE -C`) or turn MIG off"
            if _in_our_docker():
                remedy += ". Docker may hide the slices: try `--runtime apptainer` or `native`"
            obstacles.append(Obstacle(device=name, pci=card.pci, cause="MIG is on but has no slice", remedy=remedy))
        gpus += parts
    return gpus, obstacles


def find_gpus(packages: Mapping[str, str]) -> tuple[list[Gpu], list[Obstacle], list[str]]:
    """The usable ones, what keeps others from use, and the names of those that CUDA_VISIBLE_DEVICES leaves out."""
    try:
        cards.start()
        present, obstacles = _ask_driver()
    except nvml.NVMLError as error:
        cause, remedy = f"the driver does not answer: {error}", _REMEDIES.get(error.value, _DRIVER)
        return [], [_unlisted(pci, cause, remedy) for pci in _cards_on_bus()], []
    known = {each.pci for each in present} | {each.pci for each in obstacles}
    if None not in known:  # else a card of unknown address would be counted twice
        obstacles += [
            _unlisted(pci, "the driver does not list it", _KERNEL_LOG)
            for pci in _cards_on_bus()
            if pci not in known and not _withheld(pci)
        ]
    visible, hidden = _narrow(present)
    usable = []
    for gpu in visible:
        if trouble := _software_obstacle(gpu, packages):
            obstacles.append(Obstacle(device=gpu.name, pci=gpu.pci, cause=trouble[0], remedy=trouble[1]))
        else:
            usable.append(gpu)
    return usable, obstacles + hidden, [gpu.name for gpu in present if visible and gpu not in visible]


def probe(workloads: Iterable[str]) -> System:
    packages = software.packages()
    (gpus, obstacles, hidden), described = find_gpus(packages), host.describe()
    unknown = {HIDDEN: f"CUDA_VISIBLE_DEVICES hides {', '.join(hidden)}"} if hidden else {}
    return System(
        probed_at=datetime.now(UTC),
        boot_id=host.boot_id(),
        host=described.model_copy(update={"unknown": described.unknown | unknown}),
        gpus=tuple(gpus),
        obstacles=tuple(obstacles),
        software=packages,
        code=software.code(workloads),
    )
