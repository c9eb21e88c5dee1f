"""The generators on the CPU and the GPU, the closed form that judges them, and the plan."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from support import machines

from seatrial.model.base import OptionError
from seatrial.workloads.eemumu import WORKLOAD, EemumuOptions, check, physics
from seatrial.workloads.eemumu.check import ClosedForm, judge, philox, reference
from seatrial.workloads.eemumu.trial import EemumuTrial


@pytest.fixture(params=[pytest.param(False, id="cpu"), pytest.param(True, id="gpu", marks=pytest.mark.gpu)])
def on_gpu(request):
    return request.param


@pytest.fixture(scope="module")
def expected():
    return reference(1500, 200_000, 1)


def finished(events, energy=1500, on_gpu=False, steps=1, threads=2):
    trial = EemumuTrial(energy, events, on_gpu, threads)
    trial.prepare()
    assert trial.run(steps) == steps * events / 1e6
    return trial


@pytest.mark.parametrize(
    ("counter", "key", "words"),
    [
        ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            (0xA4093822, 0x299F31D0),
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_philox_gives_its_published_answers(counter, key, words):
    assert philox(counter, key) == words


def test_the_mean_weight_is_the_one_that_madgraph4gpu_logs():
    assert ClosedForm.at(1500).mean == pytest.approx(1.371706e-2, rel=5e-4)  # its own Monte Carlo error


def test_without_the_z_the_cross_section_is_that_of_qed(monkeypatch):
    monkeypatch.setattr(check, "Z_MASS", 1e12)
    form = ClosedForm.at(1500)
    assert form.picobarn(form.mean) == pytest.approx(0.0412859, rel=1e-5)
    assert form.asymmetry == pytest.approx(0, abs=1e-12)


def test_the_asymmetry_changes_sign_at_the_z_and_is_small_on_it():
    vector = 1 - 4 * physics.SIN2_WEAK
    assert ClosedForm.at(physics.Z_MASS).asymmetry == pytest.approx(3 * (vector / (1 + vector**2)) ** 2, rel=0.01)
    assert ClosedForm.at(80).asymmetry < -0.5 < 0.5 < ClosedForm.at(110).asymmetry


@pytest.mark.parametrize("events", [1, 2, 31, 257, 4095, 4097, 100_003, 700_001])
def test_any_count_of_events_is_right(events, on_gpu):
    assert finished(events, on_gpu=on_gpu, steps=17 if events < 5000 else 1).check().passed


@pytest.mark.parametrize("energy", [1, 35, 80, physics.Z_MASS, 209, 1e6])
def test_spinors_agree_with_the_closed_form_at_any_energy(energy, on_gpu):
    verdict = finished(20_000, energy, on_gpu).check()
    assert verdict.passed
    assert verdict.error < 1e-14


@settings(max_examples=20)
@given(st.integers(1, 10_000), st.floats(1, 1e6), st.integers(1, 2))
def test_any_problem_passes_on_any_number_of_threads(events, energy, threads):
    assert finished(events, energy, threads=threads).check().passed


def test_kept_events_follow_the_differential_cross_section(on_gpu):
    """Each is kept with a chance in proportion to its weight."""
    weights = np.array(finished(200_000, on_gpu=on_gpu).output().tolist())
    chances = np.abs(weights) / ClosedForm.at(1500).heaviest
    bins = (chances * 10).astype(int)
    assert bins.max() == 9
    kept, due = np.bincount(bins, weights > 0), np.bincount(bins, chances)
    assert (np.abs(kept - due) <= 4 * np.sqrt(due)).all()


def test_work_left_undone_fails(on_gpu):
    trial = finished(1000, on_gpu=on_gpu)
    assert "pb (closed form 0.0472278)" in trial.facts()["cross-section"]
    trial.prepare()
    assert not trial.check().passed


@given(st.integers(0, 199_999), st.sampled_from([-1, 1 + 1e-11, 0, math.inf, math.nan]))
def test_any_one_wrong_weight_or_decision_fails_the_check(expected, event, factor):
    weights = expected.weights.copy()
    weights[event] *= factor
    verdict = judge(expected, weights, expected.tally)
    assert not verdict.passed
    assert verdict.detail.startswith(f"event {event:,} ")


@pytest.mark.parametrize(
    ("corrupt", "words"),
    [
        (lambda tally: tally * (1.05, 1.05, 1, 1), "cross-section"),
        (lambda tally: tally[[1, 0, 2, 3]], "asymmetry:"),
        (lambda tally: tally[[0, 1, 3, 2]], "asymmetry of kept events"),
    ],
)
def test_a_bias_fails_even_if_the_reference_shares_it(expected, corrupt, words):
    tally = corrupt(expected.tally)
    verdict = judge(replace(expected, tally=tally), expected.weights, tally)
    assert not verdict.passed
    assert verdict.detail.startswith(words)


@pytest.mark.parametrize("error", [*np.diag([1e-4, 1e-4, 1, 1]), *np.diag([math.nan] * 4)])
def test_a_tally_that_is_slightly_off_fails(expected, error):
    assert judge(expected, expected.weights, expected.tally).passed
    assert not judge(expected, expected.weights, expected.tally + error).passed


def test_a_generator_that_forgets_the_z_fails(monkeypatch):
    monkeypatch.setattr(physics, "Z_MASS", 1e12)
    assert not finished(1000).check().passed


def test_automatic_counts_suit_the_device():
    problems = WORKLOAD.plan(EemumuOptions(), [machines.cpu(), machines.gpu()])
    assert [problem.options.events for problem in problems] == [2**23, 2**25]


def test_too_many_events_are_refused_with_the_most_that_fit():
    with pytest.raises(OptionError, match=r"do not fit the 16 GiB of the host\. Ask for at most 572,662,306"):
        WORKLOAD.plan(EemumuOptions(events="1G"), [machines.gpu()])


@pytest.mark.parametrize("options", [{"events": 0}, {"events": "3G"}, {"energy": 0}, {"energy": "nan"}])
def test_options_out_of_range_are_refused(options):
    with pytest.raises(ValidationError):
        EemumuOptions(**options)
