import json
import os
import shlex
import shutil
import signal
import ssl
from pathlib import Path

import pytest
from support.lab import CHECKOUT, eventually

both = pytest.mark.parametrize("runtime", ["apptainer", "docker"])


def image_of(record):
    return record["participants"][0]["system"]["host"]["image"]


def inside(site, image, command):
    name = image["digest"].removeprefix("sha256:")[:24]
    sif = shlex.quote(str(site.cache / "images" / f"{name}.sif"))
    start = {
        "apptainer": f"apptainer -q exec --userns --contain {sif}",
        "docker": f"docker run --rm --network none seatrial:{name}",
    }
    return site.shell(f"{start[image['runtime']]} sh -c {shlex.quote(command)}")


@pytest.fixture
def editable(site):
    """A copy of the product that the site's commands use."""
    code = site.root / "code/seatrial"
    shutil.copytree(CHECKOUT / "src/seatrial", code, ignore=shutil.ignore_patterns("__pycache__"))
    site.environment["PYTHONPATH"] = f"{code.parent}{os.pathsep}{site.environment['PYTHONPATH']}"
    return code


@both
def test_a_campaign_runs_in_an_image_that_is_rebuilt_only_for_a_new_lock(site, editable, runtime):
    site.environment["TOY_SECRET"] = "the controller's"
    site.configure(
        {"toy": None, "nbody": {"bodies": 500}, "hpl": {"n": 300, "p": 1, "q": 2}},
        environment={"TOY_TEXT": site.awkward},
    )
    assert site.json("run", "--runtime", runtime)["measured"] == 3
    record = site.records()[0]
    image, facts = image_of(record), record["participants"][0]["facts"]
    assert (image["runtime"], image["flavour"], len(image["recipe"]), len(image["digest"])) == (runtime, "cpu", 24, 71)
    assert "box/software/numba" in record["conditions"]
    assert "box/software/snakemake" not in record["conditions"]
    assert json.loads(facts["environment"]) == {"TOY_ORDERS": site.environment["TOY_ORDERS"], "TOY_TEXT": site.awkward}
    assert (facts["user"], facts["may gain privileges"]) == (str(os.getuid()), "False")

    (nbody,) = (each for each in site.records() if each["workload"] == "nbody")
    assert nbody["participants"][0]["facts"]["numba threads"] == "omp"

    for edited in ("workloads/nbody/tuned.cu", "report/templates/report.css"):
        with (editable / edited).open("a") as file:
            file.write("/* edited */\n")
    assert [job.split()[0] for job in site.due("--runtime", runtime)] == ["nbody"]
    shown = site.seatrial("run", "--runtime", runtime)
    assert "1 measured, 2 reused" in shown
    assert "Building" not in shown
    assert image_of(site.records()[-1]) == image

    with (editable / "requirements/node.txt").open("a") as lock:
        lock.write(f"# {site.control.name}\n")
    assert ["box/image" in why for why in site.due("--runtime", runtime).values()] == [True] * 3
    shown = site.seatrial("run", "--runtime", runtime)
    assert "3 measured, 0 reused" in shown
    assert shown.count("Building") == 1
    assert image_of(site.records()[-1])["recipe"] != image["recipe"]


@both
def test_a_pinned_base_is_fetched_and_the_ca_bundle_stays_out(site, runtime, tmp_path):
    site.configure({"toy": None}, runtime="docker")
    site.json("run")
    pushed = site.shell("docker tag seatrial-base:bookworm 127.0.0.1:5977/base:1 && docker push 127.0.0.1:5977/base:1")
    pin = next(word for word in pushed.split() if word.startswith("sha256:"))
    bundle = tmp_path / "bundle.crt"
    bundle.write_text(
        "# the site's own bundle\n"
        + Path(os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile).read_text()
    )
    site.environment |= {"PIP_CERT": str(bundle), "APPTAINER_NOHTTPS": "1"}
    site.configure({"toy": None}, runtime=runtime, image={"base": f"127.0.0.1:5977/base:1@{pin}"})
    assert "could not be fetched" not in site.seatrial("run")
    search = 'grep -rl "the site\'s own bundle" /etc /mnt /opt/seatrial /root /tmp /usr/local /.singularity.d; ls /opt'
    assert inside(site, image_of(site.records()[-1]), search) == "seatrial\n"


def test_without_a_registry_the_base_is_made_from_debians_packages(site):
    site.configure(
        {"toy": None}, runtime="apptainer", image={"base": f"127.0.0.1:5977/{site.control.name.replace('_', '0')}:1"}
    )
    assert "Making one from Debian's packages" in site.seatrial("run")


@both
def test_a_ready_image_is_used_as_it_is(site, runtime):
    site.configure({"toy": None}, runtime=runtime)
    site.json("run")
    built = image_of(site.records()[0])
    name = built["digest"].removeprefix("sha256:")[:24]
    if runtime == "apptainer":
        shutil.copy(site.cache / "images" / f"{name}.sif", site.folder / "my $(image).sif")
    site.environment["SEATRIAL_CACHE"] = str(site.root / "another cache")
    site.configure(
        {"toy": None}, runtime=runtime, image="my $(image).sif" if runtime == "apptainer" else f"seatrial:{name}"
    )
    assert "Building" not in site.seatrial("run")
    assert image_of(site.records()[-1]) == built | {"recipe": None}
    assert site.json("run")["measured"] == 0


@both
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_controller_leaves_no_container(site, runtime, number):
    site.configure({"smoulder": {"duration": "10m"}}, runtime=runtime)
    run = site.start("run")
    eventually(lambda: any("smoulder" in log.read_text() for log in site.results.glob("logs/*/box/0-*.log")), 300)
    run.send_signal(number)
    run.communicate()
    eventually(lambda: not site.processes() and not site.shell("docker ps --quiet"))


def test_the_cuda_image_builds_and_compiles_every_kernel(site):
    site.configure({"toy": None}, runtime="apptainer", image={"base": "debian", "flavour": "cuda13"})
    site.json("run")
    image = image_of(site.records()[0])
    program = """
import pathlib, sys
from cuda.pathfinder import find_nvidia_header_directory
from cupy.cuda import compiler
flags = ("-arch=sm_90", "--std=c++17", "-I" + find_nvidia_header_directory("cudart"))
for source in pathlib.Path(sys.argv[1]).rglob("*.cu"):
    compiler._NVRTCProgram(source.read_text(), method="cubin").compile(flags)
    print(source.name)
"""
    sif = site.cache / "images" / f"{image['digest'].removeprefix('sha256:')[:24]}.sif"
    words = [
        "apptainer",
        "-q",
        "exec",
        "--userns",
        "--cleanenv",
        "--bind",
        f"{CHECKOUT}/src:/mnt",
        sif,
        "python",
        "-c",
        program,
        "/mnt",
    ]
    compiled = site.shell(shlex.join(map(str, words))).split()
    assert sorted(compiled) == sorted(source.name for source in (CHECKOUT / "src").rglob("*.cu"))
