"""Burn-in as a whole: health, verdicts for each card, and faults that stay. The cards are fake."""

import os
import pty
import signal
import time
from xml.etree import ElementTree

from support.lab import card


def outcomes(record):
    return {each["device"]: (each["status"], each["reason"]) for each in record["participants"]}


def test_one_bad_card_among_eight_is_named_and_stays_failed_until_waived(lab):
    cards = [card(index) for index in range(8)]
    lab.fit_cards(cards)
    lab.configure({"smoulder": {"duration": "0.3s"}}, devices=["gpu"])
    lab.order({"gpu:5": "wrong"})
    assert "box gpu:5 (0000:8f:00.0)" in lab.seatrial("run", code=1)
    verdicts = lab.verdicts()
    assert [name for name, row in verdicts.items() if row["verdict"] != "pass"] == ["campaign", "node", "gpu:5"]
    assert [verdicts["gpu:5"][name] for name in ("uuid", "serial", "pci")] == [
        cards[5][k] for k in ("uuid", "serial", "pci")
    ]
    junit = ElementTree.parse(lab.results / "trial/latest/verdicts.xml")
    assert [case.get("name") for case in junit.iterfind(".//testcase[failure]")] == ["campaign", "node", "gpu:5"]
    assert "wrong result" in junit.find(".//testcase[@name='gpu:5']/failure").text

    # A new driver, another slot and a clean burn change nothing.
    lab.order({})
    cards[0], cards[5] = cards[5], cards[0]
    lab.fit_cards(cards, driver="590.2")
    assert lab.json("run", code=1)["measured"] == 1
    assert lab.records()[-1]["status"] == "passed"
    assert [name for name, row in lab.verdicts().items() if row["verdict"] != "pass"] == ["campaign", "node", "gpu:0"]

    assert [each["identity"] for each in lab.json("waive")] == [card(5)["uuid"]]
    assert "needs its reason" in lab.seatrial("waive", "SN5", code=2)
    assert "Nothing stands against 'SN4'" in lab.seatrial("waive", "SN4", "--reason", "x", code=2)
    lab.seatrial("waive", "SN5", "--reason", "riser replaced")
    assert lab.json("run")["measured"] == 0
    assert "Waived because: riser replaced" in lab.verdicts()["gpu:0"]["evidence"]


def test_a_worker_that_hangs_and_ignores_sigterm_ends_by_the_deadline(lab):
    lab.fit_cards([card(0), card(1), card(2)])
    lab.configure({"smoulder": {"duration": "0.3s", "timeout": "4s"}}, devices=["gpu"])
    lab.order({"gpu:1": "hang", "gpu:2": "segfault"})
    lab.seatrial("run", code=1)
    assert not lab.processes()
    (record,) = lab.records()
    assert [(each["status"], each["fault"]) for each in record["participants"]] == [
        ("passed", False),
        ("error", True),
        ("error", True),
    ]
    assert "hung while running" in record["participants"][1]["reason"]
    kept = {each["name"]: each for each in record["telemetry"] if each["participant"] == 1}
    assert {"rate", "power", "temperature"} <= set(kept)
    assert 3 < kept["power"]["seconds"][-1] < 5
    assert [lab.verdicts()[f"gpu:{index}"]["verdict"] for index in range(3)] == ["pass", "fail", "fail"]


def test_each_sign_of_ill_health_fails_its_own_card(lab):
    symptoms = {
        "uncorrected ECC errors: 0 before, 1 after": {"later": {"uncorrected": 1}},
        "corrected ECC errors: 0 before, 500 after": {"later": {"corrected": 500}},
        "remapped rows: 0 before, 1 after, one waits": {"later": {"remapped": [1, 0, 1, 0]}},
        "PCIe replays": {"later": {"replays": 90}},
        "NVLinks up: 18 before, 17 after": {"later": {"nvlinks": 17}},
        "Xid 79": {"xids": [79]},
        "thermal slowdown": {"throttle": 0x20},
        "vGPU licence": {"virtualisation": 2, "licensed": False},
        "answered before the burn but not after": {"later": {"lost": True}},
        "rate: collapsed": {},
    }
    harmless = [
        {"throttle": 4, "xids": [31, 45]},
        {"corrected": 7, "remapped": [2, 0, 0, 0], "later": {"corrected": 9}},
    ]
    lab.fit_cards([card(index, **changes) for index, changes in enumerate([*symptoms.values(), *harmless])])
    lab.order({"gpu:9": "collapse"})
    participants = lab.json("measure", "smoulder", "--set", "duration=2s", code=1)["participants"]
    for symptom, participant in zip(symptoms, participants, strict=False):
        assert participant["status"] == "failed"
        assert symptom in participant["reason"]
    assert [each["rank"] for each in participants if each["fault"]] == [0, 4, 5, 8]
    assert [each["status"] for each in participants[-2:]] == ["passed", "passed"]
    assert participants[-2]["throttled"]["power cap"] > 1


def test_a_busy_card_is_reported_and_costs_only_itself(lab):
    lab.fit_cards([card(0), card(1, tenants=[4242]), card(2, later={"tenants": [7, 8]})])
    lab.configure({"smoulder": {"duration": "1.5s"}}, devices=["gpu"], wait="0.1s")
    lab.seatrial("run", code=3)
    seen = outcomes(lab.records()[0])
    assert seen["gpu:0"] == ("passed", None)
    assert seen["gpu:1"] == ("skipped", "in use by process 4242 (train.py), still after 0.1s")
    assert "process 7" in seen["gpu:2"][1]


