"""Finding, choosing and telling apart GPUs, on fake cards."""

import json
import os
import subprocess
from importlib.util import find_spec

import pytest
from support.lab import CHECKOUT, card, install
from support.machines import GIB


def probe(lab):
    return json.loads(lab.finish(lab.start("probe", program="seatrial.node"), 0)[0])


def test_the_probe_describes_each_card_and_says_why_it_could_not_read_the_rest(lab):
    lab.fit_cards(
        [card(0, virtualisation=1, power_limit=700_000), card(1, virtualisation=2, licensed=False, serial=None)]
    )
    system = probe(lab)
    passed_through, virtual = system["gpus"]
    assert passed_through | {"unknown": {}} == passed_through | {
        **{"name": "gpu:0", "pci": "0000:8a:00.0", "pcie_width": 16, "vbios": "96.0", "driver": "580.1"},
        **{"cuda": "13.0", "power_limit_w": 700, "mig": False, "virtualisation": "passthrough", "unknown": {}},
    }
    assert (virtual["virtualisation"], virtual["licensed"], virtual["serial"]) == ("vgpu", False, None)
    assert virtual["unknown"]["serial"] == "NVML: Not Supported"
    host = system["host"]
    assert host["cpu"]
    assert host["memory"] > 2**28
    assert all((host[field] is None) == (field in host["unknown"]) for field in ("board", "governor", "os", "bios"))


def test_a_card_without_a_driver_makes_the_campaign_incomplete_and_doctor_says_how_to_mend_it(lab):
    lab.fit_cards([], on_bus=["0000:3b:00.0"], no_driver=True)
    lab.configure({"toy": None})
    assert "driver does not answer" in lab.seatrial("run", code=3)
    assert {name: row["verdict"] for name, row in lab.verdicts().items() if row["scope"] == "device"} == {
        "cpu": "pass",
        "gpu@0000:3b:00.0": "incomplete",
    }
    assert lab.json("measure", "toy", code=3)["status"] == "skipped"
    assert len(lab.records()) == 1
    lab.configure({"toy": None}, devices=["gpu"])
    (problem,) = (check for check in lab.json("doctor", code=3)["checks"] if not check["ok"])
    assert "0000:3b:00.0" in problem["subject"]
    assert "apt install nvidia-driver" in problem["remedy"]
    lab.configure({"toy": None}, devices=["cpu"])
    assert lab.json("run")["verdict"] == "pass"


@pytest.mark.skipif(bool(find_spec("cupy")), reason="CuPy is installed here")
def test_missing_or_unsuitable_cupy_is_named_with_its_command(lab):
    lab.fit_cards([card(0, capability=[7, 0])])
    (obstacle,) = probe(lab)["obstacles"]
    assert obstacle["cause"] == "CuPy for CUDA 12 is not installed"
    assert "make install FLAVOUR=cuda12" in obstacle["remedy"]


def test_lost_unlisted_and_sliceless_cards_are_obstacles(lab):
    lab.fit_cards([card(0), card(1, slices=[])], on_bus=["0000:3b:00.0"])
    system = probe(lab)
    assert [gpu["name"] for gpu in system["gpus"]] == ["gpu:0"]
    assert [each["device"] for each in system["obstacles"]] == ["gpu:1", "gpu@0000:3b:00.0"]
    lab.fit_cards([card(0, lost=True), card(1)])
    assert "GPU is lost" in probe(lab)["obstacles"][0]["cause"]


@pytest.mark.parametrize(("devices", "visible"), [(["gpu"], None), (["cpu", "gpu:1"], "0"), (None, ""), (None, "0,7")])
def test_a_gpu_that_is_asked_for_or_hidden_is_never_dropped_silently(lab, devices, visible):
    if visible is not None:
        lab.fit_cards([card(0), card(1)])
        lab.environment["CUDA_VISIBLE_DEVICES"] = visible
    lab.configure({"toy": None}, devices=devices)
    assert len(lab.json("run", "--dry-run")["gaps"]) == 1


