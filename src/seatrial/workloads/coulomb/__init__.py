"""VMD's direct Coulomb summation: the potential of every atom at every point of a plane lattice, in fp32."""

from pydantic import Field

from seatrial.model.units import Count
from seatrial.workloads._kernel import Size, kernel, resolved
from seatrial.workloads.contract import Demand, Options

_SIZE = Size("side", 512, footprint=4, power=2, streams=False)


class CoulombOptions(Options):
    side: Count | None = _SIZE.field(2, 2**15, "Of the square lattice.")
    atoms: Count = Field(40_000, ge=2, le=10**7, description="Charges.")


def demand(options: CoulombOptions) -> Demand:
    points = resolved(options.side) ** 2
    return Demand(points * options.atoms / 1e9, 6 * points * options.atoms, 4 * points + 16 * options.atoms)


WORKLOAD = kernel(
    __name__,
    _SIZE,
    demand,
    suites=("vmd",),
    summary="The electrostatic potential on a lattice, by direct summation",
    version=2,
    unit="G evaluations/s",
    options=CoulombOptions,
    small={"side": 37, "atoms": 301},
)
