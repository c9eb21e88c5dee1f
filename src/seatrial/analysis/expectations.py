"""The findings that a probe gives: what cannot be measured, and what differs from the config's `expect`."""

from collections.abc import Iterable, Iterator

from seatrial.analysis.findings import Finding, Verdict
from seatrial.campaign.config import Expect
from seatrial.campaign.plan import Plan
from seatrial.model.system import HIDDEN, Gpu, Obstacle, System
from seatrial.model.units import memory_bytes, show_bytes

_MEMORY_KEPT = 0.1
"""The share of a card's memory that ECC and the driver may keep to themselves."""


def _count(expected: int, system: System) -> tuple[Verdict, str]:
    found = len({gpu.card_uuid for gpu in system.gpus})
    evidence = f"{found} usable GPUs, expected {expected}"
    if found < expected and (hidden := system.host.unknown.get(HIDDEN)):
        evidence += f", but {hidden}"
    if found < expected <= found + len(system.obstacles):
        return "incomplete", evidence
    return ("pass" if found == expected else "fail"), evidence


def _card(gpu: Gpu, field: str, expected: str | int) -> tuple[Verdict, str]:
    read = "card_memory" if field == "memory" and gpu.mig else field
    actual = getattr(gpu, read)
    if actual is None:
        return "incomplete", f"{field} could not be read ({gpu.unknown.get(read, 'not reported')})"
    if field == "model":
        # Whole words, or H100 would accept a GH100 and A10 an A100.
        words = [f" {' '.join(str(text).lower().replace('-', ' ').split())} " for text in (expected, actual)]
        is_met = words[0] in words[1]
    elif field == "memory":
        wanted = memory_bytes(str(expected), 0)
        is_met, actual, expected = actual >= (1 - _MEMORY_KEPT) * wanted, show_bytes(actual), show_bytes(wanted)
    else:
        is_met = actual >= expected
    return ("pass" if is_met else "fail"), f"{field} is {actual}, expected {expected}"


def of_aliases(plans: Iterable[Plan]) -> Iterator[Finding]:
    """Two names that lead to one machine would let a machine that was never reached pass."""
    first: dict[tuple[str, str | None], str] = {}
    for plan in sorted(plans, key=lambda plan: plan.node):
        if (
            plan.system
            and (twin := first.setdefault((plan.system.host.hostname, plan.system.boot_id), plan.node)) != plan.node
        ):
            evidence = f"this is the same machine as {twin}. Check `host` and the SSH config"
            yield Finding(plan.node, "", "untested", "incomplete", evidence)


def of_gap(node: str, gap: Obstacle) -> Finding:
    return Finding(node, gap.device, "untested", "incomplete", f"{gap.cause}. {gap.remedy}")


def of_probe(plan: Plan, expect: Expect) -> Iterator[Finding]:
    yield from (of_gap(plan.node, gap) for gap in plan.gaps)
    yield from against_order(plan, expect)


def against_order(plan: Plan, expect: Expect) -> Iterator[Finding]:
    if plan.system is None:
        return
    if expect.gpus is not None:
        yield Finding(plan.node, "", "expect", *_count(expect.gpus, plan.system))
    measured = {device.name for device in plan.devices}
    ordered = expect.model_dump(exclude={"gpus"}, exclude_none=True)
    if ordered and not plan.system.gpus:
        evidence = f"there is no usable GPU whose {', '.join(ordered)} could be read"
        yield Finding(plan.node, "", "expect", "incomplete", evidence)
    for field, expected in ordered.items():
        for gpu in plan.system.gpus:
            verdict, evidence = _card(gpu, field, expected)
            if verdict != "pass" or gpu.name in measured:  # a card is never passed on its description alone
                yield Finding(plan.node, gpu.name, "expect", verdict, evidence)
