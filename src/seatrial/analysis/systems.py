"""Each device and its host as a flat row, and what differs between such rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from seatrial.campaign.load import Campaign
from seatrial.campaign.plan import Plan
from seatrial.model.key import show_cores
from seatrial.model.system import Device, Gpu

Description = Mapping[str, object]
GPU_FIELDS = ("model", "memory", *(name for name in Gpu.model_fields if name not in ("model", "memory", "unknown")))
_NOT_COMPARED = {"site", "node", "device", "hostname", "uuid", "card_uuid", "serial", "pci", "unknown", "image_digest"}
MAIN_PACKAGES = ("python", "numpy", "scipy", "numba", "cupy-cuda12x", "cupy-cuda13x", "mpi4py", "mpich")


def _describe(device: Device) -> dict[str, object]:
    host, gpu = device.host, device.gpu
    row: dict[str, object] = {"node": device.node, "device": device.name, "model": device.model}
    row |= {"memory": device.memory}
    row |= gpu.model_dump(exclude={"name", "model", "memory", "near_cores", "unknown"}) if gpu else {}
    described = host.model_dump(exclude={"cores", "physical_cores", "cache", "image", "environment", "unknown"})
    described |= {"runtime": host.image.runtime if host.image else "native"}
    described |= {f"image_{name}": value for name, value in host.image or ()}
    described |= {"environment": " ".join(f"{name}={value}" for name, value in host.environment.items()) or None}
    row |= {f"host_{name}" if name in ("memory", "max_clock_mhz") else name: value for name, value in described.items()}
    unknown = host.unknown | (gpu.unknown if gpu else {})
    return row | {"cores": show_cores(host.cores), "unknown": "; ".join(f"{k}: {why}" for k, why in unknown.items())}


def describe(campaign: Campaign, plans: Sequence[Plan]) -> Iterator[Description]:
    """Every device, with whatever could not be read and why. A node without a probe has a row with its name."""
    for plan in plans:
        node, system = campaign.nodes[plan.node], plan.system
        own: dict[str, object] = {"price": node.price} | {f"label_{name}": text for name, text in node.labels.items()}
        if system:
            own |= {name.replace("-", "_"): system.software[name] for name in MAIN_PACKAGES if name in system.software}
        for device in map(_describe, system.devices(plan.node)) if system else [{"node": plan.node}]:
            yield {"site": campaign.config.site, **device, **own}


def variants(systems: Iterable[Description], of_gpus: bool) -> dict[str, dict[str, list[Description]]]:
    """For each property of the cards, or else of the hosts: its values, the commonest first, and who has each."""
    if of_gpus:
        chosen = [each for each in systems if each.get("device") not in ("cpu", None, "")]
    else:
        chosen = list({(each["site"], each["node"]): each for each in systems if each.get("device")}.values())
    found: dict[str, dict[str, list[Description]]] = {}
    for name in dict.fromkeys(name for each in chosen for name in each):
        if name not in _NOT_COMPARED and (name in GPU_FIELDS) == of_gpus:
            values: dict[str, list[Description]] = {}
            for each in chosen:
                values.setdefault("" if (value := each.get(name)) is None else str(value), []).append(each)
            if any(values):
                found[name] = dict(sorted(values.items(), key=lambda pair: -len(pair[1])))
    return found


def differences(a: Sequence[Description], b: Sequence[Description]) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each property whose values are not the same on both sides. An unknown value is empty."""
    for of_gpus in (True, False):
        left, right = variants(a, of_gpus), variants(b, of_gpus)
        for name in left | right:
            if left.get(name, {}).keys() != right.get(name, {}).keys():
                yield name, list(left.get(name, [""])), list(right.get(name, [""]))
