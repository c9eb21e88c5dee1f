"""Configs with many nodes, and the commands and records of their jobs. tests/services runs them for real."""

import re
import shlex
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import machines
from support.lab import card

from seatrial.campaign import hosts, routes
from seatrial.campaign.load import build
from seatrial.campaign.merge import merge
from seatrial.campaign.plan import all_tasks, plan_node
from seatrial.campaign.processes import Processes, Unreachable
from seatrial.campaign.runtimes import Runner
from seatrial.campaign.source import Source
from seatrial.model.base import InputError
from seatrial.model.key import SHARED_CODE
from seatrial.model.outcome import Check
from seatrial.model.record import Metric, Participant, Record, Series
from seatrial.model.system import Image, System

NOW = datetime.now(UTC)


def campaign_of(nodes, workloads="nbody", **settings):
    return build({"nodes": nodes, "workloads": workloads, **settings}, Source("config.yaml"))


def tasks_of(campaign):
    def system(number):
        gpus = [machines.gpu(2 * number + index, name=f"gpu:{index}").gpu for index in range(2)]
        return System(
            probed_at=NOW,
            boot_id="b",
            host=machines.host(),
            gpus=gpus,
            obstacles=(),
            software={},
            code={SHARED_CODE: ""},
        )

    return all_tasks(
        campaign, [plan_node(campaign, node, system(number)) for number, node in enumerate(campaign.nodes)]
    )


def test_host_ranges():
    assert hosts.expand("gpu[08-10,12], login r[1-2]n[1-2]") == [
        *("gpu08", "gpu09", "gpu10", "gpu12", "login"),
        *("r1n1", "r1n2", "r2n1", "r2n2"),
    ]
    nodes = campaign_of({"gpu[1-2]": {"via": "ssh", "host": "me@10.0.0.[7-8]"}}).nodes
    assert {name: node.host for name, node in nodes.items()} == {"gpu1": "me@10.0.0.7", "gpu2": "me@10.0.0.8"}


