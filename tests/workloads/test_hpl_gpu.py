"""What only a GPU shows: streams at full size, the host's share, and the ways between cards."""

import time
from unittest import mock

import numpy as np
import pytest
from support import hpl_ranks

pytestmark = pytest.mark.gpu


@pytest.fixture
def comm():
    from mpi4py import MPI

    return MPI.COMM_SELF


def timed(trial):
    trial.warm_up()
    trial.prepare()
    start = time.perf_counter()
    trial.run(1)
    seconds = time.perf_counter() - start
    assert trial.check().passed
    return seconds


@pytest.mark.parametrize("mode", ["fp64", "mxp"])
@pytest.mark.parametrize(("n", "nb"), [(9001, 1000), (12288, 512)])
def test_overlapping_streams_give_the_same_bits_every_time(comm, mode, n, nb):
    trial = hpl_ranks.start(comm, on_gpu=True, n=n, nb=nb, mode=mode, cpu_share=0)
    timed(trial)
    first = trial.output().copy()
    timed(trial)
    assert (trial.output() == first).all()


@pytest.mark.parametrize("shape", [(1, 1), (17, 17), (300, 129), (1025, 700), (40_001, 257), (300_001, 33)])
def test_a_panel_gets_lapacks_pivots_and_factors(shape):
    import cupy
    from scipy.linalg import lu_factor

    from seatrial.workloads.hpl.gpu import Gpu
    from seatrial.workloads.hpl.sizing import Kind

    given = np.random.default_rng(1).uniform(-1, 1, shape)
    panel, (factors, pivots) = cupy.asarray(given, order="F"), lu_factor(given)
    assert Gpu(Kind("fp64", on_gpu=True)).getrf(panel, pivoting=True).tolist() == pivots.tolist()
    np.testing.assert_allclose(panel.get(), factors, rtol=0, atol=1e-9)


def test_a_corrupted_factor_fails(comm):
    from seatrial.workloads.hpl import trial as module

    def factor_wrongly(part, report, factor=module.factor):
        factor(part, report)
        part.a[100, 700] += 1e-3

    trial = hpl_ranks.start(comm, on_gpu=True, n=1000)
    trial.prepare()
    with mock.patch.object(module, "factor", factor_wrongly):
        trial.run(1)
    assert not trial.check().passed


def test_the_host_does_the_share_that_it_is_given(comm):
    from seatrial.workloads.hpl import blas

    n, work = 9000, []

    def counted(c, a, b, alpha, beta, gemm=blas.gemm):
        work.append(2 * c.size * len(b))
        gemm(c, a, b, alpha, beta)

    trial = hpl_ranks.start(comm, on_gpu=True, n=n, nb=128, cpu_share=0.6)
    with mock.patch.object(blas, "gemm", counted):
        timed(trial)
    assert sum(work) / (2 * n**3 / 3) == pytest.approx(0.6, abs=0.05)
    assert trial.facts()["cpu_share"] == "0.6"


@pytest.fixture
def slow_gpu():
    """Every product is followed by a wait that holds it to 40 operations in a cycle."""
    import cupy

    from seatrial.workloads.hpl.gpu import Gpu

    source = """extern "C" __global__ void dawdle(long long cycles) {
        for (long long start = clock64(); clock64() - start < cycles;) {}
    }"""
    dawdle = cupy.RawKernel(source, "dawdle")

    def slow_gemm(self, c, a, b, alpha, beta, gemm=Gpu.gemm):
        gemm(self, c, a, b, alpha, beta)
        dawdle((1,), (1,), (np.int64(2 * c.size * len(b) // 40),))

    with mock.patch.object(Gpu, "gemm", slow_gemm):
        yield


@pytest.mark.alone
def test_a_slow_gpu_gets_help_from_the_host_and_finishes_sooner(comm, slow_gpu):
    alone, helped = (hpl_ranks.start(comm, on_gpu=True, n=6144, nb=256, cpu_share=share) for share in (0, None))
    seconds = timed(alone), timed(helped)
    print(f"alone {seconds[0]:.2f} s, with a share of {helped.facts()['cpu_share']} {seconds[1]:.2f} s")
    assert float(helped.facts()["cpu_share"]) > 0
    assert seconds[1] < 0.95 * seconds[0]


def test_a_host_that_is_slower_still_gets_no_share(comm, slow_gpu):
    from seatrial.workloads.hpl import blas

    trial = hpl_ranks.start(comm, on_gpu=True, n=4096, nb=256)
    with mock.patch.object(blas, "gemm", lambda *operands: time.sleep(0.3)):
        timed(trial)
    assert trial.facts()["cpu_share"] == "0"


def test_nccl_starts_and_takes_a_broadcast(comm):
    """With one rank, which is all that NCCL allows on one card."""
    import cupy

    from seatrial.workloads.hpl.gpu_transport import NcclLink, _has_nccl

    if not _has_nccl():
        pytest.skip("NCCL is not installed")
    array = cupy.arange(1000.0)
    NcclLink(comm, lambda: None)._carry(array, 0, None)
    assert array.get().tolist() == list(range(1000))


@pytest.mark.parametrize("mode", ["fp64", "mxp"])
def test_a_grid_of_ranks_shares_one_card(tmp_path, mode):
    with hpl_ranks.ranks(4, tmp_path) as ask:
        share = 0.2 if mode == "fp64" else None
        answers = ask("solve", 4, on_gpu=True, n=10001, nb=512, p=2, q=2, mode=mode, cpu_share=share)
    assert answers[0]["check"].passed
    assert answers[0]["facts"]["transport"] != "NCCL" and all(answer["received"] for answer in answers)
