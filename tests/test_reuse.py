"""What a run measures again, and what it does not."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
from support.lab import CHECKOUT, card, install


def counts(outcome):
    return outcome["measured"], outcome["reused"]


def test_second_run_measures_nothing_and_publishes_nothing_new(lab):
    lab.configure({"toy": {"size": [1, 2]}})
    first = lab.json("run")
    version = Path(first["version"])
    published = {file.name: file.read_bytes() for file in version.iterdir()}
    assert (counts(first), first["verdict"], version.name) == ((2, 0), "pass", "v0001")
    assert set(published) == set(json.loads(published["manifest.json"])["files"]) | {"manifest.json"}
    assert {"measurements.csv", "systems.csv", "verdicts.csv", "report.html"} < set(published)
    frame = pd.read_parquet(version / "measurements.parquet").query("metric == 'rate'")
    assert list(frame.value) == [record["metrics"][0]["value"] for record in lab.records()]

    second = lab.json("run")
    assert (counts(second), second["version"]) == ((0, 2), first["version"])
    assert {file.name: file.read_bytes() for file in version.iterdir()} == published
    shown = lab.finish(lab.start_campaign("snakemake"), 0)[0]
    assert "0 measured, 2 reused" in shown
    assert shown.count(lab.records()[0]["finished_at"][:10]) == 2
    assert "toy is warm" in next(lab.results.glob("logs/*/box/0-toy.log")).read_text()


def test_a_then_b_then_a_reports_a_without_measuring(lab):
    lab.configure({"toy": {"size": [1, 2]}})
    a = lab.json("run")
    lab.configure({"toy": {"size": [1, 30]}})
    assert lab.due() == {"toy size=30 on cpu": "changed options/size: 2 -> 30"}
    assert counts(lab.json("run")) == (1, 1)
    assert {row["options"] for row in lab.table("measurements")} == {"size=1", "size=30"}
    lab.configure({"toy": {"size": [1, 2]}})
    again = lab.json("run")
    assert (counts(again), again["version"]) == ((0, 2), a["version"])
    assert {row["options"] for row in lab.table("measurements")} == {"size=1", "size=2"}


def test_each_part_of_the_key_reruns_only_what_it_concerns(lab):
    lab.fit_cards([card(0), card(1)])
    lab.configure({"toy": None, "trinket": {"devices": "cpu"}})
    assert counts(lab.json("run")) == (4, 0)

    assert set(lab.due("--condition", "new bios").values()) == {"changed condition: none -> new bios"}
    assert len(lab.due("--condition", "new bios")) == 4

    lab.fit_cards([card(0), card(1, vbios="97.0")])
    assert lab.due() == {"toy size=1 on gpu:1": "changed box/gpu:1/vbios: 96.0 -> 97.0"}
    lab.fit_cards([card(0), card(1)])

    with (lab.site / "trinket.py").open("a") as source:
        source.write("# tuned\n")
    assert list(lab.due()) == ["trinket size=1 on cpu"]
    assert counts(lab.json("run")) == (1, 3)

    install(lab.site, "fastblas-2")
    lab.environment["OMP_NUM_THREADS"] = "1"
    due = lab.due()
    assert len(due) == 4
    assert all("OMP_NUM_THREADS" in why and "software/fastblas: none -> 2" in why for why in due.values())


def test_touching_moving_relabelling_and_report_edits_measure_nothing(lab):
    code = lab.root / "code"
    shutil.copytree(CHECKOUT / "src/seatrial", code / "seatrial")
    lab.environment["PYTHONPATH"] = f"{code}{os.pathsep}{lab.environment['PYTHONPATH']}"
    lab.configure({"toy": None})
    lab.finish(lab.start_campaign("snakemake"), 0)

    for path in lab.root.rglob("*"):
        os.utime(path)
    shutil.rmtree(lab.folder / ".snakemake")
    lab.folder = lab.folder.rename(lab.root / "moved")
    outcome = lab.json("run")
    assert (counts(outcome), Path(outcome["version"]).name) == ((0, 1), "v0001")

    template = code / "seatrial/report/templates/report.html"
    template.write_text(template.read_text().replace("</body>", "A new footer</body>"))
    assert counts(lab.json("run")) == (0, 1)
    assert "A new footer" in (lab.results / "trial/v0002/report.html").read_text()

    lab.configure(
        {"toy": {"timeout": "1h"}},
        nodes={"box": {"labels": {"rack": "7"}, "price": 900}},
        limits=[{"workload": "toy", "min": "1 G sums/s"}],
    )
    assert counts(lab.json("report", code=1)) == (0, 1)
    assert lab.table("systems")[0]["label_rack"] == "7"
    assert len(lab.records()) == 1


def test_only_never_passes_a_partly_measured_campaign(lab):
    lab.configure({"toy": None, "trinket": None})
    partial = lab.json("run", "--only", "toy", code=3)
    assert (counts(partial), partial["verdict"]) == ((1, 0), "incomplete")
    assert [row["status"] for row in lab.table("measurements")] == ["passed", "not measured"]
    assert "trinket size=1: not measured" in (lab.results / "trial/latest/report.html").read_text()
    assert counts(lab.json("run", "--only", "trinket")) == (1, 1)


def test_only_without_a_config_makes_a_campaign_of_its_own(lab):
    assert list(lab.due("--only", "toy")) == ["toy size=1 on cpu"]
    lab.configure({"toy": None})
    assert "has no workload 'trinket'" in lab.seatrial("run", "config.yaml", "--only", "trinket", code=2)
    assert not lab.results.exists()


def test_again_and_repeats_add_attempts_and_remove_none(lab):
    lab.configure({"toy": None}, repeats=2)
    lab.json("run")
    before = lab.records()
    assert counts(lab.json("run", "--again")) == (1, 0)
    after = lab.records()
    assert after[:2] == before
    assert [record["attempt"] for record in after] == [1, 2, 3, 4]
    (row,) = (row for row in lab.table("measurements") if row["metric"] == "rate")
    assert float(row["value"]) == sum(record["metrics"][0]["value"] for record in after[2:]) / 2
    lab.finish(lab.start("-s", CHECKOUT / "Snakefile", "--delete-all-output", program="snakemake"), 0)
    assert lab.records() == after


def test_measure_is_kept_but_never_reused(lab):
    lab.configure({"toy": None})
    records = [lab.json("measure", "toy", "--budget", "30ms") for _ in range(2)]
    assert lab.records() == records
    assert records[1]["schema"] == 2
    assert list(lab.due().values()) == ["never measured"]


def test_any_variable_of_the_config_and_a_choice_of_fabric_in_the_shell_measure_afresh(lab):
    lab.configure({"toy": None})
    lab.seatrial("run")
    lab.environment["OMPI_MCA_btl"] = "tcp,self"
    assert ["OMPI_MCA_btl" in why for why in lab.due().values()] == [True]
    del lab.environment["OMPI_MCA_btl"]
    lab.configure({"toy": None}, environment={"NCCL_TOPO_FILE": "/etc/topo.xml"})
    assert ["NCCL_TOPO_FILE" in why for why in lab.due().values()] == [True]


def test_a_presets_name_never_passes_a_campaign_that_its_edited_copy_fails(lab):
    lab.configure({"toy": None}, campaign="hep", limits=[{"workload": "toy", "min": "1e15"}])
    lab.seatrial("run", code=1)
    assert "below the limit" in lab.seatrial("report", "hep", code=1)
    (lab.folder / "config.yaml").rename(lab.folder / "mine.yaml")
    for command in ("report", "run"):
        assert "nodes, limits and workloads, which the preset lacks" in lab.seatrial(command, "hep", code=2)
    lab.order({"cpu": "wrong"})
    lab.configure({"toy": {"size": 3}}, campaign="default", nodes={})
    (lab.folder / "config.yaml").rename(lab.folder / "mine.yaml")
    lab.seatrial("run", "mine.yaml", code=1)
    assert "workloads, which the preset lacks" in lab.seatrial("run", code=2)
    assert (lab.results / "hep/latest").resolve().name == "v0001"
