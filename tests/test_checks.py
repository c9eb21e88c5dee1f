"""Every workload's check passes its own output and fails a corrupted one."""

import pytest
from support import machines

from seatrial import workloads
from seatrial.workloads.contract import Context


def poison(output):
    output[tuple(length // 2 for length in output.shape)] = float("nan")


def scale(output):
    output *= 1.01


@pytest.mark.parametrize("corrupt", [poison, scale])
@pytest.mark.parametrize("device", [machines.cpu, pytest.param(machines.gpu, marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", [name for name in workloads.names() if name != "network"])  # see test_network.py
def test_a_corrupted_output_fails_its_check(name, device, corrupt):
    workload = workloads.load(name)
    (problem,) = workload.plan(workload.options.model_validate(workload.small), [device()])
    trial = workload.start(problem.options, Context(problem.seats))
    trial.warm_up()
    for is_corrupted in (False, True):
        trial.prepare()
        assert trial.run(1) > 0
        if is_corrupted:
            corrupt(trial.output())
        assert trial.check().passed != is_corrupted
