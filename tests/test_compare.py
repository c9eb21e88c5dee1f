"""`seatrial compare`, on published versions of simulated fleets."""

import json
import shutil
from dataclasses import replace

import pytest
from support.browser import drive
from support.simulation import MODEL, judged, nodes, publish
from typer.testing import CliRunner

from seatrial.analysis import overhead, sides
from seatrial.analysis.compare import compare
from seatrial.analysis.rows import headlines
from seatrial.cli import app
from seatrial.model.base import InputError

BOX = {"nodes": nodes("box"), "workloads": {"nbody": None, "lj": None}, "repeats": 10}


@pytest.fixture
def run(tmp_path):
    def command(*arguments, code=0):
        done = CliRunner().invoke(app, [*map(str, arguments), "--results", str(tmp_path)], catch_exceptions=False)
        assert done.exit_code == code, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return command


def only(workload, outcome):
    return lambda node, device, job, repeat: outcome if job.workload == workload else 1


def outcomes(document):
    return {each["workload"]: each["outcome"] for each in document["comparisons"]}


def test_a_regression_exits_1_and_is_shown_with_what_changed(tmp_path, run):
    publish(judged(tmp_path, BOX))
    newer = {"card": lambda *_: {"driver": "<b>590</b>"}, "speed": only("lj", 0.9), "seed": 1}
    folder = publish(judged(tmp_path, BOX, **newer))
    found = run("compare", "trial/v0001", "trial", "--json", code=1)
    assert outcomes(found) == {"lj": "slower", "nbody": "equivalent"}
    slower = found["comparisons"][0]
    assert slower["ci_low"] < 0.9 < slower["ci_high"] < 0.91
    assert slower["ratio"] == pytest.approx(slower["b"]["value"] / slower["a"]["value"])
    assert found["geometric_mean"] == pytest.approx(0.9**0.5, abs=0.005)
    assert found["differences"] == [{"property": "driver", "a": ["580.10"], "b": ["<b>590</b>"]}]
    assert outcomes(run("compare", folder, "v0001", "--json"))["lj"] == "faster"
    assert set(outcomes(run("compare", "v0001", "v0002", "--margin", "15%", "--json")).values()) == {"equivalent"}
    watts = run("compare", "v0001", "v0002", "--metric", "power", "--margin", "5%", "--json")["comparisons"]
    assert [each["ratio"] for each in watts] == [pytest.approx(e["a"]["value"] / e["b"]["value"]) for e in watts] != []

    shown = run("compare", "v0001", "v0002", "--page", tmp_path / "page.html", code=1)
    assert all(words in shown for words in ("slower", "<b>590</b>", "Regression"))
    script = 'answer.text = seen("h1, td"); answer.dots = all(".mark-symbol path").length;'
    browsed = drive(tmp_path / "page.html", script, tmp_path)
    assert {"v0002 against v0001 Regression", "slower", "<b>590</b>"} <= set(browsed["text"])
    assert browsed["dots"] == 2


def test_too_few_repeats_give_the_ratio_but_no_outcome_and_no_pass(tmp_path, run):
    for seed, factor in enumerate((1, 0.5)):
        publish(judged(tmp_path, BOX | {"repeats": 4}, speed=only("lj", factor), seed=seed))
    found = run("compare", "v0001", "v0002", "--json", code=3)
    assert set(outcomes(found).values()) == {"inconclusive"}
    assert min(each["ratio"] for each in found["comparisons"]) == pytest.approx(0.5, rel=0.02)
    assert "repeats: 5" in run("compare", "v0001", "v0002", code=3)


@pytest.mark.parametrize(("status", "code"), [("failed", 1), ("error", 3)])
def test_a_result_that_no_longer_passes_is_never_a_pass(tmp_path, run, status, code):
    publish(judged(tmp_path, BOX))
    publish(judged(tmp_path, BOX, speed=only("lj", status), seed=1))
    found = run("compare", "v0001", "v0002", "--json", code=code)
    assert [each["why"] for each in found["not_compared"]] == [
        "v0002 has no passed result of it",
        f"{status}: simulated trouble",
    ]


def test_other_problems_and_workload_versions_are_listed_and_matched_only_on_request(tmp_path, run):
    publish(judged(tmp_path, BOX | {"workloads": {"nbody": {"bodies": 4096}, "lj": None}}))
    publish(judged(tmp_path, BOX | {"workloads": {"nbody": {"bodies": 4096, "precision": "fp64"}}}, seed=1))
    found = run("compare", "v0001", "v0002", "--json", code=3)
    assert found["comparisons"] == []
    assert [each["why"] for each in found["not_compared"]] == [
        "the nearest in v0002 has precision=fp64",
        "v0002 has no lj",
        "the nearest in v0001 has precision=fp32",
    ]
    assert "whatever their precision" in run("compare", "v0001", "v0002", "--ignore", "precision", code=1)

    side = sides.find_side("v0002", tmp_path)
    for change, why in (({"workload_version": 9}, "workload version 9"), ({"unit": "s"}, "as rate in s")):
        comparison = compare(side, replace(side, rows=[replace(row, **change) for row in side.rows]))
        assert (comparison.ratios, why in comparison.omitted[0].why) == ([], True)


