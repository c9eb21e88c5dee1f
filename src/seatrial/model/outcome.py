"""What a workload says about its own work."""

import math
from typing import Literal

from seatrial.model.base import Frozen


class Check(Frozen):
    """The comparison of a timed step's output with an independent reference."""

    passed: bool
    detail: str
    error: float | None = None
    limit: float | None = None
    suspects: tuple[int, ...] = ()
    """The MPI ranks that a failure can be pinned on. By default it is all of them."""

    @classmethod
    def within(cls, what: str, error: float, limit: float) -> "Check":
        """Passes only when `error` is a number below `limit`."""
        finite = math.isfinite(error)
        return cls(
            passed=finite and error < limit,
            detail=f"{what} {error:.3g} (limit {limit:.3g})",
            error=error if finite else None,
            limit=limit,
        )


class Figure(Frozen):
    """A result beside the headline rate."""

    name: str
    unit: str
    higher_is_better: bool
    value: float
    is_headline: bool = False
    """It takes the place of the rate, because the work timed itself."""


class Vital(Frozen):
    """One sign of a device's health."""

    name: str
    state: Literal["ok", "unknown", "fault"]
    evidence: str
    value: float | None = None


class Progress(Frozen):
    """Where a long step stands. The supervisor keeps `rate` over time, so it outlives a crash."""

    fraction: float
    """The share of the step's expected time that has gone by."""
    rate: float | None = None
    """The rate while under load since the last report, in the headline unit."""
    errors: int | None = None
    note: str = ""
