"""Every workload's check passes its own output and fails a corrupted one."""

import pytest
from support import machines

from seatrial import workloads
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
    for name in (name for name in workloads.names() if name != "network"):  # which needs ranks: see test_network.py
        on_gpu = problems(name, [machines.gpu()]) or problems(name, [machines.gpu()] * 2)
        yield pytest.param(name, on_gpu[0], id=f"{name}-gpu", marks=pytest.mark.gpu)
        for problem in problems(name, [machines.cpu()]):
            yield pytest.param(name, problem, id=f"{name}-cpu")


@pytest.mark.parametrize("corrupt", [one_element, every_element])
@pytest.mark.parametrize(("name", "problem"), list(cases()))
def test_a_corrupted_output_fails_its_check(name, problem, corrupt):
    main = workloads.load(name).start(problem.options, Context(problem.seats))
    main.warm_up()
    for trial in (main, *(aside.trial for aside in main.asides())):
        for is_corrupted in (False, True):
            trial.prepare()
            assert trial.run(1) > 0
            if is_corrupted:
                corrupt(trial.output())
            check = trial.check()
            assert check.passed != is_corrupted, check.detail