def test_sides_are_nodes_labels_or_sites_and_sites_never_mix(tmp_path, run):
    fleet = nodes("a[1-5]", labels={"bios": "old"}) | nodes("b[1-5]", labels={"bios": "new"})
    config = {"nodes": fleet, "workloads": "lj", "repeats": 5, "outliers": {"fail": False}}
    publish(judged(tmp_path, config, cards=2, speed=lambda node, *_: 0.9 if node[0] == "b" else 1))
    far = tmp_path / "sites" / "far"
    publish(judged(far, config | {"site": "far"}, speed=lambda *_: 2, card=lambda *_: {"model": "Other"}))

    def sizes(*arguments, code):
        found = run("compare", *arguments, "--json", code=code)["comparisons"]
        return [(len(each["a"]["results"]), len(each["b"]["results"]), each["outcome"]) for each in found]

    assert sizes("node=a1", "node=b1", code=1) == [(1, 1, "slower")] * 2
    assert sizes("bios=old", "bios=new", code=1) == [(10, 10, "slower")]
    assert sizes("trial,node=b1,device=gpu:1", "bios=old", code=0) == [(1, 10, "faster")]
    assert sizes("site=local", "site=far", code=0) == [(20, 10, "faster")]
    assert sizes("sites/far/trial", "trial", code=1) == [(10, 20, "slower")]


def test_a_fleet_is_paired_with_itself_and_one_cards_regression_is_not_averaged_away(tmp_path, run):
    def lottery(node, device, job, repeat):
        return 1 + int(node[1:]) / 100

    config = {"nodes": nodes("n[1-20]"), "workloads": "lj", "repeats": 8}
    publish(judged(tmp_path, config, speed=lottery))
    publish(
        judged(tmp_path, config, speed=lambda node, *rest: lottery(node, *rest) * (0.95 if node == "n7" else 1), seed=1)
    )
    found = run("compare", "v0001", "v0002", "--json", code=1)["comparisons"]
    assert [each["b"]["results"][0]["node"] for each in found if each["outcome"] == "slower"] == ["n7"]
    assert [each["outcome"] for each in found if each["paired"]] == ["equivalent"]

    publish(judged(tmp_path, config | {"nodes": nodes("n[1-19]")}, speed=lottery, seed=2))
    assert "v0003 has nothing to compare with the results from n20" in run("compare", "v0001", "v0003", code=3)


BOTH = BOX | {"devices": ["cpu", "gpu"], "workloads": "lj"}


@pytest.mark.parametrize("flags", [(), ("--overhead",)])
@pytest.mark.parametrize(("cards", "gone"), [(1, "box gpu:1."), (0, "box gpu:0 and box gpu:1.")])
def test_a_card_that_b_has_lost_is_never_a_pass(tmp_path, run, flags, cards, gone):
    publish(judged(tmp_path, BOTH, cards=2))
    publish(judged(tmp_path, BOTH | {"nodes": nodes("box", expect={"gpus": 2})}, cards=cards, seed=1))
    assert f"results from {gone}" in run("compare", "v0001", "v0002", "--margin", "10%", *flags, code=3)
    run("compare", "v0001", "v0001,device=cpu", *flags)
    run("compare", "v0002", "v0001", "--margin", "10%", *flags)


def test_a_ratio_of_the_cpus_does_not_pass_for_gpus_that_were_not_compared(tmp_path, run):
    publish(judged(tmp_path, BOTH))
    guest = BOTH | {"campaign": "guest", "nodes": nodes("guest")}
    publish(judged(tmp_path, guest, card=lambda *_: {"virtualisation": "vgpu", "licensed": False}))
    assert "its partner in guest was left out" in run("compare", "trial", "guest", "--overhead", code=3)
    publish(judged(tmp_path, guest, cards=0))
    run("compare", "trial", "guest", "--margin", "10%", code=3)
    publish(judged(tmp_path, guest | {"devices": "cpu"}, cards=0))
    run("compare", "trial", "guest", "--margin", "10%")
    publish(judged(tmp_path, guest | {"devices": "gpu"}, cards=0))
    assert "nothing was compared" in run("compare", "trial", "guest", code=3)


def test_ignoring_an_option_keeps_exact_matches_and_takes_the_best_of_the_rest(tmp_path, run):
    def sweep(*bodies):
        return BOX | {"workloads": {"nbody": {"bodies": list(bodies)}}}

    publish(judged(tmp_path, sweep(1000, 2000, 8000, 4000)))
    slow = {"speed": lambda node, device, job, repeat: 0.5 if job.options["bodies"] == 1000 else 1, "seed": 1}
    publish(judged(tmp_path, sweep(1000, 2000, 8001), **slow))
    found = run("compare", "v0001", "v0002", "--ignore", "bodies", "--json", code=1)
    assert [each["outcome"] for each in found["comparisons"]] == ["slower", "equivalent", "equivalent"]
    assert [each["options"].split()[0] for each in found["not_compared"]] == ["bodies=4000"]
    with pytest.raises(InputError, match="Did you mean 'bodies'"):
        run("compare", "v0001", "v0002", "--ignore", "bodys")


