"""Gathers the findings of a whole campaign into a verdict for each device, each node and the campaign."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Literal

from seatrial.analysis import evidence, expectations, references, rows, score, speed
from seatrial.analysis.findings import Finding, Verdict, overall
from seatrial.analysis.systems import Description, describe
from seatrial.campaign.load import Campaign
from seatrial.campaign.plan import Plan, all_tasks, unmet
from seatrial.campaign.standing import Standing, standing
from seatrial.campaign.store import Store


@dataclass(frozen=True)
class Ruling:
    scope: Literal["campaign", "node", "device"]
    verdict: Verdict
    findings: tuple[Finding, ...]
    node: str = ""
    device: str = ""
    model: str | None = None
    uuid: str | None = None
    serial: str | None = None
    pci: str | None = None

    @property
    def evidence(self) -> str:
        """All of a device's findings, worst first; for a node or campaign, its own and a count of its devices'."""
        own = [each for each in self.findings if (each.node, each.device) == (self.node, self.device)]
        parts = [f"{each.subject}: {each.evidence}" for each in sorted(own, key=lambda each: each.verdict)]
        if self.scope != "device":
            below = groupby(self.findings, lambda each: (each.node, each.device if self.node else ""))
            verdicts = [overall(each.verdict for each in group) for key, group in below if key != (self.node, "")]
            counts = (f"{verdicts.count(verdict)} {verdict}" for verdict in sorted(set(verdicts)))
            parts += [f"{'devices' if self.node else 'nodes'}: {', '.join(counts)}"] if verdicts else []
        return " | ".join(parts)


@dataclass(frozen=True)
class Judgement:
    campaign: Campaign
    plans: Sequence[Plan]
    standings: Sequence[Standing]
    findings: tuple[Finding, ...]
    """In a fixed order, whatever the order of the data."""
    measured: Collection[str]
    """The keys that this run made attempts at."""
    reused: Collection[str]
    measurements: Sequence[rows.Measurement]
    cohorts: Sequence[speed.Cohort]
    scoring: score.Scoring | None
    results: Path

    @property
    def verdict(self) -> Verdict:
        return overall(finding.verdict for finding in self.findings)

    @cached_property
    def workloads(self) -> rows.Workloads:
        return _workloads(self.campaign)

    @cached_property
    def systems(self) -> list[Description]:
        return list(describe(self.campaign, self.plans))

    @cached_property
    def rulings(self) -> list[Ruling]:
        plans = {plan.node: plan for plan in self.plans}
        rulings = [Ruling("campaign", self.verdict, self.findings)]
        for node, group in groupby((each for each in self.findings if each.node), lambda each: each.node):
            of_node = tuple(group)
            rulings.append(Ruling("node", overall(each.verdict for each in of_node), of_node, node))
            for name, found in groupby((each for each in of_node if each.device), lambda each: each.device):
                own = tuple(found)
                verdict = overall(each.verdict for each in own)
                rulings.append(Ruling("device", verdict, own, node, name, *_identify(plans[node], name)))
        return rulings


def _workloads(campaign: Campaign) -> rows.Workloads:
    return {point.workload.name: point.workload for point in campaign.points}


def _identify(plan: Plan, name: str) -> tuple[str | None, str | None, str | None, str | None]:
    """A device's model, UUID, serial and PCI address."""
    for device in plan.system.devices(plan.node) if plan.system else ():
        if device.name == name:
            gpu = device.gpu
            return (device.model, gpu.uuid, gpu.serial, gpu.pci) if gpu else (device.model, None, None, None)
    return None, None, None, next((gap.pci for gap in plan.gaps if gap.device == name), None)


