"""The reverse of gridding: each visibility is predicted from a window of the grid."""

from seatrial.workloads.contract import Context, Trial, Workload
from seatrial.workloads.gridding import UNIT, GriddingOptions, plan


def start(options: GriddingOptions, context: Context) -> Trial:
    from seatrial.workloads.degridding.sky import model_grid, reference
    from seatrial.workloads.gridding.problem import observe
    from seatrial.workloads.gridding.trial import ConvolveTrial, convolver

    samples = observe(options.samples, options.grid)
    device = convolver(samples, context.seat)
    return ConvolveTrial(device, device.degrid, model_grid(options.grid), (samples.count,), reference(samples).judge)


WORKLOAD = Workload(
    name="degridding",
    summary="Radio visibilities predicted from a grid, as in ASKAP's tConvolve",
    version=1,
    unit=UNIT,
    options=GriddingOptions,
    plan=plan,
    start=start,
    small={"samples": 301, "grid": 512},
)
