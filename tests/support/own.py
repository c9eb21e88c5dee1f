"""Users' commands, planned from a config's entry and run in this process."""

from support import machines

from seatrial import workloads
from seatrial.campaign.load import build
from seatrial.campaign.plan import plan_node
from seatrial.campaign.source import Source
from seatrial.model.system import System
from seatrial.node import software
from seatrial.workloads.contract import Context

GOOD = "echo Speed: 12.5; echo VALID"
RULES = {"success": "^VALID", "failure": "WRONG", "metrics": {"speed": {"pattern": r"Speed: (\S+)", "unit": "MB/s"}}}


def entry(command=GOOD, **settings):
    return {"command": command} | RULES | settings


def jobs(folder, settings, cards=0, **config):
    campaign = build({"nodes": {"box": {}}, "workloads": {"mine": settings}} | config, Source("config.yaml", folder))
    system = System(
        probed_at="2020-01-01T00:00Z",
        boot_id="a",
        host=machines.host(),
        gpus=[machines.gpu(index).gpu for index in range(cards)],
        obstacles=(),
        software={},
        code=software.code(campaign.subjects),
    )
    return [task.job for task in plan_node(campaign, "box", system).tasks]


def ran(job, **context):
    """The job's trial after one run."""
    workload = workloads.of(job)
    trial = workload.start(workload.options.model_validate(job.options), Context(job.seats, **context))
    trial.warm_up()
    trial.prepare()
    trial.run(1)
    return trial


def values(trial):
    assert trial.check().passed
    return {figure.name: figure.value for figure in trial.figures()}