@given(st.integers(0, 2000), st.integers(0, 40), st.integers(1, 5))
def test_a_range_keeps_its_width(first, more, width):
    expected = [f"n{number:0{width}}" for number in range(first, first + more + 1)]
    assert hosts.expand(f"n[{expected[0][1:]}-{expected[-1][1:]}]") == expected


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ({"-oProxyCommand=x": {"via": "ssh"}}, "cannot be a name"),
        ({"a": {"via": "ssh", "host": "-oProxyCommand=x"}}, "cannot be a host"),
        ({"a": {"via": "slurm", "host": "$(id)"}}, "cannot be a host"),
        ({"a'b": {"via": "ssh"}}, "cannot be a name"),
        ({"a": {"via": "slurm", "partition": "x; id"}}, "cannot be a name"),
        ({"a": {"environment": {"A B": "1"}}}, "cannot be the name of an environment variable"),
        ({"gpu[4-1]": {"via": "ssh"}}, "is not a host range"),
        ({"gpu[1-999999999]": {"via": "ssh"}}, "more than 20,000 hosts"),
        ({"a[1-999]b[1-999]": {"via": "ssh"}}, "more than 20,000 hosts"),
        ({"gpu[1-2]": {"via": "ssh"}, "gpu2": {"via": "ssh"}}, "'gpu2' is given twice"),
        ({"gpu[1-2]": {"via": "ssh", "host": "one"}}, "there are 2 nodes, but `host` gives 1"),
        ({"gpu[1-2]": {}}, "would both be this machine"),
        ({"a": {"via": "ssh", "gpus": 4}}, "Did you mean `expect: {gpus: N}`?"),
    ],
)
def test_bad_nodes_are_refused(nodes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        campaign_of(nodes)


def test_workloads_choose_nodes_and_span_them():
    workloads = {
        "nbody": {"nodes": "n1"},
        "hpl": {"across": True, "nodes": "n[2-3]"},
        "burn": {"across": True},
        "network": None,
    }
    tasks = tasks_of(campaign_of({"n[1-3]": {"via": "ssh"}}, workloads, devices="gpu"))
    assert [(task.job.workload, task.job.nodes, len(task.job.seats)) for task in tasks] == [
        *[("nbody", ["n1"], 1)] * 2,
        ("hpl", ["n2", "n3"], 4),
        ("burn", ["n1", "n2", "n3"], 6),
        ("network", ["n1", "n2", "n3"], 3),
    ]


@pytest.mark.parametrize(("runtime", "flag"), [("apptainer", "--nv"), ("docker", "--gpus=all")])
def test_only_gpu_jobs_get_the_gpu_flag(runtime, flag):
    runner = Runner(folder="/cache", code="code", image=Image(runtime=runtime, digest="sha256:abc"))
    assert [flag in shlex.split(runner.command(["measure"], gpu)[-1]) for gpu in (True, False)] == [True, False]


def test_a_tethered_command_gives_its_output_and_exit_code():
    processes = Processes()
    assert processes.ask(routes.Route().command(routes.tethered("echo done")), "") == "done\n"
    with pytest.raises(Unreachable, match=r"trouble \(exit code 7\)"):
        processes.ask(routes.Route().command(routes.tethered("echo trouble >&2; exit 7")), "")


def part(job, node, metered=True):
    """What one node of a burn would send, its cards drawing 100 W for each rank and then twice that."""
    own = job.ranks_on(node)
    participants = [
        Participant.at(rank, seat, status="passed" if rank in own else "skipped", check=Check(passed=True, detail=""))
        for rank, seat in enumerate(job.seats)
    ]
    metrics = [Metric.of("rate", "GFLOP/s", True, rank, [1000]) for rank in own]
    metrics += [Metric.of("power", "W", False, rank, [150 * rank]) for rank in own if metered]
    series = [
        Series(name="power", unit="W", participant=r, seconds=(0, 5, 9), values=(100 * r, 200 * r, 200 * r))
        for r in own
    ]
    return Record.of(job, NOW, participants, metrics, series if metered else ())


def test_a_racks_power_is_summed_only_when_every_card_was_metered():
    (task,) = tasks_of(campaign_of({"n[1-2]": {"via": "ssh"}}, {"burn": {"across": True}}, devices="gpu"))
    job = task.job
    record = merge(job, NOW, {node: part(job, node) for node in job.nodes}, None)
    whole = {metric.name: metric.value for metric in record.metrics if metric.participant is None}
    assert (record.status, whole) == (
        "passed",
        {"rate": 4000, "power": 900, "peak_power": 1200, "rate_per_watt": 4000 / 900},
    )
    (total,) = (series for series in record.telemetry if series.participant is None)
    assert (total.values[0], total.values[-1], total.seconds[-1]) == (600, 1200, 9)
    partly = merge(job, NOW, {"n1": part(job, "n1"), "n2": part(job, "n2", metered=False)}, None)
    assert [metric.name for metric in partly.metrics if metric.participant is None] == ["rate"]


def test_cards_run_alone_and_on_request_at_once_and_files_count_by_content(lab):
    lab.fit_cards([card(0), card(1)])
    (lab.folder / "input").write_text("one")
    lab.configure({"toy": {"together": True, "file": "input"}}, devices="gpu")
    shown = [line.split() for line in lab.seatrial("run").splitlines() if line.startswith(("gpu:", "all "))]
    shares = [[word for word in line if re.fullmatch(r"\d+%", word)] for line in shown]
    assert list(map(len, shares)) == [0, 0, 1, 1, 1]
    *_, together = lab.records()
    assert together["metrics"][0]["value"] == pytest.approx(
        sum(m["value"] for m in together["metrics"][1:] if m["name"] == "rate")
    )
    assert together["participants"][1]["facts"]["file"] == "one"

    (lab.folder / "input").rename(lab.folder / "renamed")
    lab.configure(
        {"toy": {"together": True, "file": "renamed"}},
        devices="gpu",
        limits=[{"workload": "toy", "options": {"file": "renamed"}, "min": 1}],
    )
    assert lab.due() == {}
    (lab.folder / "renamed").write_text("two")
    assert len(lab.due()) == 3
