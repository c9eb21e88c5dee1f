"""Prints the tables of docs/performance.md. A result that fails its check ends it with exit code 1.

A GPU's figures stand beside those recorded for an H100 in h100.toml. A CPU's stand beside peers that run here.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import tomllib
from functools import partial
from pathlib import Path

import checked
import kernels
from peers import MissingPeerError, hpl, lj, nbody, tracking

from seatrial import workloads
from seatrial.model.job import Seat
from seatrial.node.probe import probe
from seatrial.workloads.nbody.check import reference
from seatrial.workloads.nbody.problem import draw

ON_H100 = tomllib.loads(Path(__file__).with_name("h100.toml").read_text())
PARTS = ("nbody", "hpl", "tracking", "eemumu", "gridding", "degridding", "lj", "burn", "variants", "kernels")
LATTICE = "hllhc.json"
BURN_SECONDS, SETTLING_SECONDS = 10, 2


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def ratio(ours, theirs):
    return f"{ours / theirs:.{2 if ours < 1.5 * theirs else 1 if ours < 10 * theirs else 0}f}"


def show(header, alignment, rows):
    """Each row is printed as soon as it is measured."""
    lines = [f"| {' | '.join(header)} |", f"|{'|'.join('---:' if side == '>' else '---' for side in alignment)}|"]
    for row in rows:
        print(*lines, f"| {' | '.join(row)} |", sep="\n", flush=True)
        lines = []
    print(end="" if lines else "\n")


def leave_out(what, why):
    print(f"Left out {what}: {why}.", file=sys.stderr)


def spelt_out(words):
    name, *settings = words.split()
    return [name, *(word for setting in settings for word in ("--set", setting))]


def measure(words, lattice=None, budget="1s"):
    """The record of `seatrial measure` on the first GPU."""
    with tempfile.TemporaryDirectory() as folder:
        if lattice:
            Path(folder, LATTICE).symlink_to(lattice.absolute())
        command = ["measure", *spelt_out(words), "--device", "gpu:0", "--budget", budget, "--json"]
        done = subprocess.run([sys.executable, "-m", "seatrial", *command], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{words} did not pass:\n{done.stderr}")
    return json.loads(done.stdout)


def gpu_rates(parts, lattice):
    for row in ON_H100["rates"]:
        words = row["measure"]
        if (name := words.split()[0]) not in parts:
            continue
        if LATTICE in words and not lattice:
            leave_out(row["work"], "give --lattice")
            continue
        ours = measure(words, lattice, row.get("budget", "1s"))["metrics"][0]["value"]
        unit, scale = ("TFLOP/s", 1000) if name == "hpl" else (workloads.load(name).unit, 1)
        peer = row.get("peer")
        beside = (f"{number(peer / scale)}, {row['source']}", ratio(ours, peer)) if peer else ("", "")
        yield row["work"], unit, number(ours / scale), *beside, f"`{' '.join(spelt_out(words))}`"


def settled_watts(record):
    series = {each["name"]: each for each in record["telemetry"] if each["participant"] == 0}
    if "power" not in series:
        return ""
    loaded, power = series["rate"]["seconds"], series["power"]
    points = zip(power["seconds"], power["values"], strict=True)
    return number(statistics.mean(w for second, w in points if loaded[0] + SETTLING_SECONDS <= second <= loaded[-1]))


def burns():
    for row in ON_H100["burns"]:
        record = measure(f"burn precision={row['precision']} duration={BURN_SECONDS}s")
        own = {each["name"]: each["value"] for each in record["metrics"] if each["participant"] == 0}
        ours = number(own["rate"] / 1000), settled_watts(record)
        theirs = number(row["peer"]) + row.get("note", ""), number(row["watts"])
        yield row["precision"], *ours, *theirs, number(own["memory test rate"])


def variants(gpu):
    from seatrial.workloads.nbody.gpu import ClassicTrial

    for bodies, peers in ON_H100["variants"].items():
        start = partial(ClassicTrial, reference(draw(int(bodies), "fp32"), Seat.whole(gpu).threads))
        cells = (f"{checked.rate(start(name), 0.1):,.0f} ({peer:,})" for name, peer in peers.items())
        yield f"{int(bodies):,}", *cells


def gpu_tables(gpu, parts, asked):
    header = "Work", "Unit", "Seatrial", "Fastest peer", "Ratio", "`seatrial measure`"
    show(header, "<<><><", gpu_rates(parts, asked.lattice))
    if "burn" in parts:
        show(
            ("Precision", "TFLOP/s", "W", "gpu-burn's TFLOP/s", "gpu-burn's W", "Memory test, GB/s"), "<>>>>>", burns()
        )
    # From here on this process holds the card, and `seatrial measure` would wait for it.
    if "variants" in parts:
        names = next(iter(ON_H100["variants"].values()))
        show(("Bodies", *(f"`{name}`" for name in names)), ">>>>>>", variants(gpu))


def cpu_rates(cpu, parts, asked):
    peers = {
        "nbody": partial(nbody.rows, cpu),
        "hpl": partial(hpl.rows, cpu),
        "tracking": partial(tracking.rows, cpu, asked.lattice, asked.xtrack),
        "lj": partial(lj.rows, cpu, asked.lmp),
    }
    for name in (name for name in peers if name in parts):
        try:
            for work, unit, ours, theirs, peer in peers[name]():
                yield work, unit, number(ours), f"{number(theirs)}, {peer}", ratio(ours, theirs)
        except MissingPeerError as error:
            leave_out(f"{name} on the CPU", error)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default all: {', '.join(PARTS)}")
    parser.add_argument("--device", choices=("cpu", "gpu"), help="by default the first GPU, or else the CPU")
    parser.add_argument("--lattice", type=Path, help="the HL-LHC as a line saved by xtrack")
    parser.add_argument("--xtrack", type=Path, metavar="PYTHON", help="the interpreter of an environment with xtrack")
    parser.add_argument("--lmp", default="lmp", help="LAMMPS's program")
    asked = parser.parse_args()
    if unknown := set(asked.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
    if asked.lattice and not asked.lattice.is_file():
        parser.error(f"{asked.lattice} is not a file")
    cpu, *gpus = probe(workloads.names()).devices("here")
    if asked.device == "gpu" and not gpus:
        parser.error("there is no usable GPU here; `seatrial doctor` says why")
    device, parts = gpus[0] if gpus and asked.device != "cpu" else cpu, asked.parts or PARTS
    print(device.model, end="\n\n")
    if device.gpu:
        gpu_tables(device, parts, asked)
    else:
        show(("Work", "Unit", "Seatrial", "Peer", "Ratio"), "<<><>", cpu_rates(device, parts, asked))
    if "kernels" in parts:
        for line in kernels.lines(device):
            print(line, flush=True)


if __name__ == "__main__":
    main()
