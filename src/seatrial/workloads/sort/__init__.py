"""Sorting random 32-bit keys, after SHOC."""

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

_SIZE = Size("keys", 2**26, footprint=13)
_PASSES = 4
"""Of a radix sort by bytes, which also reads the keys once to count them."""


class SortOptions(Options):
    keys: Count | None = _SIZE.field(1, 2**31 - 1, "To be sorted.")


def demand(options: SortOptions) -> Demand:
    keys = resolved(options.keys)
    return Demand(keys / 1e6, 4 * _PASSES * keys, (4 + 8 * _PASSES) * keys)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("shoc",),
    summary="Sorting 32-bit keys into a second array",
    version=2,
    unit="M keys/s",
    options=SortOptions,
    small={"keys": 300_001},
)
