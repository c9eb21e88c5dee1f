"""Runs the workloads' kernels under NVIDIA's compute-sanitizer at odd sizes. The exit code is 1 if it finds a fault.

Each workload runs with its `small` options, and again with each other choice of each option, all in one process.
"""

import argparse
import gc
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Literal, get_args, get_origin
from unittest import mock

from seatrial import workloads
from seatrial.node import software
from seatrial.node.probe import probe
from seatrial.workloads.contract import Context

TOOLS = ("memcheck", "racecheck")
SAME_KERNELS = {"mapping", "mpi", "pattern", "transport"}
"""Options whose choices change nothing that runs on one card."""
OTHER_BUILDS = {
    "coulomb": [{"side": side, "atoms": 601} for side in (251, 351, 501)],
    "hpl": [{"n": 1301, "nb": 601}],
    "lj": [{"atoms": 30_011, "cutoff": 2}, {"atoms": 60_013, "cutoff": 2}],
    "mri-fhd": [{"side": side, "samples": 601} for side in (41, 51, 63)],
    "nbody": [
        *({"bodies": count} for count in (8_209, 65_537)),
        *({"bodies": count, "precision": "fp64"} for count in (8_209, 16_411)),
    ],
    "spmv": [{"rows": 52_601}],
    "tracking": [{"particles": 67_601}],
}
"""Sizes for which kernels are built differently. Racecheck leaves them out: they would take it minutes."""


def problems(workload, device, tool):
    fields = workload.options.model_fields
    choices = {name: get_args(f.annotation) for name, f in fields.items() if get_origin(f.annotation) is Literal}
    changes = [{name: value} for name, values in choices.items() if name not in SAME_KERNELS for value in values]
    changes += OTHER_BUILDS.get(workload.name, []) if tool == "memcheck" else []
    found = {}
    for change in [{}, *changes]:
        for problem in workload.plan(workload.options.model_validate({**workload.small, **change}), [device]):
            is_plain = getattr(problem.options, "precision", "fp32") in ("fp32", "fp64")
            # Racecheck crashes on cuBLAS's kernels for narrow types on an H100, even in a bare `cupy.matmul`.
            if [seat.device for seat in problem.seats] == [device] and (is_plain or tool == "memcheck"):
                found.setdefault(problem.options, (change, problem))
    return list(found.values())


def checks(trial):
    trial.warm_up()
    trial.prepare()
    trial.run(1)
    yield trial.check()
    for aside in trial.asides():
        yield from checks(aside.trial)


def run_all(names, device, tool):
    """Whether every result was right."""
    right = True
    for workload in map(workloads.load, names):
        for change, problem in problems(workload, device, tool):
            start = time.perf_counter()
            wrong = [c.detail for c in checks(workload.start(problem.options, Context(problem.seats))) if not c.passed]
            gc.collect()
            print(
                workload.name, change or "", *wrong or ["passed"], f"({time.perf_counter() - start:.1f} s)", flush=True
            )
            right &= not wrong
    return right


def own_kernels(names):
    folders = [*map(software.source_of, names), *workloads.__path__]
    sources = {file.read_text() for folder in map(Path, folders) for file in folder.rglob("*.cu*")}
    return sorted(set(re.findall(r"__global__\s+void\s+(?:__launch_bounds__\(.*\)\s+)?(\w+)\(", "".join(sources))))


def sanitize(tool, names):
    options = ["--tool", tool, "--error-exitcode", "1", "--target-processes", "application-only", "--print-limit", "20"]
    if tool == "memcheck":
        options += ["--padding", "256", "--report-api-errors", "no"]
    else:  # Races in NVIDIA's libraries are not ours to find, and the search is very slow.
        options += [word for name in own_kernels(names) for word in ("--kernel-name", f"kne={name}")]
    inside = [sys.executable, __file__, "--inside", "--tool", tool, *names]
    return subprocess.run(["compute-sanitizer", *options, *inside]).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help="by default all")
    parser.add_argument("--tool", choices=TOOLS, help="only this one")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if unknown := set(asked.names) - set(workloads.names()):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}; `seatrial list` shows them")
    names = asked.names or workloads.names()
    gpus = [device for device in probe(names).devices("here") if device.gpu]
    if not gpus:
        parser.error("there is no usable GPU here; `seatrial doctor` says why")
    if asked.inside:
        import cupy

        cupy.cuda.set_allocator(None)  # Within a block of CuPy's pool, an overrun would go unseen.
        # Melting the fluid repeats one kernel thousands of times, which is too slow for racecheck.
        with mock.patch.multiple("seatrial.workloads.lj.equilibrate", _MELTING=(10, 20), _SETTLING=10):
            sys.exit(not run_all(names, gpus[0], asked.tool))
    if not shutil.which("compute-sanitizer"):
        parser.error("compute-sanitizer is not on the PATH; it comes with the CUDA toolkit")
    sys.exit(sum(sanitize(tool, names) != 0 for tool in ([asked.tool] if asked.tool else TOOLS)) > 0)


if __name__ == "__main__":
    main()
