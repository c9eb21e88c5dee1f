"""The classic kernels at awkward sizes, and their checks against work that is wrong in plausible ways."""

import hashlib
import struct
from importlib import import_module
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import machines

from seatrial import workloads
from seatrial.campaign import load
from seatrial.campaign.plan import tasks_of
from seatrial.campaign.source import Source
from seatrial.pipeline.single import measure_here, probe_here
from seatrial.workloads.contract import Context
from seatrial.workloads.gemm import Precision
from seatrial.workloads.gemm import problem as gemm
from seatrial.workloads.md5 import RUN
from seatrial.workloads.md5 import problem as md5

AWKWARD = {
    "bfs": [{"vertices": 2}, {"vertices": 2049}],
    "coulomb": [{"side": 2, "atoms": 2}, {"side": 65, "atoms": 4099}, {"side": 515, "atoms": 3}],
    "fft": [{"transforms": 1}],
    "gemm": [{"n": 1}, {"n": 259, "precision": "fp64"}],
    "hotspot": [{"side": 16, "sweeps": 256}, {"side": 257, "sweeps": 1}],
    "kmeans": [{"points": 100, "rounds": 500}, {"points": 300_007, "rounds": 2}],
    "md5": [{"keys": 1}, {"keys": 2 * RUN + 1}],
    "memory": [{"elements": 1}, {"elements": 1027, "kernel": "triad"}],
    "mri-fhd": [{"side": 2, "samples": 1}, {"side": 51, "samples": 129}],
    "reduction": [{"elements": 1}],
    "scan": [{"elements": 1}, {"elements": 2**14}, {"elements": 2**21 + 3}],
    "sort": [{"keys": 1}, {"keys": 255}, {"keys": 2**18 - 1}, {"keys": 2**20 + 1}],
    "spmv": [{"rows": 100}, {"rows": 13_001}, {"rows": 52_601}],
    "srad": [{"side": 16, "sweeps": 128}, {"side": 129, "sweeps": 2}, {"side": 257, "sweeps": 1}],
    "stencil": [{"side": 16, "sweeps": 256}, {"side": 257, "sweeps": 2}],
}


def done(name, device=machines.cpu, **options):
    workload = workloads.load(name)
    (problem,) = workload.plan(workload.options(**options), [device()])
    trial = workload.start(problem.options, Context(problem.seats))
    trial.warm_up()
    return trial


def posed(name, **options):
    return import_module(f"{workloads.package(name)}.problem").pose(workloads.load(name).options(**options))


