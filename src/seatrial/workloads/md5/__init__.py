"""SHOC's key search: which of many 8-byte keys has a given MD5 digest?"""

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

RUN = 4096
"""Keys that give one word of output."""
_SIZE = Size("keys", 2**28, footprint=4 / RUN, streams=False)


class Md5Options(Options):
    keys: Count | None = _SIZE.field(1, 2**32, "All are hashed, wherever the sought one is.")


def demand(options: Md5Options) -> Demand:
    keys = resolved(options.keys)
    return Demand(keys / 1e6, 5 * 64 * keys, _SIZE.footprint * keys)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("shoc",),
    summary="Searching for the key that has an MD5 digest",
    version=1,
    unit="M hashes/s",
    options=Md5Options,
    small={"keys": 20_001},
)
