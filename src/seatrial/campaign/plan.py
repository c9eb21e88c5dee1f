"""Works out a node's jobs from the campaign and the node's probe."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from seatrial.campaign import commands
from seatrial.campaign.inputs import for_job
from seatrial.campaign.load import MOST_JOBS, Campaign, Group, Point
from seatrial.model.base import OptionError
from seatrial.model.job import Job, Seat
from seatrial.model.key import conditions, digest
from seatrial.model.system import Device, Obstacle, System
from seatrial.model.units import show_duration
from seatrial.workloads.contract import Options, Problem

VARIABLES = "(environment)"
LEAVE_OUT = "Leave it out, or say `optional: true` in a config"
_SPARE_TIME = 600


@dataclass(frozen=True)
class Task:
    """A job, and how many passes of what age satisfy it."""

    key: str
    job: Job
    repeats: int
    max_age: float | None


@dataclass(frozen=True)
class Plan:
    node: str
    system: System | None
    """None for a node that could not be probed."""
    devices: tuple[Device, ...] = ()
    tasks: tuple[Task, ...] = ()
    gaps: tuple[Obstacle, ...] = ()
    """What was asked for, or is there, and cannot be measured."""


def _chosen(devices: Sequence[Device], words: Sequence[str] | None) -> list[Device]:
    return [device for device in devices if words is None or any(map(device.is_named, words))]


def _gaps(
    system: System, present: Sequence[Device], allowed: Sequence[Device], words: Sequence[str] | None
) -> Iterator[Obstacle]:
    missing = [word for word in words or () if not _chosen(allowed, [word])]
    if words is None or "gpu" in words or missing:
        yield from system.obstacles
    for word in missing:
        if _chosen(present, [word]):
            cause = "a workload asks for it, but the `devices` of the campaign or the node leave it out"
            yield Obstacle(device=word, cause=cause, remedy="Add it there, or take it from the workload")
        elif not any(word in ("gpu", obstacle.device) for obstacle in system.obstacles):
            have = ", ".join(device.name for device in present)
            remedy = "Check the card with `lspci | grep -i nvidia`, or ask for a device that is there"
            yield Obstacle(device=word, cause=f"asked for, but there is only {have}", remedy=remedy)


def _as_one(problems: Iterable[Problem[Any]]) -> list[Problem[Any]]:
    """Problems with the same options on the same kind of device, joined so that they run at once."""
    alike: dict[tuple[Options, bool], list[Problem[Any]]] = {}
    for problem in problems:
        alike.setdefault((problem.options, problem.seats[0].device.gpu is None), []).append(problem)
    return [
        Problem(options, tuple(seat for each in same for seat in each.seats), max(each.seconds for each in same))
        for (options, _), same in alike.items()
    ]


def _problems(point: Point, devices: Sequence[Device]) -> Sequence[Problem[Any]]:
    workload = point.workload
    if workload.mpi:
        return workload.plan(point.options, devices)
    on_nodes = groupby(devices, lambda device: device.node)
    alone = [problem for _, own in on_nodes for problem in workload.plan(point.options, list(own))]
    if point.across:
        return _as_one(alone)
    return [*alone, *(problem for problem in _as_one(alone) if point.handling.together and problem not in alone)]


def _variables(campaign: Campaign, seats: Sequence[Seat]) -> dict[str, str]:
    """Any of the config's may choose a library or a fabric. They may also be secrets, so a record has their digests."""
    nodes = dict.fromkeys(seat.device.node for seat in seats)
    given = ((node, *item) for node in nodes for item in campaign.nodes[node].environment.items())
    return {f"{VARIABLES}/{node}/{name}": digest(value) for node, name, value in given}


def _with_command(job: Job, entry: commands.Entry, campaign: Campaign, systems: Mapping[str, System]) -> Job:
    variables = (name for node in job.nodes for name in campaign.nodes[node].environment)
    command, identity, parts = commands.for_job(entry, job.options, variables)
    for node in job.nodes:
        parts |= command.fingerprint(node, systems[node])
    options = job.options | {commands.OPTION: identity}
    return job.model_copy(update={"command": command, "options": options, "conditions": job.conditions | parts})