def test_a_condition_names_its_latest_version(tmp_path, run):
    for seed, (condition, factor) in enumerate((("old", 0.5), ("old", 1), ("new", 0.9), ("other", 2))):
        publish(judged(tmp_path, BOX | {"condition": condition}, speed=only("lj", factor), seed=seed))
    found = run("compare", "condition=old", "condition=new", "--json", code=1)
    assert [found[side]["versions"][0].split()[0] for side in "ab"] == ["trial/v0002", "trial/v0003"]


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ("trail", "Did you mean 'trial'"),
        ("node=bx", "no result has node=bx. Did you mean 'box'"),
        ("nod=box", "no result has a label.*Did you mean 'node'"),
        ("site=far", "no result has site=far"),
        ("node=box,node=a", "two values"),
        ("workload=lj,variant=tuned", "all of these at once"),
        ("", "There is no version"),
        ("broken/v0001", "not a whole version.*seatrial report"),
    ],
)
def test_a_side_that_names_nothing_is_refused(tmp_path, side, message):
    shutil.copytree(publish(judged(tmp_path, BOX)), tmp_path / "broken/v0001")
    (tmp_path / "broken/v0001/measurements.parquet").write_text("cut short")
    with pytest.raises(InputError, match=message):
        sides.find_side(side, tmp_path)


def test_a_reference_file_is_made_from_a_version(tmp_path, run):
    publish(judged(tmp_path, BOX | {"devices": ["cpu", "gpu"]}))
    made = run("reference", "trial", tmp_path / "sound.json", "--gpus-only", "--tolerance", "4%", "--json")
    assert (made["name"], {each["model"] for each in made["figures"]}) == ("sound", {MODEL})
    slow = judged(tmp_path, BOX | {"reference": "sound.json"}, speed=only("lj", 0.94))
    assert "slower than the reference sound" in slow.rulings[-1].evidence


def virtual_fleet(results, **settings):
    cards = {
        "pass": {"virtualisation": "passthrough"},
        "vgpu": {"virtualisation": "vgpu", "licensed": True, "model": "GRID S1-40C"},
        "free": {"virtualisation": "vgpu", "licensed": False, "model": "GRID S1-40C"},
        "alien": {"virtualisation": "vgpu", "licensed": True, "model": "GRID T4-8Q"},
    }

    def speed(node, device, job, repeat):
        collapse = [0.5] * 5 + [0.1] * 5
        return {"pass": 0.96, "vgpu": collapse if repeat == 3 else 0.5, "free": 0.05, "box": 0.99}.get(node, 1)

    def host(node):
        return {"image": {"runtime": "apptainer", "digest": "sha256:0"}} if node == "box" else {}

    config = {"nodes": nodes("bare,box,pass,vgpu,free,alien"), "workloads": "lj", "repeats": 10} | settings
    return judged(results, config, card=lambda node, _: cards.get(node, {}), speed=speed, host=host)


def overheads(judgement):
    found = overhead.within(headlines(judgement.measurements), judgement.systems, judgement.campaign.config.overhead)
    return {each.b.name: each for _, each in found}


def test_overhead_is_of_the_same_card_and_leaves_out_unlicensed_and_collapsed_runs(tmp_path, run):
    judgement = virtual_fleet(tmp_path)
    found = overheads(judgement)
    for mode, cost in {"passthrough": 0.04, "vgpu": 0.5, "apptainer": 0.01}.items():
        (ratio,) = found[mode].ratios
        assert [row.node for row in ratio.contrast.a] == ["bare"]
        assert ratio.interval[0] < 1 - cost < ratio.interval[1] < 1.01 - cost
    left_out = {each.row.node: each.why for each in found["vgpu"].omitted if each.side == "vgpu"}
    assert "no licence" in left_out["free"]
    assert "1 of 10 runs collapsed" in left_out["vgpu"]
    assert "label `card`" in left_out["alien"]

    page = (publish(judgement, page=True) / "report.html").read_text()
    assert "<td>GRID S1-40C</td><td>held</td>" in page
    shown = run("compare", "node=bare", "virtualisation=vgpu", "--overhead", "--json", code=1)
    assert [each["overhead"] for each in shown["comparisons"]] == [pytest.approx(0.5, abs=0.005)]


def test_the_baseline_can_be_chosen_and_a_label_can_name_a_vgpus_card(tmp_path):
    fleet = nodes("bare,pass") | nodes("alien", labels={"card": MODEL})
    found = overheads(
        virtual_fleet(tmp_path, nodes=fleet, overhead={"by": "virtualisation", "baseline": "passthrough"})
    )
    assert {mode: round(each.mean, 2) for mode, each in found.items()} == {"bare metal": 1.04, "vgpu": 1.04}
