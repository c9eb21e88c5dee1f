"""Monte Carlo events of e+e- to mu+mu- through a photon or a Z, in fp64, after madgraph4gpu."""

from pydantic import Field

from seatrial.model.system import Device
from seatrial.model.units import Count
from seatrial.workloads.contract import Context, Options, Trial, Workload, on_each_device
from seatrial.workloads.fit import require_fit

_DEVICE_BYTES, _HOST_BYTES = 8, 24
"""For one event. The host has the reference and the output, whose pinned memory CuPy rounds up to a power of two."""


class EemumuOptions(Options):
    events: Count | None = Field(
        None, ge=1, le=2**31, description="In one timed step. Automatic: 33,554,432 on a GPU, 8,388,608 on the CPU."
    )
    energy: float = Field(1500.0, ge=1, le=1e6, description="In the centre of mass, in GeV.")


def resolve(options: EemumuOptions, device: Device) -> EemumuOptions:
    events = options.events or (2**25 if device.gpu else 2**23)
    require_fit("events", events, device, _HOST_BYTES, _DEVICE_BYTES if device.gpu else 0)
    return options.model_copy(update={"events": events})


def start(options: EemumuOptions, context: Context) -> Trial:
    from seatrial.workloads.eemumu.trial import EemumuTrial

    assert options.events, "resolve() sets the count"
    return EemumuTrial(options.energy, options.events, bool(context.seat.device.gpu), context.seat.threads)


WORKLOAD = Workload(
    name="eemumu",
    summary="Monte Carlo events of e+e- to mu+mu-, after madgraph4gpu",
    version=1,
    unit="M events/s",
    options=EemumuOptions,
    plan=on_each_device(resolve),
    start=start,
    small={"events": 1001},
)
