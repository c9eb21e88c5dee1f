"""Reads a device's power, energy, temperature, clock and throttle reasons. A missing sensor gives no value."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pynvml as nvml

from seatrial.model.system import Device, Gpu
from seatrial.node import cards
from seatrial.node.readings import read_all

UNITS = {"power": "W", "temperature": "°C", "clock": "MHz", "throttle": "NVML reason bits"}
THROTTLE_REASONS = {
    "power cap": nvml.nvmlClocksEventReasonSwPowerCap,
    "hardware slowdown": nvml.nvmlClocksEventReasonHwSlowdown,
    "thermal slowdown": nvml.nvmlClocksEventReasonSwThermalSlowdown | nvml.nvmlClocksEventReasonHwThermalSlowdown,
    "power brake": nvml.nvmlClocksEventReasonHwPowerBrakeSlowdown,
}
_RAPL = Path("/sys/class/powercap")
_HWMON = Path("/sys/class/hwmon")

Sensors = Callable[[], dict[str, float]]


def _either(read: Callable[[], int], older: Callable[[], int]) -> int:
    """Old drivers lack the newer calls, and NVIDIA means to remove some of the older ones."""
    try:
        return read()
    except nvml.NVMLError:
        return older()


def _of_card(gpu: Gpu) -> Sensors:
    card = cards.handle(gpu.card_uuid)

    def watts() -> float:
        # The plain call averages over a second on recent cards, which would blur pulses.
        instant = partial(cards.field_value, card, nvml.NVML_FI_DEV_POWER_INSTANT)
        return _either(instant, lambda: nvml.nvmlDeviceGetPowerUsage(card)) / 1000

    readers: dict[str, Callable[[], Any]] = {
        "power": watts,
        "energy": lambda: nvml.nvmlDeviceGetTotalEnergyConsumption(card) / 1000,
        "temperature": lambda: _either(
            lambda: nvml.nvmlDeviceGetTemperatureV(card, nvml.NVML_TEMPERATURE_GPU),
            lambda: nvml.nvmlDeviceGetTemperature(card, nvml.NVML_TEMPERATURE_GPU),
        ),
        "clock": lambda: nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_SM),
        "throttle": lambda: _either(
            lambda: nvml.nvmlDeviceGetCurrentClocksEventReasons(card),
            lambda: nvml.nvmlDeviceGetCurrentClocksThrottleReasons(card),
        ),
        "pcie_generation": lambda: nvml.nvmlDeviceGetCurrPcieLinkGeneration(card),
        "pcie_width": lambda: nvml.nvmlDeviceGetCurrPcieLinkWidth(card),
    }
    return lambda: read_all(readers)[0]


class _Packages:
    """The CPU packages' energy counters, which wrap round, as joules and watts."""

    def __init__(self) -> None:
        zones = _RAPL.glob("intel-rapl:*")
        self._zones = [zone for zone in zones if (zone / "name").read_text().startswith("package")]
        self._last: tuple[float, list[int]] | None = None
        self.joules = 0.0

    def watts(self) -> float:
        now, counts = time.monotonic(), [int((zone / "energy_uj").read_text()) for zone in self._zones]
        last, self._last = self._last, (now, counts)
        if not (last and counts):
            raise LookupError("no reading yet")
        wraps = (int((zone / "max_energy_range_uj").read_text()) for zone in self._zones)
        used = sum((new - old) % wrap for new, old, wrap in zip(counts, last[1], wraps, strict=True)) / 1e6
        self.joules += used
        return used / (now - last[0])


def _of_cpu(device: Device) -> Sensors:
    packages = _Packages()
    chips = (name.parent for name in _HWMON.glob("*/name") if name.read_text().strip() in ("coretemp", "k10temp"))
    temperatures = [chip / "temp1_input" for chip in chips]
    clocks = [Path(f"/sys/devices/system/cpu/cpu{core}/cpufreq/scaling_cur_freq") for core in device.host.cores[:8]]
    readers: dict[str, Callable[[], Any]] = {
        "power": packages.watts,
        "temperature": lambda: max(int(file.read_text()) for file in temperatures) / 1000,
        "clock": lambda: sum(int(file.read_text()) for file in clocks) / len(clocks) / 1000,
    }

    def read() -> dict[str, float]:
        values = read_all(readers)[0]
        return values | {"energy": packages.joules} if "power" in values else values

    return read


def sensors_of(device: Device) -> Sensors:
    try:
        return _of_card(device.gpu) if device.gpu else _of_cpu(device)
    except (nvml.NVMLError, OSError):
        return dict
