"""Copies from card to card: over NVLink or PCIe where the cards allow it, and otherwise through the host."""

from collections.abc import Sequence

from pydantic import Field

from seatrial.model.job import Seat
from seatrial.model.system import Device
from seatrial.model.units import Memory
from seatrial.workloads._kernel import EVERY, message_bytes
from seatrial.workloads.contract import Context, Options, Problem, Trial, Workload


class PeerOptions(Options):
    size: Memory = Field(f"{2**28} B", description="Of a copy.")


def plan(options: PeerOptions, devices: Sequence[Device]) -> list[Problem[PeerOptions]]:
    """One job for each node, with a rank for each whole card. CUDA cannot copy between MIG slices."""
    cards = [device for device in devices if device.gpu and not device.gpu.mig]
    nodes = ([card for card in cards if card.node == node] for node in dict.fromkeys(card.node for card in cards))
    teams = [own for own in nodes if len(own) > 1]
    for own in teams:
        message_bytes(options.size, own, held=len(own))
    return [Problem(options, tuple(map(Seat.whole, own))) for own in teams]


def start(options: PeerOptions, context: Context) -> Trial:
    from seatrial.workloads.peer.trial import Exchange

    return Exchange(message_bytes(options.size), context)


WORKLOAD = Workload(
    name="peer",
    summary="Copies from each card to every other, all cards at once, in bytes that one card sends",
    version=1,
    unit="GB/s",
    options=PeerOptions,
    plan=plan,
    start=start,
    pace="brief",
    mpi=True,
    small={"size": "70001 B"},
    metrics={f"rate_at_distance_{places}": "GB/s" for places in range(1, 16)},
    needs="two whole GPUs",
    suites=("device", EVERY),
)
