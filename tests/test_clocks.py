"""Clocks that are wrong, or are set in mid-run, by libfaketime; and jobs that are paused."""

import os
import signal
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support.lab import card, eventually

pytestmark = pytest.mark.drill


@pytest.fixture
def clock(lab):
    """The variables under which a process's clock is off by what `lab.root/offset` says."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library and not os.environ.get("CI"):
        pytest.skip("libfaketime is not installed")
    assert library, "CI must install libfaketime"
    set_clock(lab, "+0")
    # libfaketime 0.9.10 spoils the call by which Python sleeps.
    (lab.site / "sitecustomize.py").write_text(
        "import select, time\ntime.sleep = lambda s: select.select([], [], [], s)"
    )
    only_the_date = {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}
    follows = {"FAKETIME_TIMESTAMP_FILE": str(lab.root / "offset"), "FAKETIME_NO_CACHE": "1"}
    return {"LD_PRELOAD": str(library), **only_the_date, **follows}


def set_clock(lab, offset):
    (lab.root / "offset.new").write_text(offset + "\n")
    (lab.root / "offset.new").replace(lab.root / "offset")


def times(record):
    return [datetime.fromisoformat(record[name]) for name in ("started_at", "finished_at")]


def wait_for_load(lab):
    eventually(lambda: any("toy is warm" in log.read_text() for log in lab.results.glob("logs/*/*/*.log")), 120)


def test_a_node_whose_clock_is_wrong_and_then_jumps_passes_by_the_controllers(lab, clock):
    lab.configure({"smoulder": {"duration": "0.5s"}}, environment=clock | {"PYTHONUNBUFFERED": "1"})
    set_clock(lab, "+400d")
    run = lab.start("run")
    wait_for_load(lab)
    set_clock(lab, "-400d")
    lab.finish(run, 0)
    started, finished = times(*lab.records())
    assert datetime.now(UTC) - timedelta(minutes=4) < started < finished < datetime.now(UTC)


def test_a_controller_whose_clock_is_set_back_in_mid_run_goes_on(lab, clock):
    lab.configure({"smoulder": {"duration": "0.5s"}})
    lab.environment |= clock | {"PYTHONUNBUFFERED": "1"}
    run = lab.start("run")
    wait_for_load(lab)
    set_clock(lab, "-2d")
    for file in lab.results.glob(".work/*/plans/*"):  # the kernel dates files, so libfaketime cannot
        os.utime(file, (time.time() + 2 * 86400,) * 2)
    lab.finish(run, 0)
    started, finished = times(*lab.records())
    assert timedelta(0) < finished - started < timedelta(minutes=4)

    for offset, why in (("+0", "more than 24h old"), ("-3d", "dated in the future")):
        set_clock(lab, offset)
        assert why in lab.due().popitem()[1]


def test_a_paused_job_has_no_result_and_its_card_no_fault(lab):
    lab.fit_cards([card(0)])
    lab.environment["PYTHONUNBUFFERED"] = "1"
    lab.configure({"smoulder": {"duration": "2s", "timeout": "10s"}}, devices="gpu")
    run = lab.start("run")
    wait_for_load(lab)
    time.sleep(0.5)
    job = lab.processes("seatrial.node")
    for number, seconds in ((signal.SIGSTOP, 11), (signal.SIGCONT, 0)):
        for process in job:
            process.send_signal(number)
        time.sleep(seconds)
    assert "the job was paused for" in lab.finish(run, 3)[0]
    assert lab.json("waive") == []