def test_a_device_that_the_config_leaves_out_is_not_called_missing(lab):
    lab.configure({"toy": {"devices": "gpu"}}, devices="gpu")
    assert lab.seatrial("run", "--dry-run").count("asked for, but there is only cpu.") == 1
    lab.fit_cards([card(0)])
    lab.configure({"toy": {"devices": "gpu"}}, devices="cpu")
    said = lab.seatrial("run", code=3)
    assert "the `devices` of the campaign or the node leave it out" in said
    assert "lspci" not in said


def test_results_and_sensors_follow_cuda_visible_devices(lab):
    lab.fit_cards([card(index) for index in range(4)])
    lab.environment["CUDA_VISIBLE_DEVICES"] = "3,1"
    lab.order({"gpu:3": "wrong"})
    record = lab.json("measure", "smoulder", "--set", "duration=1.2s", code=1)
    assert [(each["device"], each["status"]) for each in record["participants"]] == [
        ("gpu:1", "passed"),
        ("gpu:3", "failed"),
    ]
    for participant, index in zip(record["participants"], (1, 3), strict=True):
        assert participant["facts"]["visible"] == participant["system"]["gpu"]["uuid"] == card(index)["uuid"]
        own = {each["name"]: each["value"] for each in record["metrics"] if each["participant"] == participant["rank"]}
        assert (own["power"], own["peak_temperature"]) == (pytest.approx(600 + index), 60 + index)
        assert own["energy"] == pytest.approx(1.2 * 600, rel=0.5)
    (total,) = (each for each in record["telemetry"] if each["name"] == "power" and each["participant"] is None)
    assert set(total["values"]) == {601 + 603}


def test_mig_on_one_card_blocks_no_other_and_slices_are_not_pooled(lab):
    slices = [{"uuid": f"MIG-{n}abc", "model": "NVIDIA H100 80GB HBM3 MIG 1g.10gb", "memory": 10**10} for n in range(2)]
    lab.fit_cards([card(0, slices=slices), card(1)])
    record = lab.json("measure", "smoulder", "--set", "duration=1.2s")
    assert [each["facts"]["visible"] for each in record["participants"]] == ["MIG-0abc", "MIG-1abc", card(1)["uuid"]]
    assert [each["device"] for each in record["participants"]] == ["gpu:0.0", "gpu:0.1", "gpu:1"]
    owners = {
        name: [m["participant"] for m in record["metrics"] if m["name"] == name] for name in ("rate", "rate_per_watt")
    }
    assert owners == {"rate": [0, 1, 2], "rate_per_watt": [2]}
    (whole,) = (each for each in record["metrics"] if each["name"] == "power" and each["participant"] is None)
    assert whole["value"] == pytest.approx(600 + 601)


