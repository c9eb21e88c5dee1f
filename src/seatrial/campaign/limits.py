"""A config's limits in the units of the results, and which results each applies to."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from seatrial.campaign.config import Config, Limit
from seatrial.campaign.inputs import for_job
from seatrial.campaign.source import Source
from seatrial.model.base import Scalar, suggest
from seatrial.model.command import Definition
from seatrial.model.job import Job
from seatrial.model.quantity import convert
from seatrial.model.system import Device
from seatrial.workloads.contract import Workload

_SENSOR_UNITS = {"power": "W", "peak_power": "W", "energy": "J", "peak_temperature": "°C"}


@dataclass(frozen=True)
class Bound:
    index: int
    limit: Limit
    options: dict[str, Scalar]
    unit: str
    low: float | None
    high: float | None

    def applies(self, job: Job, device: Device) -> bool:
        return (
            job.workload == self.limit.workload
            and self.limit.node in (None, device.node)
            and device.is_named(self.limit.device or device.name)
            and all(job.options.get(name) == value for name, value in self.options.items())
        )


def _units(workload: Workload[Any], command: Definition | None) -> dict[str, str]:
    """Of each metric that a limit can be on."""
    own = {name: gauge.unit for name, gauge in command.metrics.items()} if command else dict(workload.metrics)
    return _SENSOR_UNITS | {"rate": workload.unit, "rate_per_watt": f"{workload.unit}/W"} | own


def bound_of(
    index: int,
    config: Config,
    workloads: Mapping[str, tuple[Workload[Any], Definition | None]],
    nodes: Collection[str],
    source: Source,
) -> Bound:
    limit, place = config.limits[index], ("limits", index)
    for field, value, known in (("workload", limit.workload, config.workloads), ("node", limit.node, nodes)):
        if value is not None and value not in known:
            message = f"this limit matches nothing: the campaign has no {field} '{value}'. {suggest(value, known)}"
            raise source.error((*place, field), message)
    workload, command = workloads[limit.workload]
    options = source.validate(workload.options, limit.options, (*place, "options"))
    units = _units(workload, command)
    if not (unit := units.get(limit.metric, "")):
        raise source.error((*place, "metric"), f"'{limit.metric}' is not a choice. {suggest(limit.metric, units)}")

    def amount(end: str, text: str | None) -> float | None:
        try:
            return None if text is None else convert(text, unit)
        except ValueError as error:
            raise source.error((*place, end), str(error)) from None

    low, high = amount("min", limit.min), amount("max", limit.max)
    if low is not None and high is not None and low > high:
        raise source.error(place, "`min` is above `max`, so nothing could pass.")
    named = {name: value for name, value in for_job(options)[0].items() if name in (*limit.options, *workload.apart)}
    return Bound(index, limit, named, unit, low, high)