@pytest.mark.parametrize("device", [machines.cpu, pytest.param(machines.gpu, marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("name", "options"), [(name, each) for name, own in AWKWARD.items() for each in own], ids=str)
def test_it_is_right_at_awkward_sizes_and_work_left_undone_is_not(name, options, device):
    trial = done(name, device, **options)
    assert trial.check().passed, trial.check().detail
    trial.prepare()
    assert not trial.check().passed


@pytest.mark.gpu
@pytest.mark.parametrize("precision", get_args(Precision))
def test_each_precision_has_a_check_that_can_fail(precision):
    trial = done("gemm", machines.gpu, n=269, precision=precision)
    assert trial.check().passed, trial.check().detail
    trial.output()[200, 100] += abs(trial.output()).max() // 50 + 1
    assert not trial.check().passed


@pytest.mark.gpu
@pytest.mark.alone
def test_ranks_copy_between_cards(tmp_path):
    """The one card stands in for three."""
    system, campaign = probe_here(["peer"]), load.build({"workloads": {"peer": {"size": "1MiB"}}}, Source("test"))
    (node,) = campaign.nodes
    (task,) = tasks_of(campaign, campaign.points[0], [system.devices(node)[1]] * 3, {node: system})
    (record,) = measure_here([task.job], tmp_path)
    assert record.status == "passed", record.reason
    assert [each.name for each in record.metrics[:3]] == ["rate", "rate_at_distance_1", "rate_at_distance_2"]


@settings(max_examples=12)
@given(st.sampled_from(["stencil", "hotspot", "srad"]), st.integers(16, 560), st.integers(1, 5))
def test_the_small_grid_stands_for_the_whole(name, side, sweeps):
    case, sweep = posed(name, side=side, sweeps=sweeps), import_module(f"{workloads.package(name)}.problem")._sweep
    field, *fixed = (each.astype(float) for each in case.inputs)
    for _ in range(sweeps):
        field = sweep(field, *fixed)
    assert case.judge(field.astype(np.float32)).error < 2e-7


@pytest.mark.parametrize(
    ("name", "option", "size"),
    [
        *((name, "sweeps", {"side": 100}) for name in ("stencil", "hotspot", "srad")),
        ("kmeans", "rounds", {"points": 9001}),
    ],
)
def test_one_pass_too_few_fails(name, option, size):
    outputs = done(name, **size, **{option: 9}).machine.outputs
    assert not posed(name, **size, **{option: 10}).judge(*outputs).passed


def test_a_chip_without_power_fails():
    trial = done("hotspot", side=100)
    trial.machine.inputs[1].fill(0)
    trial.run(1)
    assert not trial.check().passed


def test_a_centre_that_misses_one_point_fails():
    trial = done("kmeans", points=9001)
    trial.machine.outputs[1][2, -1] -= 1
    assert not trial.check().passed


def test_a_sorted_array_of_other_keys_fails():
    trial = done("sort", keys=1000)
    trial.output()[500] = trial.output()[499]
    assert "0 of 1,000 keys are out of order, and they are not the input's" in trial.check().detail


@given(st.integers(0, 499), st.sampled_from([-1, 1]))
def test_any_hop_count_that_is_off_by_one_fails(vertex, step):
    trial = done("bfs", vertices=500)
    assert trial.check().passed
    trial.output()[vertex] = (int(trial.output()[vertex]) + step) % 256
    assert not trial.check().passed


def test_a_wrong_potential_at_any_point_fails_and_so_does_a_missing_pair_of_atoms():
    trial = done("coulomb", side=100, atoms=1000)
    for point in np.random.default_rng(1).integers(0, 100**2, 20):
        trial.run(1)
        trial.output().flat[point] += 0.05
        assert not trial.check().passed
    trial.machine.inputs[0][[7, 507], 3] = 0
    trial.run(1)
    assert not trial.check().passed


def test_a_search_that_skips_keys_fails_although_it_finds_the_key():
    trial = done("md5", keys=20 * RUN)
    sought = (sum(md5.START) - int(trial.machine.inputs[0][-1])) % 2**32
    for run in np.flatnonzero(trial.output() >= RUN):  # truthful reports, but of each run's first key
        digest = hashlib.md5(struct.pack("<2I", run * RUN, md5._SALT)).digest()
        trial.output()[run] = (sum(struct.unpack("<4I", digest)) - sought) % 2**32 // RUN * RUN
    assert trial.check().detail.startswith("the key was found, and hashlib refutes")
    assert not trial.check().passed


@pytest.mark.parametrize("precision", get_args(Precision))
def test_the_zeros_that_fill_a_row_change_no_product_and_are_checked_too(precision):
    case = posed("gemm", n=21, precision=precision)
    a, b = case.inputs
    assert (a.shape, b.shape, case.outputs[0].shape) == ((21, 32), (32, 32), (21, 32))
    assert not (a[:, 21:].any() or b[:, 21:].any() or b[21:].any())
    if precision not in ("bf16", "fp8"):  # those are stored as bits
        product = a.astype(float) @ b.astype(float).T
        assert case.judge(product).passed
        product[3, 25] = np.abs(product).max() / 50
        assert not case.judge(product).passed


def test_tf32_does_not_pass_for_fp32():
    case = posed("gemm", n=512)
    a, b = (((each.view("u4") + 0x1000) & 0xFFFFE000).view("f4") for each in case.inputs)
    assert case.judge(case.inputs[0] @ case.inputs[1].T).passed
    assert not case.judge(a @ b.T).passed


def test_fp8_codes_are_worth_what_the_format_says():
    values = np.random.default_rng(1).standard_normal(1000)
    codes, worth = gemm._stored(values, "fp8")
    sign, exponent, fraction = codes >> 7, (codes >> 3 & 15).astype(int), codes & 7
    assert exponent.min() >= 1
    assert np.array_equal(worth, (-1.0) ** sign * 2.0 ** (exponent - 7) * (1 + fraction / 8))
    assert worth == pytest.approx(values, rel=1 / 8, abs=2**-6)
