"""HPL: a dense system solved by LU with partial pivoting, across MPI ranks. Start reading at `lu.py`."""

from seatrial.workloads.contract import Context, Trial, Workload
from seatrial.workloads.hpl.options import HplOptions
from seatrial.workloads.hpl.planning import plan

__all__ = ["WORKLOAD", "HplOptions", "plan"]


def start(options: HplOptions, context: Context) -> Trial:
    from seatrial.workloads.hpl.trial import HplTrial

    return HplTrial(options, context)


WORKLOAD = Workload(
    name="hpl",
    summary="High-Performance Linpack: a dense linear system, over all GPUs together or over the CPUs",
    version=2,
    unit="GFLOP/s",
    options=HplOptions,
    plan=plan,
    start=start,
    small={"n": 257, "p": 1, "q": 1},
    pace="stepwise",
    mpi=True,
    apart=("mode",),
)
