"""What must hold over SSH and under Slurm alike."""

import json
import signal

import pytest
from support.lab import eventually


def two_nodes(site, via):
    # Slurm's two hosts share /tmp, where each needs a lock of its own.
    own = (lambda name: {"SEATRIAL_NODE_LOCK": str(site.control / name)}) if via == "slurm" else (lambda name: {})
    return {name: {"via": via, "environment": own(name)} for name in ("node1", "node2")}


@pytest.mark.parametrize("runtime", ["native", "apptainer"])
@pytest.mark.parametrize("via", ["ssh", "slurm"])
def test_nodes_work_alone_and_together_and_text_arrives_unchanged(site, via, runtime):
    (site.folder / "an 'input' $(file)").write_text(site.awkward)
    workloads = {
        "toy": {"note": site.awkward, "file": "an 'input' $(file)"},
        "network": {"message": "1MiB"},
        "burn": {"across": True, "duration": "1s", "memory": "32MiB"},
        "hpl": {"across": True, "n": 2000, "nb": 100},
    }
    site.configure(
        workloads, two_nodes(site, via), runtime=runtime, environment={"TOY_TEXT": site.awkward, "OMP_NUM_THREADS": "1"}
    )
    outcome = site.json("run", "--only", "toy,network,burn", code=3)
    assert outcome["measured"] == 4
    *toys, network, burn = site.records()
    assert {record["participants"][0]["system"]["host"]["hostname"] for record in toys} == {"node1", "node2"}
    for facts in (record["participants"][0]["facts"] for record in toys):
        assert facts["note"] == facts["file"] == json.loads(facts["environment"])["TOY_TEXT"] == site.awkward
    assert not (site.services / "pwned").exists()
    assert [each["node"] for each in network["participants"]] == ["node1", "node2"]
    assert {"slowest link", "latency", "allreduce rate"} < {metric["name"] for metric in network["metrics"]}
    total, *own = (metric["value"] for metric in burn["metrics"] if metric["name"] == "rate")
    assert total == pytest.approx(sum(own))

    before = site.bytes_sent(2)
    shown = site.seatrial("run")
    assert "1 measured, 4 reused" in shown
    assert "sending" not in shown
    assert "making" not in shown
    assert site.bytes_sent(2) - before > 8 * 2000**2 / 8  # its half of the panels, at the least
    assert site.nodes() == {"node1": "pass", "node2": "pass"}
    assert site.due() == {}
    assert [bool(job["probed"]) for job in site.json("run", "--dry-run")["jobs"]] == [True] * 5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("via", ["ssh", "slurm"])
def test_cancelling_leaves_no_remote_process_or_queued_job(site, via, number):
    site.configure({"toy": None}, two_nodes(site, via))
    site.order({"node1": "hang"})
    blocker = site.shell("sbatch --parsable --exclusive --nodelist=node2 --output=/dev/null --wrap='sleep 300'").strip()
    try:
        run = site.start("run")
        site.wait_until_busy()
        run.send_signal(number)
        run.communicate()
        eventually(lambda: site.shell("squeue --noheader --format=%i").split() == [blocker])
    finally:
        site.shell(f"scancel {blocker}")
    eventually(lambda: not site.processes())
