"""What a run would do, worked out without building, sending, submitting or writing anything."""

from collections.abc import Mapping
from datetime import UTC, datetime

from seatrial.analysis.evidence import subject_of
from seatrial.analysis.findings import show_date
from seatrial.analysis.judge import check_settings
from seatrial.campaign import launch, pending
from seatrial.campaign.images import Recipe
from seatrial.campaign.load import Campaign
from seatrial.campaign.plan import Plan, all_tasks, check_limits_match, lose, plan_node
from seatrial.campaign.processes import Processes, Unreachable
from seatrial.campaign.runtimes import Runner
from seatrial.campaign.standing import standing
from seatrial.campaign.store import Store, last_probe
from seatrial.model.command import RUNNER
from seatrial.model.system import Image, System
from seatrial.node import software
from seatrial.pipeline.request import Request


def _brought_up_to_date(campaign: Campaign, name: str, system: System, code: Mapping[str, str]) -> System:
    """A past probe, with the code and the image that the node would be given now."""
    runtime, image = campaign.nodes[name].runtime, system.host.image
    if runtime not in ("apptainer", "docker"):
        image = None
    elif not (campaign.config.image.ready and image and image.runtime == runtime and not image.recipe):
        flavour = campaign.config.image.flavour or (image.flavour if image else None) or "cpu"
        image = Image(
            runtime=runtime, flavour=flavour, recipe=Recipe(runtime, flavour, campaign.config.image).digest, digest=""
        )
    host = system.host.model_copy(update={"image": image})
    return system.model_copy(update={"code": {**system.code, **code}, "host": host})


def _plan(request: Request, name: str, code: Mapping[str, str]) -> Plan:
    campaign, node = request.campaign, request.campaign.nodes[name]
    try:
        if node.is_plain:
            return plan_node(campaign, name, launch.probe(Processes(), Runner.here(node), campaign.subjects))
        if system := last_probe(request.results, campaign.config.campaign, name):
            return plan_node(campaign, name, _brought_up_to_date(campaign, name, system, code))
        raise Unreachable("it has not been probed yet, so its jobs are not known")
    except Unreachable as error:
        return lose(Plan(name, None), str(error))


def preview(request: Request) -> tuple[list[dict[str, object]], list[str]]:
    """Each job with its action and the reason for it, and a sentence for each thing that cannot be measured."""
    campaign, store, now = request.campaign, Store(request.results), datetime.now(UTC)
    pending.foresee(store)
    check_settings(campaign, request.results)
    code = software.code([*campaign.installed, RUNNER])
    plans = [_plan(request, node, code) for node in campaign.nodes]
    check_limits_match(campaign, plans)
    systems = {plan.node: plan.system for plan in plans if plan.system}
    tasks = all_tasks(campaign, plans)
    due = {step.task.key: step.why for step in request.steps(tasks, systems, store)}
    jobs: list[dict[str, object]] = []
    for task in tasks:
        job, state = task.job, standing(task, store, systems, now)
        if task.key in due:
            action, why = "measure", due[task.key]
        elif state.newest and not state.due:
            action, why = "reuse", f"{state.newest.status} on {show_date(state.newest.finished_at)}"
        else:
            action, why = "leave", "not selected, so the campaign stays incomplete"
        past = [systems[node].probed_at for node in job.nodes if not campaign.nodes[node].is_plain]
        jobs.append(
            {
                "node": "+".join(job.nodes),
                "device": "+".join(dict.fromkeys(seat.device.name for seat in job.seats)),
                **{"workload": job.workload, "options": job.options, "job": subject_of(job), "key": task.key},
                **{"action": action, "why": why, "probed": show_date(min(past)) if past else None},
            }
        )
    return jobs, [
        f"{plan.node} {gap.device}".strip() + f": {gap.cause}. {gap.remedy}" for plan in plans for gap in plan.gaps
    ]
