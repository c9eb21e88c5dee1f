"""`seatrial hpl` as its users run it. Faults are planted through a sitecustomize.py in the test's own folder."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from dataclasses import replace
from pathlib import Path

import pytest
from support.lab import SUPPORT, card, eventually

from seatrial.workloads.hpl import dat

MPIEXEC = Path(sysconfig.get_path("scripts"), "mpiexec")
ROW = re.compile(
    r"^W[RC]\w{6}( {0,11}\d+) ([ \d]{5}) ([ \d]{5}) ([ \d]{5}) [ \d]{15}\.\d\d {13}(\d\.\d{4}e[+-]\d\d)$", re.M
)
VERDICT = re.compile(r"^\|\|Ax-b\|\|_oo/\(eps\*.*\*N\)= +(\S+) \.{6} (PASSED|FAILED)$", re.M)

PLANT = """
import importlib.machinery, os, time
def wrap(factor):
    def wrapped(part, report):
        factor(part, report)
        if part.grid.rank == 1 and part.grid.n {sizes}:
            {action}
    return wrapped
def exec_module(self, module, load=importlib.machinery.SourceFileLoader.exec_module):
    load(self, module)
    if module.__name__ == "seatrial.workloads.hpl.lu":
        module.factor = wrap(module.factor)
importlib.machinery.SourceFileLoader.exec_module = exec_module
"""


def plant(lab, action, sizes="== 200"):
    """Have rank 1 do `action` after factoring."""
    (lab.site / "sitecustomize.py").write_text(PLANT.format(action=action, sizes=sizes))


def start(lab, *arguments, launcher=None):
    if not launcher:
        return lab.start("hpl", *arguments)
    if not shutil.which(launcher[0]):
        pytest.skip(f"there is no {launcher[0]}")
    command = [*launcher, "-n", "2", sys.executable, "-m", "seatrial", "hpl", *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=lab.folder, env=lab.environment, text=True, **pipes)


def write_dat(lab, *sizes, **settings):
    (lab.folder / "HPL.dat").write_text(dat.write(dat.Dat(*sizes, **settings)))


SMALL = ("--n", 200, "--nb", 16, "--p", 1, "--q", 2)
EITHER_LAUNCH = pytest.mark.parametrize("launcher", [None, [MPIEXEC]], ids=["own ranks", "under mpiexec"])


@EITHER_LAUNCH
def test_an_hpl_dat_gives_netlibs_output_and_records(lab, launcher):
    write_dat(lab, (150,), (32,), ((1, 2), (2, 1)), threshold=-16)
    out, err = lab.finish(start(lab, "HPL.dat", launcher=launcher), 0)
    rows, records = ROW.findall(out), lab.records()
    assert [tuple(map(int, row[:4])) for row in rows] == [(150, 32, 1, 2), (150, 32, 2, 1)]
    assert [float(row[4]) for row in rows] == [pytest.approx(r["metrics"][0]["value"], rel=1e-4) for r in records]
    assert [(float(residual) < 16, word) for residual, word in VERDICT.findall(out)] == [(True, "PASSED")] * 2
    assert out.count("2 tests completed and passed residual checks") == out.count("Rmax") == 1
    assert err.count("-16 counts as 16") == 1
    assert [len(record["participants"]) for record in records] == [2, 2]
    assert records[0]["participants"][0]["facts"].keys() >= {"mpi", "transport", "blas"}


@pytest.mark.parametrize("is_link", [False, True])
def test_an_earlier_output_file_is_kept(lab, is_link):
    write_dat(lab, (150,), (32,), ((1, 1),), output="HPL.out")
    for name in ("HPL.out", "HPL.out.1"):
        (lab.folder / name).write_text(f"xhpl's {name}")
    if is_link:
        (lab.folder / "HPL.out").symlink_to((lab.folder / "HPL.out").rename(lab.root / "baseline"))
    assert "The earlier HPL.out is now HPL.out.2" in lab.seatrial("hpl", "HPL.dat")
    assert "PASSED" in (lab.folder / "HPL.out").read_text()
    assert [(lab.folder / f"HPL.out.{n}").read_text() for n in (1, 2)] == ["xhpl's HPL.out.1", "xhpl's HPL.out"]


def test_mxp_is_labelled_and_has_no_row_that_passes_for_fp64(lab):
    write_dat(lab, (150,), (32,), ((1, 1),), output="HPL.out")
    (record,) = lab.json("hpl", "HPL.dat", "--mode", "mxp")
    out = (lab.folder / "HPL.out").read_text()
    assert (record["status"], record["options"]["mode"]) == ("passed", "mxp")
    assert "HPL-MxP" in out and "Rmax" not in out and "Gflops" not in out and not re.search("^W", out, re.M)


@pytest.mark.parametrize(
    ("launcher", "sizes"), [(None, "== 200"), ([MPIEXEC], "< 200")], ids=["long run", "tiny trial"]
)
def test_a_corrupted_factor_exits_1_with_no_rate(lab, launcher, sizes):
    plant(lab, "part.a[3, 20] += 1e-6", sizes)
    out, err = lab.finish(start(lab, *SMALL, launcher=launcher), 1)
    assert VERDICT.search(out)[2] == "FAILED" and float(ROW.search(out)[5]) == 0
    assert "1 tests completed and failed" in out and "Rmax" not in out
    assert ("first trial" in err) == (sizes != "== 200")
    assert [record["status"] for record in lab.records()] == ["failed"]


@EITHER_LAUNCH
@pytest.mark.parametrize("end", ["os.kill(os.getpid(), 9)", "raise MemoryError"])
def test_a_rank_that_dies_ends_the_job_within_seconds(lab, launcher, end):
    plant(lab, f"open('{lab.root}/died', 'w').close(); {end}")
    process = start(lab, *SMALL, launcher=launcher)
    out, _ = process.communicate(timeout=60)
    eventually(lambda: not lab.processes(), seconds=5)
    assert time.time() - (lab.root / "died").stat().st_mtime < 8
    assert process.returncode not in (0, 1) and "PASSED" not in out


def test_a_launcher_of_another_mpi_is_an_error(lab):
    lab.environment |= {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4"}
    assert "started 4 ranks but MPI sees 1" in lab.seatrial("hpl", "--n", 100, code=2)
    assert not lab.records()


def test_the_sites_mpi_runs_under_its_own_launcher_and_the_wheels_does_not(lab):
    open_mpi = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"]
    (record,) = json.loads(lab.finish(start(lab, *SMALL, "--mpi", "site", "--json", launcher=open_mpi), 0)[0])
    assert record["participants"][0]["facts"]["mpi"].startswith("Open MPI")
    if MPIEXEC.exists():
        assert "--mpi site" in lab.finish(start(lab, *SMALL, launcher=open_mpi), 2)[1]


def test_a_grid_must_use_the_launchers_ranks(lab):
    err = lab.finish(start(lab, "--n", 100, "--p", 2, "--q", 2, launcher=[MPIEXEC]), 2)[1]
    assert err.count("needs 4 ranks, not 2") == 1


def test_a_dry_run_lists_even_what_does_not_fit_and_a_real_one_refuses_it(lab):
    write_dat(lab, (100, 5_000_000), (768,), ((2, 2),))
    problems = lab.json("hpl", "HPL.dat", "--dry-run")
    assert [[each[key] for key in ("n", "nb", "p", "q", "fits")] for each in problems] == [
        [100, 768, 2, 2, True],
        [5_000_000, 768, 2, 2, False],
    ]
    assert "The largest N that fits is" in lab.seatrial("hpl", "HPL.dat", code=2)
    assert not lab.records()


def test_a_bad_file_exits_2_with_its_line(lab):
    write_dat(lab, ("problemSize",), (768,), ((2, 2),))
    assert lab.seatrial("hpl", "HPL.dat", code=2).startswith("HPL.dat:6: expected N")


def test_with_no_input_the_problem_fills_the_free_memory_of_the_chosen_cards(lab):
    lab.fit_cards([card(index, free=20 * 2**30) for index in range(4)])
    for devices, count in (((), 4), (("--device", "1,3"), 2)):
        (problem,) = lab.json("hpl", "--dry-run", *devices)
        assert problem["p"] * problem["q"] == count
        assert 0.7 < 8 * problem["n"] ** 2 / (count * 20 * 2**30) < 1


def test_tune_writes_the_fastest_shape_and_never_replaces_a_file(lab):
    tuned = lab.json("hpl", "--tune", "--n", 500, "--p", 1, "--q", 1)
    fastest = max(tuned["runs"], key=lambda run: run["gflops"])
    assert [run["nb"] for run in tuned["runs"]] == [128, 192]
    assert dat.read(lab.folder / "HPL.dat").problems() == [(500, fastest["nb"], 1, 1)]
    assert "exists" in lab.seatrial("hpl", "--tune", code=2)


def test_tune_starts_from_a_sites_file_and_leaves_it_as_it_was(lab):
    own = dat.Dat((400, 10**7), (2, 96), ((1, 1), (8, 16)), mapping="column", threshold=8, output="site.out")
    (lab.folder / "HPL.dat").write_text(dat.write(own))
    tuned = lab.json("hpl", "HPL.dat", "--tune", "--n", 400, "--q", 1, "--p", 1)
    assert [run["nb"] for run in tuned["runs"]] == [96, 128]
    assert dat.read(lab.folder / "HPL.dat") == own
    best = max(tuned["runs"], key=lambda run: run["gflops"])
    assert dat.read(lab.folder / "HPL.tuned.dat") == replace(own, ns=(400,), nbs=(best["nb"],), grids=((1, 1),))
    assert "HPL.tuned.dat exists" in lab.seatrial("hpl", "HPL.dat", "--tune", code=2)


def test_tune_keeps_the_largest_n_of_a_sites_file_that_fits(lab):
    lab.environment["PYTHONPATH"] += f":{SUPPORT / 'small'}"
    shape = ("--nb", 128, "--p", 1, "--q", 1)
    larger = lab.json("hpl", "--dry-run", *shape)[0]["n"] + 1
    (lab.folder / "site.dat").write_text(dat.write(dat.Dat((400, larger, 10**7), (128,), ((1, 1),))))
    assert "N = 10000000 does not fit" in lab.seatrial("hpl", "site.dat", "--tune", *shape)
    assert dat.read(lab.folder / "site.tuned.dat").ns == (larger,)
