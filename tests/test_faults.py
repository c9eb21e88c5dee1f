"""Crashes, hangs, kills and collisions, through `seatrial run` and plain `snakemake` alike."""

import os
import re
import resource
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
from support.lab import CHECKOUT, card, eventually, install
from test_hpl_command import MPIEXEC, SMALL, plant, start

from seatrial.campaign import pending, slurm
from seatrial.campaign.store import Store
from seatrial.node import crew, worker

pytestmark = pytest.mark.drill

both_ways = pytest.mark.parametrize("through", ["seatrial", "snakemake"])

BRITTLE = """
import dataclasses, os, time, smoulder
class Brittle(smoulder.Smoulder):
    def run(self, steps):
        super().run(steps)
        {action}
        return super().run(steps)
WORKLOAD = dataclasses.replace(smoulder.WORKLOAD, name="brittle", start=Brittle)
"""


def plug_in(lab, action):
    """Install a burn that does `action` under load."""
    (lab.site / "brittle.py").write_text(BRITTLE.format(action=action))
    install(lab.site, "brittle-1", "[seatrial.workloads]\nbrittle = brittle\n")


def statuses(lab):
    return [row["status"] for row in lab.table("measurements") if row["metric"] in ("rate", "")]


@both_ways
def test_one_bad_job_leaves_the_others_and_the_report(lab, through):
    lab.configure({"toy": [{"size": [1, 2, 3, 4]}, {"size": 5, "timeout": "1s"}, {"size": 6}]})
    lab.order({"size=2": "raise", "size=3": "segfault", "size=4": "idle", "size=5": "hang"})
    shown, _ = lab.finish(lab.start_campaign(through), 3)
    assert statuses(lab) == ["passed", "error", "error", "error", "error", "passed"]
    page = (lab.results / "trial/latest/report.html").read_text()
    for cause in ("told to raise", "Segmentation fault", "no work was done", "time limit"):
        assert cause in shown
        assert cause in page
    assert not lab.processes()

    lab.order({"size=3": "wrong"})
    lab.finish(lab.start_campaign(through), 1)
    assert statuses(lab) == ["passed", "passed", "failed", "passed", "passed", "passed"]
    assert len(lab.records()) == 10
    assert [row["value"] for row in lab.table("measurements") if row["status"] == "failed"] == [""]
    lab.order({})
    assert lab.due() == {}


@both_ways
def test_after_kill_9_nothing_is_left_and_the_next_run_goes_on(lab, through):
    lab.configure({"toy": {"size": [1, 2, 3]}})
    lab.order({"size=2": "hang"})
    first = lab.start_campaign(through)
    lab.wait_until_busy()

    assert f"Another run (process {first.pid} " in lab.finish(lab.start_campaign(through), 2)[1]
    assert first.poll() is None

    first.kill()
    first.communicate()
    eventually(lambda: not lab.processes(), seconds=10)
    lab.order({})
    assert "2 measured, 1 reused" in lab.finish(lab.start_campaign(through), 0)[0]


@both_ways
def test_ctrl_c_keeps_what_was_measured_and_is_no_pass(lab, through):
    lab.configure({"toy": {"size": [1, 2, 3]}})
    lab.order({"size=2": "dawdle"})
    run = lab.start_campaign(through, start_new_session=True)
    lab.wait_until_busy()
    os.killpg(run.pid, signal.SIGINT)
    assert "interrupted" in lab.finish(run, 3)[0]
    assert not lab.processes()
    assert statuses(lab) == ["passed", "error", "not measured"]
    lab.order({})
    assert "2 measured, 1 reused" in lab.finish(lab.start_campaign(through), 0)[0]


@both_ways
def test_a_size_that_cannot_fit_is_refused_before_anything_runs(lab, through):
    lab.configure({"toy": {"size": [1, "1e18"]}})
    _, said = lab.finish(lab.start_campaign(through), 2)
    assert "config.yaml:8: workloads.toy.size: that does not fit on cpu. The largest is" in said
    assert not lab.records()
    assert not (lab.results / "trial").exists()
    lab.configure({"toy": {"sise": 1}})
    assert "Did you mean 'size'?" in lab.finish(lab.start_campaign(through), 2)[1]


def test_snakemake_without_hooks_still_fails_a_failed_campaign(lab):
    lab.configure({"toy": None})
    lab.order({"cpu": "wrong"})
    run = lab.start("-c1", "-s", CHECKOUT / "Snakefile", "--no-hooks", "--keep-going", program="snakemake")
    assert "did not pass" in run.communicate()[1]
    assert run.returncode == 1


