"""A real card that another program is using, or has left too little memory on. Neither is the card's fault."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from support.lab import SUPPORT, install

pytestmark = [pytest.mark.gpu, pytest.mark.alone]

TENANT = """
import sys, cupy
held = cupy.cuda.runtime.malloc(2**20)
print("there", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def lab(lab):
    """On the real driver."""
    (lab.site / "pynvml.py").unlink()
    shutil.rmtree(*lab.site.glob("cupy*.dist-info"))
    lab.environment |= {name: os.environ[name] for name in ["CUDA_VISIBLE_DEVICES"] if name in os.environ}
    shutil.copy(SUPPORT / "hog.py", lab.site)
    install(lab.site, "hog-1", "[seatrial.workloads]\nhog = hog\n")
    return lab


@contextmanager
def tenant():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", TENANT], **pipes) as process:
        assert process.stdout.readline() == b"there\n"
        yield


def outcome(lab, run):
    """Of a job that can neither pass nor be held against the card."""
    (participant,) = json.loads(lab.finish(run, 3)[0])["participants"]
    assert not participant["fault"], participant["reason"]
    return participant["status"], participant["reason"]


def start(lab, order):
    lab.order({"hog": order})
    return lab.start("measure", "hog", "--device", "gpu", "--budget", 0, "--json")


@pytest.mark.parametrize(
    ("order", "cause"),
    [("array", "Out of memory"), ("runtime", "out of memory"), ("library", "of the GPU's memory was free")],
)
def test_running_out_of_memory_under_load_is_named_and_no_fault(lab, order, cause):
    status, reason = outcome(lab, start(lab, order))
    assert status == "error"
    assert reason.startswith("crashed while running")
    assert cause in reason


def test_a_spoilt_context_is_a_fault_however_little_memory_is_free(lab):
    (participant,) = json.loads(lab.finish(start(lab, "stray"), 1)[0])["participants"]
    assert participant["fault"]
    assert "IllegalAddress" in participant["reason"]


def test_a_card_in_use_is_waited_for_and_then_skipped(lab):
    lab.configure({"toy": None}, devices="gpu", wait="1s")
    script = (  # as `seatrial measure`, which has no option for a shorter wait
        "import sys, yaml; from pathlib import Path; from seatrial.pipeline import single;"
        "plan = single.plan_here(yaml.safe_load(open('config.yaml')), 'config.yaml');"
        "(record,) = single.measure_here([plan.tasks[0].job], Path('results'));"
        "print(record.model_dump_json()); sys.exit(single.exit_code(record))"
    )
    (lab.site / "impatient.py").write_text(script)
    with tenant():
        status, reason = outcome(lab, lab.start(program="impatient"))
    assert status == "skipped"
    assert reason.startswith("in use by process")


def test_a_program_that_arrives_under_load_voids_the_result(lab):
    run = start(lab, "wait")
    lab.wait_until_busy()
    with tenant():
        (lab.control / "go").touch()
        status, reason = outcome(lab, run)
    assert status == "error"
    assert reason.startswith("shared with another program")
