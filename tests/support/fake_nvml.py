"""Stands in for `pynvml`, the one seam at which the tests fake hardware that they lack.

The cards come from the JSON file in FAKE_CARDS, read on every call. A missing value is one that the card does not
support, a table under "errors" names the NVML error that a value gives, and one under "later" replaces values once half
a second has passed. Errors are the ones that nvml.h documents. The real module supplies the rest.
"""

import importlib
import json
import os
import sys
import time
from importlib.machinery import PathFinder
from pathlib import Path
from types import SimpleNamespace as Struct

_real = PathFinder.find_spec("pynvml", [path for path in sys.path if path != str(Path(__file__).parent)])
exec(_real.loader.get_code("pynvml"), globals())
_this, _born = sys.modules[__name__], time.monotonic()
_REFUSED_UNDER_MIG = dict.fromkeys(("memory", "tenants"), "NO_PERMISSION")
_REFUSED_UNDER_MIG |= dict.fromkeys(("remapped", "cuda_cores"), "NOT_SUPPORTED")


def _machine():
    return json.loads(Path(os.environ["FAKE_CARDS"]).read_text())


def _error(name):
    return _this.NVMLError(getattr(_this, f"NVML_ERROR_{name}"))


def _value(card, name):
    card = card | card.get("later", {}) if time.monotonic() > _born + 0.5 else card
    if card.get("lost"):
        raise _error("GPU_IS_LOST")
    if error := card.get("errors", {}).get(name) or (card.get("slices") and _REFUSED_UNDER_MIG.get(name)):
        raise _error(error)
    if card.get(name) is None:
        raise _error("NOT_SUPPORTED")
    return card[name]


def _reader(name, wrap=lambda value: value):
    return lambda card, *arguments: wrap(_value(card, name))


def _init():
    global _born
    _born = time.monotonic()
    importlib.import_module("seatrial.node.probe").PCI_DEVICES = Path(_machine()["bus"])
    if _machine().get("no_driver"):
        raise _error("DRIVER_NOT_LOADED")


def _by_uuid(uuid):
    return next(
        each for card in _machine()["cards"] for each in (card, *card.get("slices", ())) if each["uuid"] == uuid
    )


def _slice(card, index):
    if index >= len(card["slices"]):
        raise _error("NOT_FOUND")
    return {"instance": index} | card["slices"][index]


def _link_state(card, link):
    """Links from "nvlinks" on are down, and the first "asleep" of the others sleep."""
    if link >= 18:
        raise _error("INVALID_ARGUMENT")
    return 0 if link >= _value(card, "nvlinks") else 2 if link < card.get("asleep", 0) else 1


def _field(card, field, scope):
    try:
        if field == _this.NVML_FI_DEV_NVLINK_GET_STATE:
            value = _link_state(card, scope)
        else:
            value = _value(card, {_this.NVML_FI_DEV_GET_GPU_RECOVERY_ACTION: "recovery"}.get(field))
    except _this.NVMLError as error:
        return Struct(nvmlReturn=error.value)
    return Struct(nvmlReturn=_this.NVML_SUCCESS, value=Struct(uiVal=value))


def _memory(card, version=None):
    total, reserved = _value(card, "memory"), card.get("reserved", 0)
    return Struct(total=total, free=card.get("free", total - reserved), **({"reserved": reserved} if version else {}))


def _since(driver, fake):
    """A call that came with a version of the driver."""

    def call(*arguments):
        if int(_this.nvmlSystemGetDriverVersion().split(".")[0]) < driver:
            raise _error("FUNCTION_NOT_FOUND")
        return fake(*arguments)

    return call


def _mig_mode(card):
    if _value(card, "capability") not in ([8, 0], [9, 0], [10, 0]):
        raise _error("NOT_SUPPORTED")
    return [int("slices" in card)] * 2


def _next_xid(events, timeout):
    if not events:
        raise _error("TIMEOUT")
    return Struct(eventData=events.pop())


