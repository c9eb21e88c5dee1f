"""Simulated fleets: real configs, plans and judging, on records made up from seeded noise."""

import math
import random
from datetime import UTC, datetime, timedelta

from support import machines

from seatrial import workloads
from seatrial.analysis import versions
from seatrial.analysis.judge import judge
from seatrial.analysis.tables import write_tables
from seatrial.campaign.load import build
from seatrial.campaign.plan import all_tasks, plan_node
from seatrial.campaign.source import Source
from seatrial.campaign.store import Store
from seatrial.model.key import SHARED_CODE
from seatrial.model.outcome import Check, Vital
from seatrial.model.record import Metric, Participant, Record, Series, pooled_rate
from seatrial.model.system import System
from seatrial.report.page import write_page
from seatrial.workloads.contract import WITH_TRANSFERS

NOW = datetime.now(UTC)
MODEL = "Simulated S1"
_RATES = {"burn": 50_000, "hpl": 45_000, "nbody": 3_800}
_SOUND = (Vital(name="uncorrected ECC errors", state="ok", evidence="0"),)


def _system(node, cards, card, host):
    on = machines.host(**{"hostname": node, "cpu": "Simulated C1", "cores": tuple(range(16))} | host(node))
    usual = {"model": MODEL, "power_limit_w": 700, "driver": "580.10", "virtualisation": "bare metal"}
    gpus = []
    for index in range(cards):
        uuid = f"GPU-{node}-{index}"
        own = usual | {"uuid": uuid, "card_uuid": uuid, "pci": f"0000:{index:02x}:00.0"} | card(node, index)
        gpus.append(machines.gpu(index, on=on, **own).gpu)
    software, code = {"python": "3.12.1"}, {SHARED_CODE: "a"}
    return System(probed_at=NOW, boot_id="a", host=on, gpus=gpus, obstacles=(), software=software, code=code)


def _usual_rate(job, device):
    size = job.options.get("bodies") or 10**9
    rate = _RATES.get(job.workload, 900) * size / (size + 8000) / (2.2 if job.options.get("precision") == "fp64" else 1)
    return rate if device.gpu else rate / 40


def _course(rank, noise):
    seconds = tuple(range(0, 60, 3))
    shapes = (("power", "W", 120, 690), ("temperature", "°C", 35, 70 + rank), ("clock", "MHz", 1980, 1750))
    for name, unit, idle, loaded in shapes:
        values = [round((loaded + (idle - loaded) * math.exp(-t / 6)) * noise.gauss(1, 0.01)) for t in seconds]
        yield Series(name=name, unit=unit, participant=rank, seconds=seconds, values=values)


def _record(job, repeat, speed, noise, between, within, sensors):
    workload, participants, rates, readings, series = workloads.of(job), [], [], [], []
    for rank, seat in enumerate(job.seats):
        factor = speed(seat.device.node, seat.device.name, job, repeat)
        if isinstance(factor, str):
            participants.append(Participant.at(rank, seat, status=factor, reason="simulated trouble"))
            continue
        check = Check(passed=True, detail="simulated error 0 (limit 1)")
        health = _SOUND * workload.health
        participants.append(Participant.at(rank, seat, status="passed", check=check, boot_id="a", health=health))
        level = _usual_rate(job, seat.device) * noise.gauss(1, between) * (len(job.seats) if workload.mpi else 1)
        samples = [
            level * each * noise.gauss(1, within) for each in (factor if isinstance(factor, list) else [factor] * 10)
        ]
        if workload.mpi and rank:
            continue
        owner = None if workload.mpi else rank
        rates.append(rate := Metric.of("rate", workload.unit, True, owner, samples))
        if workload.demand and seat.device.gpu:
            readings.append(Metric.of(WITH_TRANSFERS, workload.unit, True, owner, [each / 10 for each in samples]))
        if sensors and seat.device.gpu:
            watts = noise.gauss(650, 10) * (len(job.seats) if workload.mpi else 1)
            read = (
                ("power", "W", watts),
                ("peak_power", "W", watts + 50),
                ("peak_temperature", "°C", noise.gauss(70, 3)),
            )
            readings += [Metric.of(name, unit, False, owner, [value]) for name, unit, value in read]
            readings.append(Metric.of("rate_per_watt", f"{rate.unit}/W", True, owner, [rate.value / watts]))
            series += _course(rank, noise) if workload.health else ()
    record = Record.of(job, NOW, participants, [*pooled_rate(participants, rates), *rates, *readings], series)
    return record.model_copy(update={"attempt": repeat + 1, "finished_at": NOW + timedelta(seconds=noise.random())})


def simulate(
    results,
    config,
    cards=1,
    speed=lambda node, device, job, repeat: 1,
    card=lambda node, index: {},
    host=lambda node: {},
    seed=0,
    between=0.005,
    within=0.005,
    sensors=True,
):
    """What `judge` takes. `speed` gives a run's factor, one for each sample, or a status other than passed."""
    campaign = build({"campaign": "trial", "devices": "gpu"} | config, Source("config.yaml", results))
    plans = [plan_node(campaign, node, _system(node, cards, card, host)) for node in campaign.nodes]
    store, noise = Store(results), random.Random(seed)
    for task in all_tasks(campaign, plans):
        store.attempts[task.key] = [
            _record(task.job, repeat, speed, noise, between, within, sensors) for repeat in range(task.repeats)
        ]
    return campaign, plans, store, NOW


def judged(results, config, **settings):
    return judge(*simulate(results, config, **settings))


def publish(judgement, page=False):
    """As a run's last rules do."""
    home, identity = judgement.results / judgement.campaign.config.campaign, versions.identify(judgement)
    if not (folder := versions.find(home, identity)):
        draft = judgement.results / ".draft"
        draft.mkdir(parents=True)
        write_tables(judgement, draft)
        if page:
            write_page(judgement, draft / "report.html")
        folder = versions.publish(home, draft, judgement, identity)
    versions.point_latest_at(folder)
    return folder


def nodes(names, **settings):
    return {names: {"via": "ssh", **settings}}