def test_a_killed_supervisor_takes_its_worker_along_and_yields_a_record(lab):
    lab.order({"cpu": "hang"})
    run = lab.start("measure", "toy")
    lab.wait_until_busy()
    next(process for process in psutil.Process(run.pid).children() if process in lab.processes()).kill()
    assert "the node gave no record" in lab.finish(run, 3)[0]
    eventually(lambda: not lab.processes(), seconds=10)


def test_measurements_on_one_node_never_overlap(lab):
    lab.order({"size=1": "dawdle"})
    first = lab.start("measure", "toy")
    lab.wait_until_busy()
    second = lab.start("measure", "toy", "--set", "size=2", "--budget", 0, "--results", "other")
    eventually(lambda: any(log.read_text() for log in lab.folder.glob("other/logs/*/*.log")))
    assert second.poll() is None
    assert not list(lab.folder.glob("other/store/*/*.json"))
    first.terminate()
    lab.finish(first, 3)
    lab.finish(second, 0)


def test_a_node_that_changes_between_probe_and_job_is_not_measured(lab):
    lab.fit_cards([card(0)])
    lab.configure({"toy": [{"devices": "cpu", "timeout": "1s"}, {"devices": "gpu"}]})
    lab.order({"cpu": "dawdle"})
    run = lab.start("run")
    lab.wait_until_busy()
    lab.fit_cards([card(0)], driver="590.2")
    assert "the node changed after it was probed: box/gpu:0/driver: 580.1 -> 590.2" in lab.finish(run, 3)[0]


def test_a_damaged_record_is_named_and_never_passed_over(lab):
    lab.configure({"toy": None})
    lab.json("measure", "toy", "--budget", 0)
    (path,) = lab.results.glob("store/*/*.json")
    whole = path.read_text()
    path.write_text(whole[:200])
    assert f"{path.name} is damaged" in lab.seatrial("run", code=2)
    path.write_text(re.sub(r'"schema":\d+', '"schema":99', whole))
    assert "newer Seatrial" in lab.seatrial("run", code=2)


def test_results_that_cannot_be_written_are_refused_before_measuring(lab):
    lab.configure({"toy": None})
    for command in (["run"], ["measure", "toy"]):
        assert "Cannot keep results in" in lab.seatrial(*command, "--results", "config.yaml/results", code=2)


def test_a_wrong_result_outlives_the_killing_of_its_run(lab):
    lab.configure({"smoulder": {"duration": "0.1s"}})
    lab.order({"cpu": "flip then dawdle"})
    run = lab.start("run")
    eventually(lambda: any("flipped" in path.read_text() for path in lab.results.glob("pending/*.json")))
    assert lab.json("waive") == []  # it is still its run's to store
    run.kill()
    run.communicate()
    lab.order({})
    assert "a bit flipped; then the run was killed" in lab.seatrial("run", "--again", code=1)
    assert [record["status"] for record in lab.records()] == ["failed", "passed"]
    assert not list(lab.results.glob("pending/*"))


@both_ways
def test_a_reader_that_goes_away_costs_neither_the_record_nor_the_exit_code(lab, through):
    lab.configure({"toy": None})
    run = lab.start_campaign(through, stderr=subprocess.STDOUT)
    next(line for line in run.stdout if "never measured" in line)
    run.stdout.close()
    assert run.wait() == 0
    assert lab.verdicts()["campaign"]["verdict"] == "pass"


@pytest.mark.parametrize(("order", "status"), [(None, "passed"), ("wrong", "failed")])
def test_a_result_that_a_killed_run_had_not_yet_heard_is_kept(lab, order, status):
    go = lab.root / "go"
    plug_in(lab, f"open('{lab.root}/busy', 'w')\n        while not os.path.exists('{go}'): time.sleep(0.01)")
    lab.order({"cpu": order})
    run = lab.start("measure", "brittle", "--set", "duration=0.1s")
    lab.wait_until_busy()
    run.send_signal(signal.SIGSTOP)
    go.touch()
    eventually(lambda: len(lab.processes("measure", "seatrial.node")) == 0)
    run.kill()
    run.communicate()
    pending.recover(Store(lab.results))
    assert [record["status"] for record in lab.records()] == [status]
    assert not list((lab.results / "pending").iterdir())