def test_a_slice_is_sized_by_its_share_of_memory_and_is_never_taken_for_its_card(lab):
    slices = [{"uuid": f"MIG-{n}", "model": "MIG 1c.3g.40gb", "memory": 40 * GIB, "instance": n // 2} for n in range(3)]
    lab.fit_cards([card(0, slices=slices), card(1, memory=40 * GIB, reserved=3 * GIB + 5, pci="10000:01:00.0")])
    system = probe(lab)
    assert [gpu["usable_memory"] / GIB for gpu in system["gpus"]] == [20, 20, 40, 36.75]
    first = system["gpus"][0]
    assert (first["card_memory"], first["unknown"]["card_memory"]) == (None, "NVML: Insufficient Permissions")
    assert "memory" not in first["unknown"]
    assert (system["gpus"][-1]["pci"], system["obstacles"]) == ("10000:01:00.0", [])


def test_sound_cards_of_every_kind_pass_and_their_own_signs_of_ill_health_do_not(lab):
    volta = {"capability": [7, 0], "remapped": None, "retired": [3, 0, 0]}
    on_chip = {"memory": None, "width_now": 1}
    kinds = [
        ("pass", on_chip),
        ("pass", {"c2c": 1, "width_now": 1}),
        ("pass", {"recovery": 0, "later": {"asleep": 18}}),
        ("pass", volta),
        ("PCIe width was 1", {"width_now": 1}),
        ("GPU is lost", on_chip | {"later": {"lost": True}}),
        ("GPU requires restart", {"later": {"errors": {"uncorrected": "RESET_REQUIRED"}}}),
        ("retired pages: 3 before, 4 after, one waits", volta | {"later": {"retired": [3, 1, 1]}}),
        ("asks for a reset", {"recovery": 1}),
        ("thermal slowdown", {"throttle": 0x20}),
    ]
    lab.fit_cards([card(index, **changes) for index, (_, changes) in enumerate(kinds)], driver="525.60")
    install(lab.site, "cupy_cuda12x-14")
    lab.configure({"smoulder": {"duration": "1.5s"}}, devices=["gpu"])
    lab.seatrial("run", code=1)
    for index, (expected, _) in enumerate(kinds):
        row = lab.verdicts()[f"gpu:{index}"]
        assert row["verdict"] == "pass" if expected == "pass" else row["verdict"] == "fail", row
        assert expected == "pass" or expected in row["evidence"]


def test_an_obstacle_names_what_stands_in_the_way(lab):
    cards = [card(0, errors={"uuid": "NO_PERMISSION"}), card(1, virtualisation=3), card(2, capability=[5, 2])]
    lab.fit_cards(cards)
    said = [f"{each['cause']}. {each['remedy']}" for each in probe(lab)["obstacles"]]
    assert all(map(str.__contains__, said, ["`video`", "inside a guest", "older than 6.0"]))
    assert len(said) == 3


@pytest.mark.parametrize(
    ("holder", "runtime", "cause"),
    [("vfio-pci", None, "given it to vfio-pci"), ("nvidia", None, None), ("nvidia", "docker", "does not list it")],
)
def test_a_card_that_the_driver_does_not_list_is_an_obstacle_unless_it_is_withheld(lab, holder, runtime, cause):
    lab.fit_cards([card(0)], on_bus=["ffff:3b:00.0"])
    (lab.root / "bus/ffff:3b:00.0/driver").symlink_to(holder)
    if runtime:
        lab.environment["SEATRIAL_IMAGE"] = json.dumps({"runtime": runtime, "digest": "0"})
    assert [cause in each["cause"] for each in probe(lab)["obstacles"]] == [True] * bool(cause)


def test_speed_up_needs_the_same_problem_checked_on_both(lab):
    lab.fit_cards([card(0)])
    lab.configure({"toy": [{"size": [1, 2]}, {"size": 3, "devices": "gpu"}]})
    lab.order({"size=2": "wrong", "gpu:0": None})
    lines = [line for line in lab.seatrial("run", code=1).splitlines() if line.startswith("size=") and "gpu:0" in line]
    assert [any(word.endswith("x") for word in line.split()) for line in lines] == [True, False, False]


@pytest.mark.parametrize(
    ("listed", "flavour"),
    [
        ("580.178.04, 9.0", "cuda13"),
        ("580.178.04, 9.0\n580.178.04, 7.0", "cuda12"),
        ("550.54.15, 8.0", "cuda12"),
        ("590.1, [N/A]", "cuda13"),
        ("470.82.01, 8.0", "cpu"),
        ("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", "cpu"),
    ],
)
def test_the_wheels_suit_the_driver_and_the_oldest_card(tmp_path, listed, flavour):
    (tmp_path / "nvidia-smi").write_text(f'#!/bin/sh\necho "{listed}"\n')
    (tmp_path / "nvidia-smi").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert (
        subprocess.check_output(["sh", CHECKOUT / "containers/flavour.sh"], env=environment, text=True).strip()
        == flavour
    )
