"""Users' own benchmarks, with real programs: Debian's hpcc as a command, and a workload in another package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.lab import CHECKOUT

HPCC_INPUT = ["", "", "out", "8", "1", "200", "1", "32", "0", "1", "1", "2", "16.0", *"1214121211112", "64", *"0018"]


def test_hpcc_is_measured_reused_and_measured_afresh_when_it_changes(lab):
    program = Path(shutil.copy(shutil.which("hpcc"), lab.root))
    (lab.folder / "hpccinf.txt").write_text("\n".join([*HPCC_INPUT, "#", "0", "1", "0", "1", ""]))
    launcher = "mpirun.openmpi --allow-run-as-root --oversubscribe --mca btl self,vader --mca mpi_yield_when_idle 1"
    hpcc = {
        "command": f"{launcher} -np 2 hpcc\ncat hpccoutf.txt",
        "files": ["hpccinf.txt"],
        "success": "^Success=1",
        "failure": "FAILED",
        "metrics": {
            "hpl": {"pattern": r"^HPL_Tflops=(\S+)", "unit": "TFLOP/s"},
            "time": {"pattern": r"^HPL_time=(\S+)", "unit": "s"},
        },
    }
    limits = [{"workload": "hpcc", "min": "1 kFLOP/s"}, {"workload": "hpcc", "metric": "time", "max": 100}]
    lab.configure({"hpcc": hpcc}, limits=limits, environment={"PATH": f"{lab.root}:{os.environ['PATH']}"})
    assert "(checked by itself)" in lab.seatrial("run", "--only", "hpcc")
    (record,), (log,) = lab.records(), lab.results.glob("logs/*/box/*-hpcc.log")
    printed = dict(line.split("=", 1) for line in log.read_text().splitlines() if line.startswith("HPL_"))
    assert (record["schema"], record["self_checked"]) == (2, True)
    rows = [(r["metric"], float(r["value"]), r["higher_is_better"], r["headline"]) for r in lab.table("measurements")]
    assert rows[:2] == [
        ("hpl", float(printed["HPL_Tflops"]), "True", "True"),
        ("time", float(printed["HPL_time"]), "False", "False"),
    ]
    assert "time" in lab.verdicts()["cpu"]["evidence"]
    assert "Every figure comes from" not in (lab.results / "trial/latest/report.html").read_text()
    assert lab.due() == {}

    with program.open("ab") as rebuilt:
        rebuilt.write(b"another build")
    assert "changed box/program/hpcc" in lab.seatrial("run")
    assert [each["status"] for each in lab.records()] == ["passed"] * 2


def test_a_workload_is_found_in_a_package_that_was_built_and_installed(lab):
    install = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable, "--no-deps"]
    install += ["--reinstall", "--link-mode=copy", "--target"]  # this test edits its copy
    subprocess.run([*install, lab.site, CHECKOUT / "examples/plugin"], check=True, capture_output=True)
    lab.configure({"matvec": {"rows": 101}})
    assert lab.json("run")["verdict"] == "pass"
    assert ("GB/s", "False") in {(row["unit"], row["self_checked"]) for row in lab.table("measurements")}

    source = lab.site / "seatrial_matvec/trial.py"
    source.write_text(source.read_text().replace("(self.matrix, self.x,", "(self.matrix, self.x[::-1].copy(),"))
    assert "wrong result" in lab.seatrial("run", code=1)