def test_a_card_that_falls_idle_in_time_is_burnt(lab):
    lab.fit_cards([card(0, tenants=[4242], later={"tenants": []})])
    assert lab.json("measure", "smoulder", "--set", "duration=0.1s")["status"] == "passed"


def test_a_guest_without_sensors_gets_a_report_but_cannot_meet_a_limit_on_them(lab):
    bare = {name: card(0)[name] for name in ("uuid", "pci", "model", "memory", "capability")}
    lab.fit_cards([bare | {"virtualisation": 2, "licensed": True}])
    lab.configure({"smoulder": {"duration": "0.3s"}}, devices=["gpu"])
    lab.seatrial("run")
    assert "NVML: Not Supported" in (lab.results / "trial/latest/report.html").read_text()
    limits = [{"workload": "smoulder", "metric": "peak_temperature", "max": "85 C"}]
    lab.configure({"smoulder": {"duration": "0.3s"}}, devices=["gpu"], limits=limits)
    assert "peak_temperature has a limit, but could not be read" in lab.seatrial("run", code=3)


def test_ctrl_c_keeps_a_wrong_result_and_the_live_view_shows_each_card(lab):
    lab.fit_cards([card(0), card(1)])
    lab.order({"gpu:0": "dawdle", "gpu:1": "flip then dawdle"})
    screen, terminal = pty.openpty()
    lab.environment |= {"TERM": "xterm", "COLUMNS": "140"}
    run = lab.start("measure", "smoulder", "--set", "duration=1s", stderr=terminal)
    shown = b""
    while not all(
        word in shown.decode(errors="ignore") for word in ("gpu:1", "601 W", "61 °C", "1980 MHz", "errors", "left")
    ):
        shown += os.read(screen, 65536)
    lab.wait_until_busy()
    time.sleep(0.5)
    run.send_signal(signal.SIGINT)
    run.communicate()
    assert run.returncode == 1
    (record,) = lab.records()
    assert outcomes(record) == {"gpu:0": ("error", "interrupted"), "gpu:1": ("failed", "wrong result: a bit flipped")}
    assert any(each["name"] == "rate" and each["participant"] == 0 for each in record["telemetry"])


def test_burn_takes_gpu_burns_habits_and_burns_the_cpu_only_when_asked(lab):
    assert "`seatrial burn --cpu`" in lab.seatrial("burn", "1", code=3)
    outcome = lab.json("burn", "-d", "-m", "64", "1", "--cpu")
    assert (outcome["verdict"], outcome["measured"]) == ("pass", 1)
    (record,) = lab.records()
    assert [record["options"][name] for name in ("duration", "precision", "memory")] == [1, "fp64", f"{64 * 2**20} B"]
    assert list(outcomes(record)) == ["cpu"]

    lab.fit_cards([card(0), card(1)])
    assert lab.seatrial("burn", "-l").splitlines() == [f"ID {n}: NVIDIA H100 80GB HBM3, 81559MB" for n in range(2)]
    assert "gpu:7: untested: asked for, but there is only cpu, gpu:0, gpu:1" in lab.seatrial(
        "burn", "-tc", "-i", "7", code=3
    )
    assert "does not fit on gpu:1" in lab.seatrial("burn", "-m", "200000", "-i1", code=2)
    assert "'10x' is not a duration" in lab.seatrial("burn", "10x", code=2)


def test_an_earlier_pass_does_not_outrank_a_later_failure_with_other_settings(lab):
    lab.fit_cards([card(0), card(1)])
    lab.configure({"smoulder": {"duration": "0.1s"}}, devices=["gpu"])
    lab.seatrial("run")
    lab.fit_cards([card(0), card(1, throttle=0x40)])
    lab.seatrial("measure", "smoulder", "--set", "duration=2s", code=1)
    lab.fit_cards([card(0), card(1)])
    outcome = lab.json("run", code=1)
    (failed,) = (each for each in outcome["verdicts"] if each["device"] and each["verdict"] != "pass")
    assert (outcome["measured"], failed["device"]) == (0, "gpu:1")
    assert "after this pass: slowdown: thermal slowdown" in failed["evidence"]
    lab.seatrial("measure", "smoulder", "--set", "duration=0.2s")
    assert lab.json("run")["measured"] == 0


def test_cards_that_were_left_out_are_named_beside_a_pass(lab):
    lab.fit_cards([card(0), card(1), card(2)])
    lab.environment["CUDA_VISIBLE_DEVICES"] = "0,1"
    lab.configure({"smoulder": {"duration": "0.1s"}}, devices=["gpu:0"])
    said = lab.seatrial("run")
    assert "1 GPU that the config gives no job: box gpu:1" in said
    assert "CUDA_VISIBLE_DEVICES hides gpu:2" in said
    lab.configure({"smoulder": {"duration": "0.1s"}}, devices=["gpu:0"], nodes={"box": {"expect": {"gpus": 3}}})
    assert "expected 3, but CUDA_VISIBLE_DEVICES hides gpu:2" in lab.seatrial("report", code=1)


def test_measure_fails_a_narrow_link_as_a_campaign_does(lab):
    lab.fit_cards([card(0, width_now=4)])
    assert "PCIe width was 4 under load" in lab.seatrial("measure", "smoulder", "--set", "duration=1s", code=1)


def test_an_earlier_pass_does_not_outrank_a_link_that_was_narrow_later(lab):
    lab.fit_cards([card(0)])
    lab.configure({"smoulder": {"duration": "0.1s"}}, devices=["gpu"])
    lab.seatrial("run")
    lab.fit_cards([card(0, width_now=4)])
    lab.seatrial("measure", "smoulder", "--set", "duration=1s", code=1)
    assert "after this pass: PCIe width was 4" in lab.seatrial("run", code=1)
