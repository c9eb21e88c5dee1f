"""HPL beside netlib's, which is inside Debian's hpcc, on the same cores, N and NB. hpcc runs its whole suite."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import ROUNDS, MissingPeerError, Row
from seatrial.workloads.hpl import dat

N, NB = 5700, 192
LAYOUTS = {(1, 1): "one rank on one core", (1, 2): "one rank on two cores", (2, 1): "two ranks"}
PTRANS = "##### PTRANS, which hpcc also runs\n0\n0\n0\n0\n"


def netlib(folder, cores, ranks):
    options = ["--allow-run-as-root", "--bind-to", "none", "--mca", "btl", "self,vader"]
    each = len(cores) // ranks
    programs = [["-n", "1", *bound(cores[rank * each :][:each]), "hpcc", ":"] for rank in range(ranks)]
    command = ["mpirun.openmpi", *options, *(word for program in programs for word in program)][:-1]
    subprocess.run(command, cwd=folder, env=os.environ | {"OPENBLAS_NUM_THREADS": str(each)}, check=True)
    report = (folder / "hpccoutf.txt").read_text()
    (folder / "hpccoutf.txt").unlink()
    if not re.search(r"^\|\|Ax-b\|\|.*PASSED", report, re.M):
        sys.exit("netlib's HPL failed its check")
    return float(re.search(r"^WR.* (\S+)$", report, re.M)[1])


def seatrial(folder, cores, ranks):
    command = [*bound(cores), sys.executable, "-m", "seatrial", "hpl", "hpccinf.txt", "--device", "cpu", "--json"]
    (record,) = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)
    return record["metrics"][0]["value"]


def bound(cores):
    return ["taskset", "--cpu-list", ",".join(map(str, cores))]


def rows(cpu):
    if "openblas" not in subprocess.run("ldd $(which hpcc)", shell=True, capture_output=True, text=True).stdout:
        raise MissingPeerError("apt install hpcc libopenblas0-pthread")
    for (ranks, each), layout in LAYOUTS.items():
        cores = cpu.host.cores[: ranks * each]
        if len(cores) < ranks * each:
            continue
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "hpccinf.txt").write_text(dat.write(dat.Dat((N,), (NB,), ((1, ranks),))) + PTRANS)
            rounds = [[side(folder, cores, ranks) for side in (seatrial, netlib)] for _ in range(ROUNDS)]
        best = map(max, zip(*rounds, strict=True))
        yield Row(f"HPL, N = {N:,}, {layout}", "GFLOP/s", *best, "netlib's in Debian's hpcc with OpenBLAS")
