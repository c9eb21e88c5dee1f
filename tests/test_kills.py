"""Signals at random moments of a campaign. `SEATRIAL_KILLS=100 pytest tests/test_kills.py -rP` is the full trial."""

import hashlib
import json
import os
import random
import shutil
import signal
import time
from contextlib import suppress

import psutil
import pytest
from support.lab import SUPPORT, eventually, install

pytestmark = pytest.mark.drill

SIZES = [1, 2, 3]
SIGNALS = [signal.SIGKILL] * 3 + [signal.SIGTERM, signal.SIGINT, signal.SIGHUP]
VICTIMS = ["controller", "supervisor", "group", "worker", "everything"]


def diary(lab, *events):
    file = lab.control / "diary"
    entries = map(json.loads, file.read_text().split("\n")[:-1] if file.exists() else ())
    return [entry for entry in entries if not events or entry["event"] in events]


def processes_of(run, victim):
    with suppress(psutil.Error):
        controller = psutil.Process(run.pid)
        supervisors = [each for each in controller.children() if each.cmdline()[-1:] == ["measure"]]
        if victim == "everything":  # as when the power fails
            return [controller, *controller.children(recursive=True)]
        if victim == "worker":
            return [worker for each in supervisors for worker in each.children()]
        return supervisors if victim == "supervisor" else [controller]
    return []


def strike(lab, run, victim, number, luck):
    """While it starts, measures or publishes. Gives the time of the blow."""
    stages = 2 * len(SIZES)
    stage = luck.randrange(1, stages - 1) if victim in ("supervisor", "worker") else luck.randrange(stages + 1)
    eventually(lambda: len(diary(lab)) >= stage or run.poll() is not None, seconds=120)
    assert len(diary(lab)) >= stage, run.communicate()
    time.sleep(luck.uniform(0, 0.1 if 0 < stage < stages else 1))
    while not (found := processes_of(run, victim)) and run.poll() is None:
        time.sleep(0.01)
    for process in found:
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            os.killpg(process.pid, number) if victim == "group" else process.send_signal(number)
    return time.monotonic()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEATRIAL_KILLS", 2))))
def test_a_kill_loses_no_finished_measurement_and_invents_none(lab, seed):
    luck = random.Random(seed)
    victim, number, wrong = VICTIMS[seed % len(VICTIMS)], luck.choice(SIGNALS), luck.choice([None] * 3 + SIZES)
    shutil.copy(SUPPORT / "diarist.py", lab.site)
    install(lab.site, "diarist-1", "[seatrial.workloads]\ndiarist = diarist\n")
    lab.configure({"diarist": {"size": SIZES}})
    lab.order({f"size={wrong}": "wrong"})

    run = lab.start_campaign(luck.choice(["seatrial", "seatrial", "snakemake"]), start_new_session=True)
    struck = strike(lab, run, victim, number, luck)
    said = "".join(run.communicate())
    eventually(lambda: not lab.processes(), seconds=20)
    began, stored = diary(lab, "began"), lab.records()
    assert run.returncode != 0 or (not wrong and [each["status"] for each in stored] == ["passed"] * len(SIZES))
    assert said.count(": passed in ") <= sum(each["status"] == "passed" for each in stored)
    assert not began or "Traceback" not in said
    assert not began or run.returncode != 1 or wrong

    lab.seatrial("run", code=1 if wrong else 0)
    records = lab.records()
    assert all(each in records for each in stored)
    assert not list(lab.results.glob("pending/*.json"))
    version = lab.results / "trial/latest"
    for name, checksum in json.loads((version / "manifest.json").read_text())["files"].items():
        assert hashlib.sha256((version / name).read_bytes()).hexdigest() == checksum

    results = [each for each in records if each["status"] in ("passed", "failed")]
    assert sorted(each["options"]["size"] for each in results) == SIZES  # none is there twice
    assert all((each["status"] == "failed") == (each["options"]["size"] == wrong) for each in results)
    assert all(each["participants"][0]["fault"] == (each["status"] == "failed") for each in records)
    passed = {each["participants"][0]["facts"]["name"] for each in results if each["status"] == "passed"}
    assert passed <= {entry["name"] for entry in diary(lab, "right")}

    # A result is measured again only if it had not left the job's own processes when they were stopped.
    newest = {entry["size"]: entry for entry in diary(lab, "right", "wrong")}
    again = [entry for entry in diary(lab, "right", "wrong") if entry != newest[entry["size"]]]
    assert len(again) <= 1
    for entry in again:
        assert struck - entry["at"] < (0 if victim in ("controller", "group") else 1)
        assert any(each["status"] == "error" and each["options"]["size"] == entry["size"] for each in records)
    lags = [f"{entry['event']} {struck - entry['at']:.3f}s before" for entry in again]
    print(f"{number.name} to {victim}: exit code {run.returncode}, {len(stored)} stored, measured again: {lags}")
