"""Suites by name, the kernels' sizes, and their place in the report."""

import pytest
from support import machines
from support.browser import drive
from support.lab import card
from support.simulation import judged, nodes, publish

from seatrial import workloads
from seatrial.analysis import rows
from seatrial.analysis.roofline import placings
from seatrial.campaign.load import build
from seatrial.campaign.source import Source
from seatrial.campaign.suites import suites
from seatrial.model.base import InputError, OptionError
from seatrial.pipeline.request import Request, find_campaign

STREAMING = ("bfs", "fft", "hotspot", "kmeans", "memory", "reduction", "scan", "sort", "spmv", "srad", "stencil")


def points(entries):
    return build({"workloads": entries}, Source("config.yaml")).points


def planned(name, devices, **options):
    workload = workloads.load(name)
    return workload.plan(workload.options(**options), devices)


def test_a_suite_brings_its_workloads_and_the_roofs():
    assert list(suites()["rodinia"]) == ["gemm", "memory", "bfs", "hotspot", "kmeans", "srad"]
    assert {name for own in suites().values() for name in own} == set(suites()["kernels"])
    assert [each.options.precision for each in points(["vmd"]) if each.workload.name == "gemm"] == ["fp32"]


def test_a_suite_passes_its_settings_on_except_to_a_workload_with_its_own_entry():
    found = {each.workload.name: each for each in points({"coulomb": {"side": 64}, "vmd": {"repeats": 3}})}
    assert (found["coulomb"].options.side, found["coulomb"].handling.repeats) == (64, None)
    assert found["memory"].handling.repeats == 3
    with pytest.raises(InputError, match="the suite 'shoc' has no setting 'elements'"):
        points({"shoc": {"elements": 5}})


