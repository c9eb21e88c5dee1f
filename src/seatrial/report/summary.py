"""The verdict and what needs attention, in sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from seatrial.analysis.findings import Finding
from seatrial.analysis.judge import Judgement
from seatrial.analysis.rows import Measurement, grouped
from seatrial.analysis.speed import FEWEST_PEERS, Cohort, complaint, shortfall
from seatrial.model.system import HIDDEN
from seatrial.report.wording import count, show_place, some

_WIDE = 0.15
"""Where only a larger shortfall than this would stand out, the lack of outliers says little."""


def opening(judgement: Judgement) -> str:
    devices = Counter(each.verdict for each in judgement.rulings if each.scope == "device")
    nodes = Counter(each.verdict for each in judgement.rulings if each.scope == "node")
    where = judgement.plans[0].node if len(judgement.plans) == 1 else count(len(judgement.plans), "node")
    if judgement.verdict == "pass":
        who = {1: "The one device", 2: "Both devices"}.get(devices.total(), f"All {devices.total():,} devices")
        is_checked = all(row.checked and not row.self_checked for row in judgement.measurements)
        return f"{who} on {where} passed." + " Every figure comes from work whose output was checked." * is_checked
    counts, thing = (nodes, "node") if nodes.total() > 1 or not devices else (devices, "device")
    words = {"fail": "failed", "incomplete": "could not be fully tested", "pass": "passed"}
    parts = (f"{counts[verdict]:,} {word}" for verdict, word in words.items() if counts[verdict])  # type: ignore[index]
    whole = count(counts.total(), thing) + f" on {where}" * (thing == "device")
    return f"Of {whole}, {some(parts)}." + " The campaign as a whole did not." * (set(counts) == {"pass"})


def _told_once(judgement: Judgement) -> Iterator[Finding]:
    """What did not pass. A slow device is slow in most things, so that its worst result speaks for the others."""
    rule = judgement.campaign.config.outliers
    slow = {
        finding: (cohort.gap(row) or 0, row.workload)
        for cohort in judgement.cohorts
        for row in cohort.rows
        if (finding := complaint(row, cohort, rule))
    }
    yield from (each for each in judgement.findings if each.verdict != "pass" and each not in slow)
    for same in grouped(slow, lambda each: (each.node, each.device)).values():
        worst, workloads = min(same, key=slow.__getitem__), some(slow[each][1] for each in same)
        preface = f"slow in {len(same):,} results of {workloads}, and most in " * (len(same) > 1)
        yield replace(worst, subject=preface + worst.subject)


def attention(judgement: Judgement) -> list[tuple[str, str]]:
    """The verdict and a sentence for everything that did not pass, failures first."""
    addresses = {(ruling.node, ruling.device): ruling.pci for ruling in judgement.rulings}
    faults = grouped((each for each in judgement.findings if each.subject == "fault"), lambda f: (f.node, f.device))
    subjects: dict[tuple[str, tuple[str, str], str], list[str]] = {}
    for finding in _told_once(judgement):
        place, reason = (finding.node, finding.device), finding.evidence.removeprefix("error: ")
        told = (each for each in faults.get(place, ()) if each is not finding)
        if not any(f"{finding.subject}: {reason}" in each.evidence for each in told):
            subjects.setdefault((finding.verdict, place, finding.evidence), []).append(finding.subject)
    places: dict[tuple[str, str], list[str]] = {}
    for (verdict, place, evidence), what in sorted(subjects.items()):
        where = " ".join(filter(None, (*place, addresses.get(place) and f"({addresses[place]})")))
        subject = what[0] + (f" and {len(what) - 1} more" if len(what) > 1 else "")
        places.setdefault((verdict, f"{subject}: {evidence}"), []).append(where)
    return [
        (verdict, f"{where}: {event}".removeprefix(": "))
        for (verdict, event), wheres in places.items()
        for where in (wheres if len(wheres) <= 2 else [some(wheres)])
    ]


def _stragglers(cohort: Cohort, usual: Cohort | None, gap: float) -> Iterator[tuple[Measurement, str]]:
    """Results that look slow, but that nothing can judge."""
    if usual:
        setting, others = (each.like.configuration or "unknown" for each in (cohort, usual))
        baseline, of = usual.median, f"the same model with other settings ({others}, against its {setting})"
    else:
        best = max(cohort.rows, key=lambda row: row.speed(1))
        baseline, of = best.value or 0, f"the fastest of {len(cohort.rows)} like devices"
    yield from ((row, shortfall(row, baseline, of)) for row in cohort.rows if row.speed(baseline) < 1 - gap)


def _of_speed(judgement: Judgement) -> Iterator[str]:
    rule = judgement.campaign.config.outliers
    cohorts = [each for each in judgement.cohorts if each.rows[0].origin != "import"]
    large = sorted((each for each in cohorts if each.least_speed), key=lambda each: len(each.rows))
    usual = {(each.like.problem, each.like.model): each for each in large}
    for cohort in cohorts:
        problem = cohort.like.problem
        if cohort.least_speed is None and not cohort.reference:
            for row, evidence in _stragglers(cohort, usual.get((problem, cohort.like.model)), rule.gap):
                yield f"{show_place(row)}: {problem}: {evidence}. Too few are alike to make that a verdict."
        for row in () if rule.fail else filter(cohort.is_outlier, cohort.rows):
            yield f"{show_place(row)}: {problem}: {shortfall(row, cohort.median, 'the median of like devices')}."
        if cohort.least_speed and cohort.least_speed < 1 - max(_WIDE, rule.gap) and not cohort.reference:
            yield (
                f"{problem}: the {len(cohort.rows):,} results of {cohort.like.model} scatter so widely that only one "
                f"{1 - cohort.least_speed:.0%} slower than the median would stand out."
            )
    blind = [each for each in cohorts if not (each.least_speed or each.reference or "cpu" in each.like.problem.kind)]
    for model, same in grouped(blind, lambda each: each.like.model).items():
        yield (
            f"Cannot tell whether {model} is as fast as it should be in {some(c.like.problem.workload for c in same)}: "
            f"there are under {FEWEST_PEERS} like cards, and no reference for the same problem and settings."
        )


def _left_out(judgement: Judgement) -> Iterator[str]:
    """Cards that are there and had no job, on nodes whose GPUs the campaign is about."""
    used = {(seat.device.node, seat.device.name) for each in judgement.standings for seat in each.task.job.seats}
    about = {node for node, device in used if device != "cpu"}
    about |= {name for name, node in judgement.campaign.nodes.items() if node.expect.gpus}
    systems = {plan.node: plan.system for plan in judgement.plans if plan.system and plan.node in about}
    if idle := [
        f"{node} {gpu.name}" for node, each in systems.items() for gpu in each.gpus if (node, gpu.name) not in used
    ]:
        yield f"The verdict says nothing of {count(len(idle), 'GPU')} that the config gives no job: {some(idle)}."
    for why, nodes in grouped(systems, lambda node: systems[node].host.unknown.get(HIDDEN)).items():
        if why:
            yield f"The verdict says nothing of some GPUs on {some(nodes)}: {why}."


def cautions(judgement: Judgement) -> Sequence[str]:
    """What changes no verdict, but should be known before deciding."""
    found = [*_left_out(judgement), *_of_speed(judgement)]
    if unchecked := [row for row in judgement.measurements if row.headline and not row.checked]:
        found.append(
            f"Unchecked: the tool behind {count(len(unchecked), 'result')} does not say whether its work was right."
        )
    if own := [row.workload for row in judgement.measurements if row.self_checked]:
        found.append(f"Checked by itself: {some(own)}. Seatrial has only a command's own word that its work was right.")
    if unsteady := [row for row in judgement.measurements if row.headline and row.unsteady]:
        where = some(f"{show_place(row)} in {row.workload}" for row in unsteady)
        found.append(f"Samples scatter or drift by over 3% in {count(len(unsteady), 'result')}: {where}.")
    ran = (each for standing in judgement.standings for record in standing.counted for each in record.participants)
    if hampered := [each.node for each in ran if each.lacked_openmp]:
        found.append(
            f"CPU rates on {some(hampered)} are too low, most of all for small problems: there is no OpenMP runtime. "
            "Install libgomp there (Debian: libgomp1), or in the image's base, and run with --again."
        )
    if waived := [each for each in judgement.findings if each.subject == "waived fault"]:
        found.append(f"A waiver excuses earlier faults of {some(f'{each.node} {each.device}' for each in waived)}.")
    return found
