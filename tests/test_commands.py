import json
import subprocess
import sys

import pytest
from support.lab import CHECKOUT


def test_init_then_run_measures_real_nbody(lab):
    lab.seatrial("init")
    config = lab.folder / "config.yaml"
    edited = config.read_text().replace("65536, auto", "1e3") + "sampling: {budget: 0.1s}\n"
    config.write_text(edited)
    assert "left alone" in lab.seatrial("init", "acceptance", code=2)
    assert config.read_text() == edited
    outcome = lab.json("run")
    assert [(row["options"], row["unit"]) for row in outcome["results"]] == [
        (f"bodies=1000 precision={precision} variant=tuned", "G interactions/s") for precision in ("fp32", "fp64")
    ]
    assert all(row["ci_low"] < row["value"] < row["ci_high"] and row["samples"] >= 3 for row in outcome["results"])


def test_doctor_tries_real_work_and_stores_nothing(lab):
    checks = lab.json("doctor")["checks"]
    assert {"compiles and runs kernels", "runs BLAS under MPI"} <= {check["detail"] for check in checks}
    assert not lab.results.exists()


def test_doctor_holds_the_cards_against_the_order_before_anything_is_burnt(lab):
    lab.configure({"toy": None}, nodes={"gpu05": {"expect": {"gpus": 4, "model": "H100", "nvlinks": 18}}})
    checks = lab.json("doctor", code=3)["checks"]
    assert any(check["subject"] == "gpu05" and "this machine" in check["detail"] for check in checks)
    assert [check["detail"] for check in checks if not check["ok"]] == [
        "expect: 0 usable GPUs, expected 4",
        "expect: there is no usable GPU whose model, nvlinks could be read",
    ]


def test_report_publishes_nothing_for_a_campaign_that_never_ran(lab):
    lab.configure({"toy": None})
    lab.seatrial("run")
    lab.configure({"toy": None}, campaign="other")
    assert "results/trial/latest/report.html" in lab.seatrial("report", code=2)
    assert not (lab.results / "other").exists()


def test_reference_replaces_only_a_reference(lab):
    lab.configure({"toy": None})
    lab.seatrial("run")
    assert "left alone" in lab.seatrial("reference", "trial", "config.yaml", code=2)
    for tolerance in ("5%", "20%"):
        lab.seatrial("reference", "trial", "sound.json", "--tolerance", tolerance)
    assert json.loads((lab.folder / "sound.json").read_text())["tolerance"] == 0.2


def test_list_shows_built_in_and_installed_workloads(lab):
    listed = lab.json("list")
    assert {"nbody", "burn", "toy"} <= {workload["name"] for workload in listed["workloads"]}
    assert "acceptance" in listed["presets"]
    assert "tuned, original, soa, ftz, block, unroll" in lab.seatrial("list")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["measure", "nbdy"], "Did you mean 'nbody'?"),
        (["measure", "nbody", "--set", "bodies"], "KEY=VALUE"),
        (["measure", "nbody", "--set", "bodies=1e13"], "workloads.nbody.bodies"),
        (["measure", "nbody", "--device", "cuda"], "'cuda' is not a device"),
        (["run", "missing.yaml"], "missing.yaml: No such file"),
        (["run", "--nodes", "elsewhere"], "has no node 'elsewhere'"),
        (["run", "cpu-v-gpu"], "Did you mean 'cpu-vs-gpu'?"),
        (["doctor", "nbody"], "--only nbody"),
        (["report"], "holds no results"),
        (["init", "aceptance"], "Did you mean 'acceptance'?"),
    ],
)
def test_bad_usage_gives_exit_2_and_one_json_document(lab, arguments, message):
    out, err = lab.finish(lab.start(*arguments, "--json"), 2)
    assert message in err
    assert message in json.loads(out)["error"]


def test_help_loads_nothing_heavy():
    program = "import sys, seatrial.cli; print(*{'pydantic', 'numpy', 'snakemake', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


def test_the_workflow_passes_snakemakes_lint(tmp_path):
    for name in ("Snakefile", "workflow", "config"):
        (tmp_path / name).symlink_to(CHECKOUT / name)
    done = subprocess.run([sys.executable, "-m", "snakemake", "--lint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / "results").exists()


@pytest.mark.gpu
@pytest.mark.alone
def test_a_campaign_runs_on_the_real_gpu(lab):
    (lab.site / "pynvml.py").unlink()
    lab.configure({"nbody": {"bodies": 4096}, "burn": {"duration": "1s", "memory": "5%"}}, devices=["gpu"])
    outcome = lab.json("run")
    assert {row["workload"] for row in outcome["results"]} == {"nbody", "burn"}
    assert all(row["device"].startswith("gpu") and row["value"] > 0 for row in outcome["results"])


def test_a_cpu_without_openmp_is_pointed_out(lab):
    lab.configure({"reduction": {"elements": 1000}}, environment={"NUMBA_THREADING_LAYER": "workqueue"})
    assert "CPU rates on box are too low" in lab.seatrial("run")
    assert "Install libgomp" in lab.seatrial("doctor", code=3)
