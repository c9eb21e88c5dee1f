import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from support.lab import card, eventually


@pytest.fixture(autouse=True)
def idle_nodes(site):
    """Until an earlier test's jobs are cleared away, their nodes are in other states."""
    eventually(lambda: site.shell("sinfo --Node --noheader --format=%T").split() == ["idle"] * 2, 60)


def partition(**settings):
    return {"main": {"via": "slurm", "every_node": True, **settings}}


def jobs_since(site, first):
    lines = site.shell("scontrol --oneliner show jobs").splitlines()
    jobs = (dict(word.partition("=")[::2] for word in line.split()) for line in lines if line.startswith("JobId="))
    return [job for job in jobs if int(job["JobId"]) > first]


def last_job(site):
    return max((int(job["JobId"]) for job in jobs_since(site, 0)), default=0)


def test_each_node_of_a_partition_queues_once_for_all_its_work(site):
    site.configure({"toy": {"size": [1, 2]}, "trinket": None}, partition(time="30m"))
    first = last_job(site)
    assert len(site.json("run", "--dry-run")["gaps"]) == 2
    assert not jobs_since(site, first)
    assert site.json("run")["measured"] == 6
    jobs = {job["ReqNodeList"]: job for job in jobs_since(site, first)}
    assert len(jobs_since(site, first)) == len(jobs) == 2
    assert {(job["OverSubscribe"], job["TimeLimit"], job["MinMemoryNode"]) for job in jobs.values()} == {
        ("NO", "00:30:00", "0")
    }
    assert (jobs["node1"].get("TresPerNode"), jobs["node2"]["TresPerNode"]) == (None, "gres:gpu:2")
    for participant in (record["participants"][0] for record in site.records()):
        assert participant["facts"]["allocation"] == jobs[participant["node"]]["JobId"]
    assert site.json("report")["reused"] == 6
    assert len(jobs_since(site, first)) == 2
    eventually(lambda: not site.shell("squeue --noheader"))


def test_a_node_held_back_does_not_stall_the_others(site):
    site.configure({"toy": None}, partition(), queue_timeout="25s")
    blocker = site.shell("sbatch --parsable --exclusive --nodelist=node1 --output=/dev/null --wrap='sleep 300'").strip()
    try:
        run = site.start("run")
        eventually(site.records)
        eventually(lambda: "node2" not in site.shell("squeue --noheader --format=%n"))
        said = site.finish(run, 3)[1]
        assert said.index("node2 cpu: passed") < said.index("node1: untested: its Slurm job was still pending")
        eventually(lambda: site.shell("squeue --noheader --format=%i").split() == [blocker])
    finally:
        site.shell(f"scancel {blocker}")
    assert site.nodes() == {"node1": "incomplete", "node2": "pass"}
    assert site.json("run")["measured"] == 1


def test_drained_unknown_and_refused_nodes_are_untested_with_slurms_reason(site):
    nodes = {"node1": {"via": "slurm"}, "node2": {"via": "slurm", "gpus": 8}, "node3": {"via": "slurm"}}
    site.configure({"toy": None}, nodes)
    site.shell("scontrol update nodename=node1 state=drain reason='bad fan'")
    try:
        shown = site.seatrial("run", code=3)
    finally:
        site.shell("scontrol update nodename=node1 state=resume")
    for cause in ("node1 as drained: bad fan", "Requested node configuration is not available", "no node 'node3'"):
        assert cause in shown
    site.configure({"toy": None}, {"gpu": {"via": "slurm", "every_node": True}})
    assert "no nodes in a partition 'gpu'. It has: main" in site.seatrial("run", code=2)


def test_typed_gpus_in_a_hidden_partition_under_maintenance_are_measured_from_within_another_job(site):
    site.fit_cards([card(0), card(1), card(2)])
    python = site.root / "python"  # that sees the fake cards, of which Slurm knows two
    python.write_text(f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{site.site}" exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    node = {"via": "slurm", "partition": "new", "reservation": "burn-in", "python": str(python)}
    site.configure({"toy": None}, {"node2": node}, devices="gpu")
    reserve = "reservationname=burn-in starttime=now duration=10 users=root flags=maint nodes=node2"
    site.shell(f"scontrol create partitionname=new nodes=node2 hidden=yes && scontrol create reservation {reserve}")
    stray = {"SLURM_NTASKS_PER_NODE": "64", "SLURM_MEM_PER_CPU": "9000", "SQUEUE_PARTITION": "main"}
    site.environment |= stray | {"CUDA_VISIBLE_DEVICES": "", "SBATCH_MEM_PER_CPU": "1"}
    try:
        site.json("run")
    finally:
        eventually(lambda: not site.shell("squeue --noheader --all --partition=new"))
        site.shell("scontrol delete reservationname=burn-in && scontrol delete partitionname=new")
    assert [record["participants"][0]["device"] for record in site.records()] == ["gpu:0", "gpu:1"]


@contextmanager
def frozen(site, daemon):
    (process := psutil.Process(int((site.services / f"{daemon}.pid").read_text()))).suspend()
    try:
        yield
    finally:
        process.resume()


def test_while_slurmctld_is_away_a_running_job_goes_on_and_a_queued_one_is_given_up(site):
    site.environment["SEATRIAL_SILENCE"] = "3"
    site.configure({"toy": None}, partition())
    site.order({"cpu": "dawdle"})
    blocker = site.shell("sbatch --parsable --exclusive --nodelist=node1 --output=/dev/null --wrap='sleep 300'").strip()
    try:
        run = site.start("run")
        site.wait_until_busy()
        eventually(lambda: len(site.shell("squeue --noheader").splitlines()) == 3)
        with frozen(site, "slurmctld"):
            assert "Slurm has not answered for" in next(line for line in run.stderr if "untested" in line)
        assert not site.records()
        run.terminate()
        site.finish(run, 3)
        eventually(lambda: site.shell("squeue --noheader --format=%i").split() == [blocker])
    finally:
        site.shell(f"scancel {blocker}")
    assert [record["reason"] for record in site.records()] == ["interrupted"]


@pytest.fixture
def accounting():
    script = Path(__file__).with_name("services.sh")
    subprocess.run([script, "up", "slurmdbd"], check=True)
    yield
    subprocess.run([script, "up", "slurm"], check=True)


def test_with_slurmdbd_the_account_is_charged(site, accounting):
    site.configure({"toy": None}, partition(account="trials"))
    assert site.json("run")["measured"] == 2
    eventually(lambda: site.shell("sacct --allocations --noheader --format=account").split() == ["trials"] * 2)
    site.configure({"toy": None}, partition(account="nobodys"))
    assert "nobodys appears to be invalid" in site.seatrial("run", code=3)


def test_the_preset_loads(site):
    site.seatrial("init", "slurm-cluster")
    config = site.folder / "config.yaml"
    config.write_text(config.read_text().replace("  gpu: ", "  main:"))
    assert len(site.json("run", "--dry-run")["gaps"]) == 2