@pytest.mark.parametrize("name", STREAMING)
def test_automatic_sizes_outgrow_the_cache_and_fit_the_device(name):
    def traffic(problem):
        passes = getattr(problem.options, "sweeps", getattr(problem.options, "rounds", 1))
        return workloads.load(name).demand(problem.options).traffic / passes

    large = machines.host(cores=tuple(range(16)), cache=768 * 2**20, memory=512 * machines.GIB)
    on_cpu, usual, matched = planned(name, [machines.cpu(**dict(large)), machines.gpu(on=large)])
    assert traffic(usual) > 450 * 2**20
    assert traffic(on_cpu) > 2 * large.cache
    assert matched.options == on_cpu.options
    (squeezed,) = planned(name, [machines.gpu(memory=machines.GIB // 2)])
    assert traffic(squeezed) < traffic(usual)


def test_a_size_that_cannot_fit_is_refused_with_one_that_can():
    with pytest.raises(OptionError, match=r"60,000 does not fit the 16 GiB of the host. Ask for at most 23,930"):
        planned("stencil", [machines.cpu()], side=60_000)
    with pytest.raises(OptionError, match="Give an amount from 1 B"):
        planned("transfer", [machines.gpu()], size="1TB")


@pytest.mark.parametrize(("capability", "count"), [("6.0", 3), ("7.5", 4), ("8.0", 6), ("9.0", 7), ("12.0", 7)])
def test_a_card_multiplies_in_the_precisions_that_it_has(capability, count):
    gpu = machines.gpu(capability=capability)
    assert sum(len(planned("gemm", [gpu], precision=each)) for each in suites()["device"]["gemm"]["precision"]) == count


def test_only_takes_a_suite_and_copies_between_cards_need_two(lab):
    lab.fit_cards([card(0)])
    alone = lab.json("run", "--only", "device", "--dry-run")
    assert {job["job"].split()[0] for job in alone["jobs"]} == {"gemm", "memory", "launch", "transfer"}
    assert not alone["gaps"]
    lab.fit_cards([card(0), card(1)])
    lab.configure(["nbody", "device", "rodinia"])
    assert {job.split()[0] for job in lab.due("--only", "device")} == set(suites()["device"])


def test_only_keeps_a_config_that_has_some_of_the_suite_and_never_takes_the_roofs_for_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text("workloads: [mri-fhd, memory]")
    campaign = find_campaign(None, ("parboil",), {})
    assert Request(campaign, tmp_path, ("parboil",)).only == ("memory", "mri-fhd")
    with pytest.raises(InputError, match="has no workload 'vmd'"):
        Request(campaign, tmp_path, ("vmd",))
    assert find_campaign(None, ("vmd",), {}).workloads == ["gemm", "memory", "coulomb"]


def test_a_limit_can_be_on_a_figure_beside_the_headline(tmp_path):
    limit = {"workload": "scan", "metric": "rate_with_transfers"}  # which is simulated as 90 GB/s
    for least, verdict in (("80 GB/s", "pass"), ("0.1 TB/s", "fail")):
        assert judged(tmp_path, {"workloads": ["scan"], "limits": [limit | {"min": least}]}).verdict == verdict


def test_copies_fit_on_many_small_slices():
    assert (
        len(planned("transfer", [machines.gpu(index, mig=True, memory=5 * machines.GIB) for index in range(56)])) == 56
    )


def test_a_suite_leaves_out_what_has_no_device_but_a_workload_asked_for_by_name_is_missed(lab):
    sizes = {"gemm": {"n": 64}, "memory": {"elements": 1000}}
    lab.configure({"device": None, **sizes})
    assert lab.json("run")["measured"] == 2
    lab.configure({"transfer": None, **sizes})
    assert "transfer needs a GPU" in lab.seatrial("run", code=3)


def test_a_node_with_nothing_but_optional_work_has_not_passed(tmp_path):
    assert judged(tmp_path, {"workloads": {"peer": {"optional": True}}}).verdict == "incomplete"


RATES = {"memory": 3000, "gemm": 50_000, "scan": 2400, "coulomb": 2500}


@pytest.fixture
def judgement(tmp_path):
    def speed(node, device, job, repeat):
        is_cached = job.options.get("elements") == 1000
        return RATES[job.workload] / 900 * (3 if is_cached or job.options.get("precision") == "fp16" else 1)

    entries = {
        "memory": {"elements": ["auto", 1000]},
        "gemm": {"precision": ["fp32", "fp16"]},
        "scan": None,
        "vmd": None,
    }
    return judged(tmp_path, {"devices": ["cpu", "gpu"], "workloads": entries}, speed=speed, between=0, within=0)


def test_each_result_stands_under_its_own_devices_lower_roof(judgement):
    found = list(placings(rows.headlines(judgement.measurements), judgement.standings))
    own = {each.load.row.workload: each for each in found if each.load.row.device == "gpu:0"}
    assert (own["scan"].most_traffic, own["scan"].most_operations) == pytest.approx((3e12, 5e13), rel=1e-3)
    assert (own["scan"].is_bound_by_memory, own["scan"].share) == (True, pytest.approx(0.8))
    assert (own["coulomb"].is_bound_by_memory, own["coulomb"].share) == (False, pytest.approx(6 * 2500 / 50_000))
    assert not any("fp16" in each.load.row.options for each in found)


def test_the_page_has_a_roofline_for_each_device_and_speed_ups_with_transfers(judgement, tmp_path):
    script = """
    const section = (title) => all("section").find((each) => each.querySelector("h2").textContent === title);
    const texts = (within) => [...within.querySelectorAll("svg .role-mark text")].map((each) => each.textContent);
    answer.rooflines = [...section("Roofline").querySelectorAll("figure")].map(texts);
    answer.bars = texts(section("CPU against GPU"));
    """
    answer = drive(publish(judgement, page=True) / "report.html", script, tmp_path)
    assert answer["rooflines"] == [["scan", "gemm", "coulomb"]] * 2
    assert {"scan with transfers", "40 times", "4 times"} <= set(answer["bars"])


def test_a_point_that_no_device_can_run_is_missed_across_nodes_too(tmp_path):
    sweep = {"precision": ["fp32", "fp16"], "n": 64, "across": True}
    judgement = judged(tmp_path, {"nodes": nodes("n[1-2]"), "devices": "cpu", "workloads": {"gemm": sweep}}, cards=0)
    missed = [each.node for each in judgement.findings if "precision=fp16 n=64 needs a GPU" in each.evidence]
    assert (judgement.verdict, missed) == ("incomplete", ["n1", "n2"])
