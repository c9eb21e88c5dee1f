"""Users' commands in images that hold no Python, and on other nodes."""

import os
import re
import shlex
import shutil
import signal

import pytest
from support.lab import eventually
from support.own import GOOD, entry


def vendor_image(site, engine, speed):
    """A few of this machine's programs with their libraries, and a benchmark that this machine lacks."""
    root, programs = site.root / "image", [shutil.which(name) for name in ("sh", "bash", "env", "cat", "sleep")]
    for file in {*programs, *re.findall(r"(/\S+) \(0x", site.shell(shlex.join(["ldd", *programs])))}:
        (root / file[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file[1:])
    if not (root / "bin").exists():
        (root / "bin").symlink_to("usr/bin")
    (root / "usr/bin/vendor-bench").write_text(f"#!/bin/sh\necho Speed: {speed}\n")
    (root / "usr/bin/vendor-bench").chmod(0o755)
    if engine == "docker":
        site.shell(f"tar -cC {root} . | docker import - vendor:1")
        return "vendor:1"
    site.shell(shlex.join(["apptainer", "-q", "build", "--force", str(site.folder / "vendor's.sif"), str(root)]))
    return "vendor's.sif"


@pytest.mark.parametrize("engine", ["apptainer", "docker"])
def test_a_command_runs_in_its_own_image_which_is_part_of_its_key(site, engine):
    image = vendor_image(site, engine, 5)
    (site.folder / "in").write_text("VALID")
    site.environment["TOY_SECRET"] = "the controller's"
    command = 'vendor-bench >out; cat out; test {text} = "$TOY_TEXT"; echo "$(cat in) $UID ${TOY_SECRET-unseen}"'
    mine = entry(command, image=image, files="in", text=site.awkward)
    site.configure({"mine": mine}, environment={"TOY_TEXT": site.awkward})
    site.json("run")
    assert f"VALID {os.getuid()} unseen" in site.records()[0]["participants"][0]["check"]["detail"]
    assert site.due() == {}
    vendor_image(site, engine, 7)
    assert "changed box/image/command" in site.seatrial("run")
    assert [record["metrics"][0]["value"] for record in site.records()] == [5, 7]

    site.configure({"mine": entry("trap '' TERM; sleep 601", image=image)})
    run = site.start("run")
    eventually(lambda: site.processes("sleep", "601"), 120)
    run.send_signal(signal.SIGKILL)
    run.communicate()
    eventually(lambda: not site.processes() and not site.shell("docker ps --all --quiet"))


def test_a_command_and_its_files_reach_other_nodes(site):
    ranks = "mpirun.openmpi --allow-run-as-root --use-hwthread-cpus -np $SEATRIAL_CORES hostname"
    (site.folder / "bench").write_text(f"#!/bin/sh\n{GOOD} on $({ranks} | uniq)\n")
    nodes = {"node1": {"via": "ssh"}, "node2": {"via": "slurm"}}
    site.configure({"mine": entry("./bench", files="bench", across=True)}, nodes=nodes)
    site.json("run")
    (record,) = site.records()
    assert [each["check"]["detail"][-15:] for each in record["participants"]] == ["VALID on node1'", "VALID on node2'"]
    assert (record["metrics"][0]["name"], record["metrics"][0]["value"]) == ("speed", 25)
