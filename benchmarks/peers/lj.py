"""The Lennard-Jones fluid beside LAMMPS, from the same state."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import checked
import numpy as np

from peers import ROUNDS, MissingPeerError, Row
from seatrial.model.job import Seat
from seatrial.workloads.lj import SKIN, WORKLOAD
from seatrial.workloads.lj.fluid import DT

ATOMS, STEPS = 64_000, 100
LAMMPS_INPUT = """
units lj
read_data fluid.data
pair_style lj/cut {cutoff}
pair_coeff 1 1 1 1
neighbor {skin} bin
neigh_modify every 1 delay 0 check yes
timestep {dt}
fix 1 all nve
run {steps}
"""


def write_for_lammps(trial, folder):
    """The very state that our samples start from."""
    fluid, state = trial.fluid, trial.start
    numbers = np.arange(1, fluid.atoms + 1)
    with (folder / "fluid.data").open("w") as data:
        box = "".join(f"0 {fluid.side} {axis}lo {axis}hi\n" for axis in "xyz")
        data.write(f"fluid\n\n{fluid.atoms} atoms\n1 atom types\n{box}\nMasses\n\n1 1\n\nAtoms\n\n")
        np.savetxt(data, np.column_stack([numbers, state.positions * fluid.grain]), "%d 1 %.9f %.9f %.9f")
        data.write("\nVelocities\n\n")
        np.savetxt(data, np.column_stack([numbers, state.velocities]), "%d %.9f %.9f %.9f")
    (folder / "in.lj").write_text(LAMMPS_INPUT.format(cutoff=fluid.cutoff, skin=SKIN, dt=DT, steps=STEPS))


def lammps_ways(lmp, threads):
    """Commands, and a factor for their rates. No split among MPI ranks could beat perfect scaling from one core."""
    return {
        "OpenMP": ([lmp, "-sf", "omp", "-pk", "omp", str(threads)], 1),
        f"OPT on one core x {threads}": ([lmp, "-sf", "opt"], threads),
    }


def lammps_rate(command, factor, folder):
    done = subprocess.run([*command, "-in", "in.lj", "-log", "none"], cwd=folder, capture_output=True, text=True)
    found = re.search(r"Loop time of (\S+) on \d+ procs for (\d+) steps", done.stdout)
    if done.returncode or not found:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout[-500:]}{done.stderr[-500:]}")
    return factor * int(found[2]) / float(found[1])


def rows(cpu, lmp):
    if not (program := shutil.which(lmp)):
        raise MissingPeerError("give --lmp; `micromamba create -p peers -c conda-forge 'lammps=*=cpu*'` makes one")
    ways = lammps_ways(str(Path(program).absolute()), Seat.whole(cpu).threads)
    trial = checked.start("lj", cpu, atoms=ATOMS, ensemble="nve")
    with tempfile.TemporaryDirectory() as folder:
        write_for_lammps(trial, Path(folder))
        rounds = [
            [checked.rate(trial, 1), *(lammps_rate(*way, folder) for way in ways.values())] for _ in range(ROUNDS)
        ]
    ours, *peers = np.median(rounds, axis=0)
    theirs, way = max(zip(peers, ways, strict=True))
    yield Row(f"Lennard-Jones NVE in fp32, {ATOMS:,} atoms", WORKLOAD.unit, ours, theirs, f"LAMMPS in fp64, {way}")
