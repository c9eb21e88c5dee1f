"""How users' own commands end in a real campaign, and what they leave behind."""

import json
import signal

from support.lab import card, eventually
from support.own import GOOD, entry

from seatrial.campaign import routes
from seatrial.campaign.runtimes import Runner
from seatrial.model.system import Image


def test_how_commands_end_on_cards(lab):
    lab.fit_cards([card(0), card(1)])
    seconds = {"time": {"pattern": r"Speed: (\S+)", "unit": "s"}}
    threads = 'test -z "$OPENBLAS_NUM_THREADS"'
    lab.environment.pop("OPENBLAS_NUM_THREADS", None)
    workloads = {
        "all": entry(f"{threads}; sleep 1; {GOOD} $CUDA_VISIBLE_DEVICES", runs_on="all_gpus", health=True),
        "timed": entry(runs_on="each_gpu", metrics=seconds, together=True),
        "mute": entry("echo VALID"),
        "dies": entry(f"{GOOD}; exit 1"),
        "unsure": entry("echo Speed: 1"),
        "slow": entry(f"{GOOD}; setsid sleep 601 & sleep 602", timeout="1s"),
        "hangs": entry("echo WRONG; sleep 603", timeout="1s", runs_on="each_gpu", devices="gpu:0"),
        "faulty": entry(f"{GOOD}; echo 1 BAD", runs_on="all_gpus", failure=r"(?P<gpu>\d) BAD"),
    }
    lab.configure(workloads)
    assert "dies command=" in lab.seatrial("run", code=1)
    records = {each["workload"]: each for each in lab.records()}
    assert {name: [(p["status"], p["fault"]) for p in each["participants"]] for name, each in records.items()} == {
        **{name: [("passed", False)] * 2 for name in ("all", "timed")},
        **{name: [("error", False)] for name in ("mute", "dies", "slow")},
        "unsure": [("failed", False)],
        "hangs": [("failed", True)],
        "faulty": [("error", False), ("failed", True)],
    }
    assert records["mute"]["reason"].startswith("it printed no speed")
    assert "GPU-00000000-abcd,GPU-00000001-abcd" in records["all"]["participants"][1]["check"]["detail"]
    whole = {each["name"]: each["value"] for each in records["all"]["metrics"] if each["participant"] is None}
    assert (whole["speed"], whole["peak_power"]) == (12.5, 1201)
    own = [(each["name"], each["participant"]) for each in records["timed"]["metrics"] if "s" in each["unit"]]
    assert own == [("time", 0), ("time", 1)]  # times are neither summed nor divided by watts
    assert not lab.processes()


def test_nothing_outlives_a_killed_node(lab):
    scratch = lab.root / "scratch"
    scratch.mkdir()
    lab.configure({"mine": entry("setsid sleep 601 & sleep 602")}, environment={"TMPDIR": str(scratch)})
    run = lab.start("run")
    eventually(lambda: lab.processes("sleep", "601"), seconds=120)
    assert list(scratch.iterdir())
    supervisor = min(lab.processes("seatrial.node", "measure"), key=lambda each: len(each.parents()))
    supervisor.send_signal(signal.SIGKILL)
    lab.finish(run, code=3)
    eventually(lambda: not lab.processes() and not list(scratch.iterdir()))


def test_the_configs_variables_reach_a_job_on_no_command_line(lab):
    secret = "hunter2 '$HOME' \\ \"x\""
    lab.configure({"mine": entry(f'printf %s "$TOKEN" >{lab.root}/seen; {GOOD}')}, environment={"TOKEN": secret})
    lab.seatrial("run")
    assert (lab.root / "seen").read_text() == secret
    assert "hunter2" not in json.dumps(lab.records())
    for image in (None, *(Image(runtime=runtime, digest="sha256:abc") for runtime in ("apptainer", "docker"))):
        runner = Runner(routes.ssh("far"), {"TOKEN": secret}, folder="/cache", code="code", image=image)
        assert "hunter2" not in " ".join(runner.command(["measure"], gpu=True))
