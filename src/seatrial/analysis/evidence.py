"""The findings that stored records give: checks, limits, links under load, and faults that stay with a device."""

from collections.abc import Iterator, Sequence

from seatrial.analysis.findings import Finding, Verdict, show_date, show_options
from seatrial.campaign.config import Expect
from seatrial.campaign.limits import Bound
from seatrial.campaign.plan import Plan
from seatrial.campaign.standing import Standing
from seatrial.campaign.store import Store
from seatrial.model.job import Job
from seatrial.model.record import READINGS, Participant, Record
from seatrial.model.system import Device
from seatrial.model.units import show_number


def subject_of(job: Job | Record) -> str:
    return f"{job.workload} {show_options(job.options)}".strip()


def _own_result(standing: Standing, participant: Participant, store: Store) -> tuple[Verdict, str]:
    assert standing.newest
    if participant.status == "failed":
        if store.waiver_for(standing.newest, participant):
            return "incomplete", "its failure was waived, and it has not been measured since"
        return "fail", str(participant.reason)
    if participant.status != "passed":
        return "incomplete", f"{participant.status}: {participant.reason}"
    if standing.expired:
        return "incomplete", f"the pass of {show_date(standing.newest.finished_at)} expired: {standing.expired}"
    if (done := max(len(standing.passes), 1)) < standing.task.repeats:
        return "incomplete", f"only {done} of {standing.task.repeats} repeats passed"
    assert participant.check
    return "pass", participant.check.detail


def _within(bound: Bound, standing: Standing, rank: int, mpi: bool) -> tuple[Verdict, str]:
    name, unit = bound.limit.metric, bound.unit
    is_shared = mpi and (name == "rate_per_watt" or name not in READINGS)
    metric = standing.metric(name, None if is_shared else rank)
    if metric is None:
        return "incomplete", f"{name} has a limit, but could not be read"
    value = f"{name} {show_number(metric.value)} {unit}"
    if bound.low is not None and metric.value < bound.low:
        return "fail", f"{value} is below the limit of {show_number(bound.low)} {unit}"
    if bound.high is not None and metric.value > bound.high:
        return "fail", f"{value} is above the limit of {show_number(bound.high)} {unit}"
    return "pass", f"{value} is within its limit"


def of_link(participant: Participant, expect: Expect) -> Iterator[tuple[Verdict, str]]:
    for vital in participant.health:
        if vital.name in ("pcie_generation", "pcie_width"):
            name, asked = f"PCIe {vital.name.removeprefix('pcie_')}", getattr(expect, vital.name)
            wanted = asked or getattr(participant.system.gpu, vital.name)
            if vital.value is None and asked:
                yield "incomplete", f"{name} under load could not be read"
            elif vital.value and wanted and vital.value < wanted:
                yield "fail", f"{name} was {vital.value:g} under load, and should be {wanted}"


def of_task(
    standing: Standing, mpi: bool, bounds: Sequence[Bound], expects: dict[str, Expect], store: Store
) -> Iterator[Finding]:
    job = standing.task.job
    subject = subject_of(job)
    for rank, seat in enumerate(job.seats):
        found: list[tuple[Verdict, str]] = [("incomplete", "not measured")]
        if standing.newest:
            participant = standing.newest.participants[rank]
            found = [_own_result(standing, participant, store)]
            if participant.status == "passed":
                found += [_within(bound, standing, rank, mpi) for bound in bounds if bound.applies(job, seat.device)]
                for record in standing.counted:
                    found += of_link(record.participants[rank], expects[seat.device.node])
        yield from (Finding(seat.device.node, seat.device.name, subject, *each) for each in found)


def _complaints(record: Record, participant: Participant, expect: Expect, store: Store) -> Iterator[str]:
    """But for lasting ones, which have findings of their own. Another config's command may quote its secrets."""
    if participant.status == "failed" and not (participant.fault or store.waiver_for(record, participant)):
        yield "see its record" if record.self_checked else str(participant.reason)
    yield from (why for verdict, why in of_link(participant, expect) if verdict == "fail")


def of_later_failures(standings: Sequence[Standing], expects: dict[str, Expect], store: Store) -> Iterator[Finding]:
    """A pass for health does not outrank a failure that came after it, under another key. Only a later pass does."""
    own = {each.task.key for each in standings}
    jobs = [each.task.job for each in standings if each.task.max_age and each.passes]
    names = {job.workload for job in jobs}
    records = (record for attempts in store.attempts.values() for record in attempts if record.workload in names)
    newest = {
        (record.workload, each.system.identity): (record, each)
        for record in sorted(records if store.attempts.keys() - own else (), key=lambda record: record.finished_at)
        for each in record.participants
        if each.status in ("passed", "failed")
    }
    for name, device in ((job.workload, seat.device) for job in jobs for seat in job.seats):
        record, participant = newest.get((name, device.identity), (None, None))
        if not (record and participant) or record.key in own:
            continue
        for why in _complaints(record, participant, expects[device.node], store):
            event = f"failed with other settings on {show_date(record.finished_at)}, after this pass: {why}"
            yield Finding(device.node, device.name, name, "fail", f"{event}. Measure it anew with --again")


def _host(plan: Plan) -> list[Device]:
    return plan.system.devices(plan.node)[:1] if plan.system else []


def _out_of_sight(device: Device, plan: Plan) -> list[tuple[str, str]]:
    """Where to hold a fault whose device is not among the chosen ones: nowhere, if it was left out or replaced."""
    if plan.system is None:
        return [(plan.node, device.name)]
    if not device.gpu or any(
        device.gpu.card_uuid == gpu.card_uuid or device.gpu.pci == gpu.pci for gpu in plan.system.gpus
    ):
        return []
    if gap := next((gap for gap in plan.gaps if gap.device == device.name or gap.pci == device.gpu.pci), None):
        return [(plan.node, gap.device)]
    return [(plan.node, f"gpu@{device.gpu.pci}")]  # its slot is empty: it may have dropped off the bus


def of_faults(plans: Sequence[Plan], store: Store) -> Iterator[Finding]:
    """A fault follows its card to any node and key, and is still held against one that cannot be seen now."""
    places: dict[str, list[tuple[str, str]]] = {}
    for plan in plans:
        # Every job relies on its host, so a fault of the CPU counts whichever devices are chosen.
        for device in dict.fromkeys((each.identity, each.name) for each in (*plan.devices, *_host(plan))):
            places.setdefault(device[0], []).append((plan.node, device[1]))
    by_node = {plan.node: plan for plan in plans}
    for record, participant in store.failures():
        if not participant.fault:
            continue
        system, waiver = participant.system, store.waiver_for(record, participant)
        event = f"{show_date(record.finished_at)}, {subject_of(record)}: {participant.reason}"
        was_on = by_node.get(system.node)
        for node, name in places.get(system.identity) or (_out_of_sight(system, was_on) if was_on else ()):
            if not waiver:
                mend = f"It stands until `seatrial waive {system.identity} --reason ...`"
                yield Finding(node, name, "fault", "fail", f"{event}. {mend}")
            elif system.identity in places:
                yield Finding(node, name, "waived fault", "pass", f"{event}. Waived because: {waiver.reason}")
