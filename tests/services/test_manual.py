"""Every page of the manual, followed from top to bottom. support/reader.py has what is not done as written."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

import pytest
from support import logs, manual
from support.lab import Lab, card
from support.reader import Reader, copy_checkout

from seatrial.workloads.hpl import dat

INSTALLING = "docs/installing.md"
NOBODY = 65534
CELL = {
    "qf": {"__class__": "Multipole", "knl": [0, 0.1]},
    "d1": {"__class__": "Drift", "length": 5},
    "qd": {"__class__": "Multipole", "knl": [0, -0.1]},
    "d2": {"__class__": "Drift", "length": 5},
}
LINE = {"elements": CELL, "element_names": list(CELL), "particle_ref": {"mass0": 938e6, "q0": 1, "p0c": [450e9]}}


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """The results and files that the pages take for granted. Each node here is this machine, under another name."""
    lab = Lab(tmp_path_factory.mktemp("history"))
    reader = Reader(lab)

    def run(campaign, node, options="", **labels):
        lab.configure({"toy": None}, campaign=campaign, site="north", repeats=5, nodes={node: {"labels": labels}})
        reader.do(f"seatrial run {options}")

    run("native", "gpu02", bios="new")
    for version in range(3):
        run("delivery", "gpu01", f"--condition {version}", bios="old")
    reader.do("seatrial reference delivery accepted.json --tolerance 50%; seatrial export delivery -o composite.xml")
    reader.do("seatrial bundle keygen; seatrial bundle create delivery -o bundle.zip")
    reader.do("cp $XDG_CONFIG_HOME/seatrial/signing.pub .; seatrial bundle add bundle.zip --as partner --untrusted")
    (lab.folder / "config").mkdir()
    lab.configure({"toy": None}, campaign="delivery", site="north", nodes={"gpu01": {}}, image={"base": "debian"})
    (lab.folder / "config.yaml").rename(lab.folder / "config/config.yaml")
    lab.fit_cards([card(0, uuid="GPU-5587325b-abcd")])
    lab.order({"gpu:0": "wrong"})
    lab.configure({"toy": None}, campaign="faulty", site="north", nodes={"spare": {}}, devices="gpu")
    lab.seatrial("run", code=1)
    (lab.folder / "config.yaml").unlink()
    reader.save("HPL.dat", dat.write(dat.Dat((300,), (64,), ((1, 2),))))
    reader.save("old/2019/HPL.out", logs.HPL)
    reader.save("burn-1.log", logs.BURN)
    for name in ("ring.json", "hllhc.json"):
        reader.save(name, json.dumps(LINE))
    return lab.folder


def go_to_the_second_site(reader):
    """The receiver has the bundle, the sender's public key and some old logs, and nothing else of the sender's."""
    sender, reader.folder = reader.folder, reader.lab.root / "south"
    shutil.copytree(sender / "old", reader.folder / "old")
    key = Path(reader.environment["XDG_CONFIG_HOME"], "seatrial/signing.pub")
    for file in (key, *sender.glob("north-*.zip"), sender / "burn-1.log", sender / "composite.xml"):
        shutil.copy(file, reader.folder)
    reader.environment["XDG_CONFIG_HOME"] = str(reader.folder / "settings")


def has_steps(page):
    return any(block.language in ("sh", "yaml", "python") for block in manual.blocks(page))


@pytest.mark.parametrize("page", [page for page in manual.PAGES if has_steps(page) and page != INSTALLING])
def test_a_page_works_as_written(site, history, page):
    site.fit_cards([])
    copy_checkout(site.folder)
    shutil.copytree(history, site.folder, symlinks=True, dirs_exist_ok=True)
    Reader(site, {"# The receiver": go_to_the_second_site}).follow(page)


def test_an_ordinary_user_runs_the_installed_wheel_with_or_without_a_home(site):
    copy_checkout(site.folder)
    reader = Reader(site)
    reader.do("git init -q; git add .; git -c user.name=Test -c user.email=test@localhost commit -qm Start")
    reader.do("git clone -q . $ROOT/srv/seatrial")
    reader.follow(INSTALLING)
    reader.do("uv build --quiet --out-dir by-way-of-sdist")
    direct, indirect = (ZipFile(*site.folder.glob(f"{name}/*.whl")).namelist() for name in ("dist", "by-way-of-sdist"))
    assert sorted(direct) == sorted(indirect)
    shutil.rmtree(site.folder)

    prefix, work = site.control / "opt/seatrial", site.control / "work"
    site.control.chmod(0o755)
    work.mkdir()
    os.chown(work, NOBODY, NOBODY)
    workloads = {"nbody": {"bodies": 1000}, "hpl": {"n": 300, "p": 1, "q": 2}}
    (work / "config.yaml").write_text(json.dumps({"workloads": workloads, "sampling": {"budget": 0}}))

    def run(home, *arguments):
        environment = {"HOME": str(home), "PATH": os.defpath, "SEATRIAL_NODE_LOCK": str(work / "lock")}
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": work, "env": environment}
        command = [prefix / "bin/seatrial", "run", "--json", *arguments]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, **user).stdout)

    assert run(work)["measured"] == 2
    assert list(work.glob(".cache/numba/*/*.nbi"))
    assert not list(prefix.glob("lib/*/site-packages/seatrial/**/*.nbi"))
    homeless = run(prefix / "no home", "--again", "--only", "nbody")
    assert (homeless["measured"], homeless["reused"]) == (1, 1)
