"""Refuses a size that a device cannot hold, and says what it could."""

from seatrial.model.base import OptionError
from seatrial.model.system import Device
from seatrial.model.units import show_bytes

USABLE = 0.8
"""The share of a memory that a job may plan for."""


def room(device: Device, host_bytes: float, device_bytes: float) -> tuple[int, str]:
    """How many things of these sizes fit, and the memory that limits them. On a CPU both lie in the host's."""
    needs = [(device.host.memory, host_bytes, "the host"), (device.usable_memory, device_bytes, device.name)]
    if not device.gpu:
        needs = [(device.host.memory, host_bytes + device_bytes, "the host")]
    return min((int(USABLE * size / each), f"the {show_bytes(size)} of {owner}") for size, each, owner in needs)


def require_fit(option: str, count: int, device: Device, host_bytes: float, device_bytes: float) -> None:
    """The bytes are for one of the things that `option` counts."""
    most, memory = room(device, host_bytes, device_bytes)
    if count > most:
        raise OptionError(option, f"{count:,} {option} do not fit {memory}. Ask for at most {most:,}.")