def _jobs(campaign: Campaign, point: Point, devices: Sequence[Device], systems: Mapping[str, System]) -> Iterator[Job]:
    config, workload = campaign.config, point.workload
    timeout = point.handling.timeout
    if timeout is not None and timeout <= point.duration:
        duration = show_duration(point.duration)
        raise OptionError("timeout", f"this would end the job before its duration of {duration} is over. Allow more.")
    for problem in _problems(point, devices):
        options, files = for_job(problem.options)
        sampling = config.sampling
        if len(problem.seats) > 1 and not workload.mpi:  # one that settled early would leave the others an idle node
            sampling = sampling.model_copy(update={"interval": 0})
        job = Job(
            workload=workload.name,
            workload_version=workload.version,
            options=options,
            files=files,
            seats=problem.seats,
            sampling=sampling,
            conditions=conditions(workload.name, options, problem.seats, systems, sampling, config.condition)
            | _variables(campaign, problem.seats),
            site=config.site,
            timeout=timeout or _SPARE_TIME + 2 * (config.sampling.budget + problem.seconds),
            wait=config.wait,
        )
        yield _with_command(job, point.command, campaign, systems) if point.command else job


def tasks_of(campaign: Campaign, point: Point, devices: Sequence[Device], systems: Mapping[str, System]) -> list[Task]:
    repeats = point.handling.repeats or campaign.config.repeats
    max_age = campaign.config.max_age if point.workload.health else None
    try:
        return [Task(digest(job.conditions), job, repeats, max_age) for job in _jobs(campaign, point, devices, systems)]
    except OptionError as error:
        raise campaign.source.error((*point.place, error.option), str(error)) from None


def _distinct_tasks(
    campaign: Campaign, points: Iterable[Point], devices: Sequence[Device], systems: Mapping[str, System]
) -> tuple[Task, ...]:
    tasks: dict[str, Task] = {}
    for point in points:
        if own := _chosen(devices, point.handling.devices):
            for task in tasks_of(campaign, point, own, systems):
                if task.key not in tasks or tasks[task.key].repeats < task.repeats:
                    tasks[task.key] = task
        if len(tasks) > MOST_JOBS:
            raise campaign.source.error(("workloads",), f"this makes more than {MOST_JOBS:,} jobs. Shorten a list.")
    return tuple(tasks.values())


def unmet(point: Point, devices: Sequence[Device]) -> Obstacle | None:
    """Why a point that is not optional has no job on these devices."""
    own = _chosen(devices, point.handling.devices)
    if not own or not point.workload.needs or point.handling.optional or _problems(point, own):
        return None
    asked = (f"{name}={value}" for name, value in point.options.model_dump(exclude_defaults=True).items())
    cause = f"{' '.join((point.workload.name, *asked))} needs {point.workload.needs}"
    return Obstacle(device="", cause=cause, remedy=LEAVE_OUT)


def plan_node(campaign: Campaign, node: str, system: System) -> Plan:
    words, present = campaign.nodes[node].devices, system.devices(node)
    devices = _chosen(present, words)
    gaps = [*_gaps(system, present, present, words)]
    spanning = (point for group in campaign.groups.values() if node in group.nodes for point in group.points)
    for point in (*campaign.points_on(node), *spanning):
        gaps += _gaps(system, present, devices, point.handling.devices) if point.handling.devices else ()
    tasks = _distinct_tasks(campaign, campaign.points_on(node), devices, {node: system})
    gaps += filter(None, (unmet(point, devices) for point in campaign.points_on(node)))
    return Plan(node, system, tuple(devices), tasks, tuple(dict.fromkeys(gaps)))


def plan_group(campaign: Campaign, group: Group, plans: Mapping[str, Plan]) -> tuple[Task, ...]:
    """Nothing while a node is missing: on fewer nodes it would be another job."""
    systems = {node: system for node in group.nodes if (system := plans[node].system)}
    devices = [device for node in group.nodes for device in plans[node].devices]
    return _distinct_tasks(campaign, group.points, devices, systems) if len(systems) == len(group.nodes) else ()


def all_tasks(campaign: Campaign, plans: Iterable[Plan]) -> list[Task]:
    by_node = {plan.node: plan for plan in plans}
    own = [task for plan in by_node.values() for task in plan.tasks]
    return own + [task for group in campaign.groups.values() for task in plan_group(campaign, group, by_node)]


def lose(plan: Plan, cause: str) -> Plan:
    """The plan of a node that cannot be used, or no longer."""
    gap = Obstacle(device="", cause=cause.removesuffix("."), remedy="The next run tries it again")
    return replace(plan, gaps=(*plan.gaps, gap))


def check_limits_match(campaign: Campaign, plans: Collection[Plan]) -> None:
    """Refuse a limit that applies to no job. Where devices are missing it may, and the campaign is incomplete."""
    if not campaign.bounds or any(plan.gaps for plan in plans):
        return
    jobs = [task.job for task in all_tasks(campaign, plans)]
    for bound in campaign.bounds:
        if not any(bound.applies(job, seat.device) for job in jobs for seat in job.seats):
            message = (
                "this limit matches nothing. `seatrial run --dry-run` without it lists the jobs and their options."
            )
            raise campaign.source.error(("limits", bound.index), message)