def _licence(held):
    feature = Struct(featureEnabled=1, featureState=int(held))
    return Struct(isGridLicenseSupported=1, licensableFeaturesCount=1, gridLicensableFeatures=[feature])


_FAKES = {
    "Init": _init,
    "SystemGetDriverVersion": lambda: _machine().get("driver", "580.1"),
    "SystemGetCudaDriverVersion": lambda: 13000,
    "SystemGetProcessName": lambda pid: "train.py",
    "EventSetCreate": list,
    "EventSetWait": _next_xid,
    "DeviceRegisterEvents": lambda card, kinds, events: events.extend(_value(card, "xids")),
    "DeviceGetCount": lambda: len(_machine()["cards"]),
    "DeviceGetHandleByIndex": lambda index: _machine()["cards"][index],
    "DeviceGetHandleByUUID": _by_uuid,
    "DeviceGetUUID": _reader("uuid"),
    "DeviceGetName": _reader("model"),
    "DeviceGetSerial": _reader("serial"),
    "DeviceGetPciInfo": _reader("pci", lambda pci: Struct(busId=pci.upper().zfill(16))),
    "DeviceGetMaxPcieLinkGeneration": _reader("generation"),
    "DeviceGetCurrPcieLinkGeneration": _reader("generation"),
    "DeviceGetMaxPcieLinkWidth": _reader("width"),
    "DeviceGetCurrPcieLinkWidth": _reader("width_now"),
    "DeviceGetNvLinkState": lambda card, link: int(_link_state(card, link) == 1),
    "DeviceGetMemoryInfo": _memory,
    "DeviceGetC2cModeInfoV": _reader("c2c", lambda is_on: Struct(isC2cEnabled=is_on)),
    "DeviceGetGpuInstanceId": _reader("instance"),
    "DeviceGetCudaComputeCapability": _reader("capability"),
    "DeviceGetNumGpuCores": _reader("cuda_cores"),
    "DeviceGetCpuAffinity": _reader("affinity"),
    "DeviceGetVbiosVersion": _reader("vbios"),
    "DeviceGetEnforcedPowerLimit": _reader("power_limit"),
    "DeviceGetMaxClockInfo": _reader("clock"),
    "DeviceGetApplicationsClock": _reader("clock"),
    "DeviceGetClockInfo": _reader("clock"),
    "DeviceGetEccMode": _reader("ecc_mode"),
    "DeviceGetMigMode": _mig_mode,
    "DeviceGetMaxMigDeviceCount": lambda card: 7,
    "DeviceGetMigDeviceHandleByIndex": _slice,
    "DeviceGetVirtualizationMode": _reader("virtualisation"),
    "DeviceGetGridLicensableFeatures": _reader("licensed", _licence),
    "DeviceGetComputeRunningProcesses": _reader("tenants", lambda pids: [Struct(pid=pid) for pid in pids]),
    "DeviceGetFieldValues": lambda card, fields: [_field(card, *field) for field in fields],
    "DeviceGetPowerUsage": _reader("watts", lambda watts: 1000 * watts),
    "DeviceGetTotalEnergyConsumption": _reader("watts", lambda watts: 1000 * watts * time.monotonic()),
    "DeviceGetTemperature": _reader("temperature"),
    "DeviceGetTemperatureV": _since(565, _reader("temperature")),
    "DeviceGetCurrentClocksEventReasons": _since(535, _reader("throttle")),
    "DeviceGetCurrentClocksThrottleReasons": _reader("throttle"),
    "DeviceGetTotalEccErrors": lambda card, kind, counter: _value(card, "uncorrected" if kind else "corrected"),
    "DeviceGetRemappedRows": _reader("remapped"),
    "DeviceGetRetiredPages": lambda card, cause: [0] * _value(card, "retired")[cause],
    "DeviceGetRetiredPagesPendingStatus": _reader("retired", lambda counts: counts[2]),
    "DeviceGetPcieReplayCounter": _reader("replays"),
}
globals().update({f"nvml{name}": fake for name, fake in _FAKES.items()})