def _left_out(campaign: Campaign, plans: Sequence[Plan], standings: Sequence[Standing]) -> Iterator[Finding]:
    """A node that has no job of a workload that it should run, or none at all, has not passed."""
    has = {(node, each.task.job.workload) for each in standings for node in each.task.job.nodes}
    absent = {plan.node for plan in plans if plan.system is None}
    for group in campaign.groups.values():
        if missing := sorted(absent.intersection(group.nodes)):
            evidence = f"not measured: it needs all its nodes, and {', '.join(missing[:3])} could not be used"
            yield from (Finding(node, "", group.workload, "incomplete", evidence) for node in group.nodes)
            continue
        devices = [device for plan in plans if plan.node in group.nodes for device in plan.devices]
        for gap in filter(None, (unmet(point, devices) for point in group.points)):
            yield from (expectations.of_gap(node, gap) for node in group.nodes)
    for plan in plans:
        groups = [group for group in campaign.groups.values() if plan.node in group.nodes]
        points = campaign.points_on(plan.node)
        wanted = {point.workload.name for point in points if not (point.handling.optional and plan.tasks)}
        wanted |= {group.workload for group in groups if absent.isdisjoint(group.nodes)}
        if not groups and not points:
            yield Finding(plan.node, "", "untested", "incomplete", "no workload names this node")
        for name in () if plan.gaps else wanted:
            if (plan.node, name) not in has:
                yield Finding(plan.node, "", name, "incomplete", "none of its jobs uses this node")


def _without_references(campaign: Campaign) -> Campaign:
    """Another site's config names that site's files, which must not be looked for here."""
    own = campaign.config.reference
    choice = own if own.use == "none" else own.model_copy(update={"use": None})
    return replace(campaign, config=campaign.config.model_copy(update={"reference": choice, "score": None}))


def judge(
    campaign: Campaign,
    plans: Sequence[Plan],
    store: Store,
    now: datetime,
    measured: Collection[str] = (),
    interrupted: bool = False,
) -> Judgement:
    config, probes = campaign.config, {plan.node: plan.system for plan in plans if plan.system}
    expects = {name: node.expect for name, node in campaign.nodes.items()}
    standings = [standing(task, store, probes, now) for task in all_tasks(campaign, plans)]
    workloads = _workloads(campaign)
    findings = {
        finding
        for each in standings
        for finding in evidence.of_task(each, workloads[each.task.job.workload].mpi, campaign.bounds, expects, store)
    }
    worked = {(finding.node, finding.device) for finding in findings}
    for finding in (
        *evidence.of_faults(plans, store),
        *evidence.of_later_failures(standings, expects, store),
        *(finding for plan in plans for finding in expectations.of_probe(plan, expects[plan.node])),
    ):
        # A device that no job uses can fail, but a description or a waiver alone cannot pass it.
        if finding.verdict != "pass" or not finding.device or (finding.node, finding.device) in worked:
            findings.add(finding)
    findings.update(_left_out(campaign, plans, standings), expectations.of_aliases(plans))
    if interrupted:
        findings.add(Finding("", "", "run", "incomplete", "interrupted before it was over"))

    reused = {each.task.key for each in standings if each.newest and not each.due} - set(measured)
    measurements = rows.measurements(config.site, standings, workloads, reused)
    trusted = campaign if all(row.origin == "measured" for row in measurements) else _without_references(campaign)
    chosen = references.chosen(trusted, store.results)
    cohorts = speed.cohorts(measurements, config.outliers, chosen)
    findings.update(
        speed.findings(cohorts, config.outliers, chosen[0] if chosen and trusted.config.reference.use else None)
    )
    faulty = {(each.node, each.device) for each in findings if each.subject == "fault"}
    definition = score.define(trusted, store.results)
    scoring = score.score(definition, measurements, faulty, asked=bool(trusted.config.score)) if definition else None
    ordered = tuple(sorted(findings))
    return Judgement(
        campaign, plans, standings, ordered, measured, reused, measurements, cohorts, scoring, store.results
    )


def check_settings(campaign: Campaign, results: Path) -> None:
    """Refuse a reference or score that cannot be used, before anything is measured."""
    references.chosen(campaign, results)
    score.define(campaign, results)