def test_a_crash_outlives_the_killing_of_its_run_while_other_cards_burn_on(lab):
    lab.fit_cards([card(0), card(1)])
    lab.configure({"brittle": {"duration": "0.1s"}}, devices="gpu")
    plug_in(lab, "if self.context.rank == 0: os.abort()\n        self.order = 'dawdle'")
    run = lab.start("run")
    eventually(lambda: any("Aborted" in path.read_text() for path in lab.results.glob("pending/*.json")), 120)
    run.kill()
    run.communicate()
    assert [(each["device"], "the run was killed" in each["reason"]) for each in lab.json("waive")] == [("gpu:0", True)]


@pytest.mark.parametrize("action", ["os.abort()", "time.sleep(60)"])
def test_a_crash_or_hang_for_want_of_memory_is_no_fault(lab, action):
    plug_in(lab, action)
    limit = partial(resource.setrlimit, resource.RLIMIT_AS, (2**31, 2**31))
    run = lab.start("measure", "brittle", "--set", "duration=0.1s", "--set", "timeout=6s", preexec_fn=limit)
    shown, _ = lab.finish(run, 3)
    assert re.search("(crashed|hung) while running: .*`ulimit -v` allows only 2 GiB", shown)


@pytest.mark.parametrize(("free", "is_fault"), [(2**20, False), (2**33, True), (RuntimeError("spoilt"), True)])
def test_a_gpu_librarys_failure_is_the_cards_unless_its_memory_ran_out(monkeypatch, free, is_fault):
    cupy = Mock(**{"cuda.runtime.memGetInfo.side_effect": [free if isinstance(free, Exception) else (free, 2**36)]})
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    error = type("CUBLASError", (RuntimeError,), {"__module__": "cupy_backends.cuda.libs.cublas"})
    crash = worker._crash(error("CUBLAS_STATUS_NOT_INITIALIZED"))
    assert (crash.by_device, "1 MiB of the GPU's memory" in crash.message) == (is_fault, not is_fault)


def test_a_full_disk_behind_either_stream_costs_no_record(lab):
    with Path("/dev/full").open("w") as full:
        runs = [lab.start("measure", "toy", "--budget", 0, **{stream: full}) for stream in ("stdout", "stderr")]
        said, _ = (run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [2, 0]
    assert said.endswith("standard output: No space left on device. Make room, then run this again.\n")
    assert [record["status"] for record in lab.records()] == ["passed"] * 2


def test_a_node_that_falls_silent_is_given_up(lab):
    lab.environment["SEATRIAL_SILENCE"] = "2"
    lab.order({"cpu": "dawdle"})
    run = lab.start("measure", "toy")
    lab.wait_until_busy()
    psutil.Process(run.pid).children()[0].suspend()
    assert "no answer in 8s" in lab.finish(run, 3)[0]
    eventually(lambda: not lab.processes(), seconds=10)


@pytest.mark.parametrize(
    ("end", "cause"), [("raise MemoryError", "rank 1: MemoryError"), ("os.abort()", "the launcher ended the job")]
)
def test_a_crash_on_another_rank_of_the_users_launcher_leaves_a_record(lab, end, cause):
    plant(lab, end)
    run = start(lab, *SMALL, launcher=[MPIEXEC])
    run.communicate()
    assert run.returncode not in (0, 1)
    eventually(lambda: not lab.processes(), seconds=10)
    pending.recover(Store(lab.results))
    assert [(record["status"], cause in record["reason"]) for record in lab.records()] == [("error", True)]


@pytest.mark.parametrize(
    ("gres", "counts"),
    [
        ("(null)", {}),
        ("gpu:4(S:0,2)", {"gpu": 4}),
        (
            "gpu:a100:2(S:0-1),gpu:nvidia_a100_1g.5gb:7(S:0),shard:a100:8,mps:200",
            {"gpu:a100": 2, "gpu:nvidia_a100_1g.5gb": 7},
        ),
        ("gpu:tesla:no_consume:1,v-gpu:3", {"gpu:tesla": 1}),
    ],
)
def test_slurms_gpus_are_counted_by_type(gres, counts):
    assert slurm.gpus_in(gres) == counts


def test_a_garbled_report_is_a_crash():
    (team := crew.Crew()).start(0, lambda pipe: os.write(pipe, b'@seatrial {"wrong": "a bit flUCX WARN\n'))
    assert "garbled" in next(team.hear(30)).crash.message
    team.dismiss()
