"""Every workload's check passes its own output and fails a corrupted one."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import machines

from seatrial import workloads
from seatrial.node.mpi import launcher
from seatrial.workloads.contract import Context


def one_element(output):
    middle = tuple(length // 2 for length in output.shape)
    output[middle] = output[middle] ^ 1 if output.dtype.kind in "iu" else float("nan")


def every_element(output):
    if output.dtype.kind in "iu":
        output += 1
    else:
        output *= 1.01


def problems(name, devices):
    workload = workloads.load(name)
    return workload.plan(workload.options.model_validate(workload.small), devices)


def cases():
    """What needs several cards gets the one card twice."""
    for name in workloads.names():
        on_gpu = problems(name, [machines.gpu()]) or problems(name, [machines.gpu()] * 2)
        if on_gpu and on_gpu[0].seats[0].device.gpu:
            yield pytest.param(name, on_gpu[0], id=f"{name}-gpu", marks=pytest.mark.gpu)
        for problem in problems(name, [machines.cpu()]):
            yield pytest.param(name, problem, id=f"{name}-cpu")


def see_it_fail(name, problem, corrupt, rank=0):
    main = workloads.load(name).start(problem.options, Context(problem.seats, rank))
    main.warm_up()
    for trial in (main, *(aside.trial for aside in main.asides())):
        for is_corrupted in (False, True):
            trial.prepare()
            assert trial.run(1) > 0
            if is_corrupted and rank == 0:
                corrupt(trial.output())
            check = trial.check()
            assert check.passed != is_corrupted, check.detail


AS_A_RANK = """
from mpi4py import MPI
from test_checks import *
see_it_fail({name!r}, problems({name!r}, [machines.cpu()])[0], {corrupt.__name__}, MPI.COMM_WORLD.rank)
"""


@pytest.mark.parametrize("corrupt", [one_element, every_element])
@pytest.mark.parametrize(("name", "problem"), list(cases()))
def test_a_corrupted_output_fails_its_check(name, problem, corrupt):
    if len(problem.seats) == 1 or problem.seats[0].device.gpu:
        see_it_fail(name, problem, corrupt)
        return
    program = [sys.executable, "-m", "mpi4py", "-c", AS_A_RANK.format(name=name, corrupt=corrupt)]
    subprocess.run(
        [*launcher(site=False), "-n", str(len(problem.seats)), *program], cwd=Path(__file__).parent, check=True
    )


def test_no_workload_escapes():
    assert {case.values[0] for case in cases()} == set(workloads.names())
