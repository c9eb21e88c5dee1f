"""Sets each kernel's result against the limits that were measured on the same device."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from seatrial import workloads
from seatrial.analysis.rows import Measurement, grouped
from seatrial.campaign.standing import Standing
from seatrial.model.base import InputError
from seatrial.workloads.contract import Demand


@dataclass(frozen=True)
class Load:
    """What a result kept up, in a second."""

    row: Measurement
    step: Demand
    operations: float
    traffic: float
    roof: str | None

    @property
    def intensity(self) -> float:
        return self.operations / self.traffic


@dataclass(frozen=True)
class Placing:
    load: Load
    most_operations: float
    most_traffic: float

    @property
    def is_bound_by_memory(self) -> bool:
        return self.load.intensity < self.most_operations / self.most_traffic

    @property
    def share(self) -> float:
        """Of the lower roof."""
        return max(self.load.operations / self.most_operations, self.load.traffic / self.most_traffic)


def _loads(rows: Sequence[Measurement], standings: Sequence[Standing]) -> Iterator[Load]:
    """Of results that the installed workloads would count in the same way. They may be another site's."""
    jobs = {each.task.key: each.task.job for each in standings}
    alone = (row for row in rows if row.value and row.participants == 1 and row.origin != "import")
    for (name, version, _), same in grouped(alone, lambda row: row.problem[:3]).items():
        with suppress(InputError, ValidationError):
            workload = workloads.load(name)
            if workload.demand and workload.version == version:
                options = workload.options.model_validate(jobs[same[0].key].options)
                if (step := workload.demand(options)).is_fp32:
                    for row in same:
                        steps = (row.value or 0) / step.work
                        yield Load(row, step, steps * step.operations, steps * step.traffic, workload.roof)


def _roof(loads: Sequence[Load], part: str) -> float:
    """The best of the largest problems, since a small one measures a cache. 0 if there is none."""
    own = [each for each in loads if each.roof == part]
    largest = max((each.step.traffic for each in own), default=0)
    return max((getattr(each, part) for each in own if each.step.traffic >= largest / 2), default=0)


def placings(rows: Sequence[Measurement], standings: Sequence[Standing]) -> Iterator[Placing]:
    """For the devices that have both roofs among these headline `rows`."""
    for loads in grouped(_loads(rows, standings), lambda each: (each.row.node, each.row.device)).values():
        roofs = _roof(loads, "operations"), _roof(loads, "traffic")
        yield from (Placing(each, *roofs) for each in loads if all(roofs))
