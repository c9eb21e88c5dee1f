from itertools import cycle, pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.model.job import Sampling
from seatrial.model.outcome import Check
from seatrial.node import sampling
from seatrial.node.telemetry import Meter, Trace
from seatrial.workloads.contract import Aside


@pytest.fixture
def take(monkeypatch):
    """Samples a trial whose steps last the given times, on a clock that only it moves."""
    clock = [0.0]
    monkeypatch.setattr(sampling, "time", SimpleNamespace(perf_counter=lambda: clock[0]))

    def spend(time, result=None):
        clock[0] += time
        return result

    def trial(seconds, checks=(True,), work=1, asides=()):
        lengths, passed = cycle(seconds), cycle(checks)
        return SimpleNamespace(
            prepare=lambda: spend(0.001),
            run=lambda steps: spend(steps * next(lengths), steps * work),
            check=lambda: spend(0.001, Check(passed=next(passed), detail="wrong")),
            figures=list,
            asides=lambda: asides,
        )

    def take(seconds, pace="batched", metered=False, **settings):
        return sampling.take_samples(trial(seconds, **settings), Sampling(budget=5), pace, metered=metered)

    take.trial = trial
    return take


def test_a_steady_trial_stops_at_ten_samples_and_only_its_steps_are_timed(take):
    samples = take([0.001])
    assert [sample.rate for sample in samples] == [pytest.approx(1000)] * 10
    assert samples[0].seconds == pytest.approx(0.1, rel=0.02)


def test_a_metered_device_ends_with_a_sample_long_enough_for_its_sensor(take):
    *_, short, long = take([0.001], metered=True)
    assert (short.seconds, long.seconds) == pytest.approx((0.1, 1.5), rel=0.02)
    assert len(take([2], metered=True)) == 3


def test_a_brief_trial_takes_a_fifth_of_the_budget_and_no_sample_for_the_sensor(take):
    assert sum(sample.seconds for sample in take([0.05, 0.07, 0.02], "brief", metered=True)) < 1.2


def test_an_aside_is_timed_apart_as_a_rate_or_a_time(take):
    asides = [Aside("slow", "x/s", take.trial([0.004])), Aside("lag", "s", take.trial([0.002]), is_time=True)]
    last = take([0.001], asides=asides)[-1]
    assert last.rate == pytest.approx(1000)
    found = [(each.name, each.value, each.higher_is_better) for each in last.figures]
    assert found == [("slow", pytest.approx(250), True), ("lag", pytest.approx(0.002), False)]


def test_a_wrong_aside_fails_its_sample(take):
    *right, wrong = take([0.001], asides=[Aside("side", "x/s", take.trial([0.004], checks=(True, False)))])
    assert (len(right), wrong.check.passed, wrong.check.detail, wrong.figures) == (1, False, "side: wrong", ())


def test_power_counts_only_once_a_step_has_outlasted_the_sensors_lag():
    brief, steady = Meter(), Meter()
    for tick in range(20):
        brief.add(tick / 10, 0.1, {"power": 100}, loaded_for=0.1)
        steady.add(tick / 10, 0.1, {"power": 100 if tick < 2 else 600}, loaded_for=tick / 10)
    assert (brief.watts, steady.watts) == (None, pytest.approx(600))


def test_a_noisy_trial_uses_its_budget(take):
    assert 5 <= sum(sample.seconds + 0.002 for sample in take([0.1, 0.2])) < 5.3


def test_a_slow_trial_still_gets_three_samples(take):
    assert len(take([60])) == len(take([4], "stepwise")) == 3


def test_a_long_step_or_a_burn_is_one_sample(take):
    assert len(take([60], "stepwise")) == len(take([0.1], "once")) == 1


def test_sampling_ends_at_the_first_failed_check(take):
    assert [sample.check.passed for sample in take([0.1], checks=[True, True, False])] == [True, True, False]


@pytest.mark.parametrize("work", [0, float("nan"), float("inf")])
def test_no_work_is_no_sample(take, work):
    with pytest.raises(RuntimeError, match="no work"):
        take([0.1], work=work)


@pytest.mark.parametrize("error", [float("nan"), float("inf"), float("-inf"), 1.0])
def test_a_check_needs_a_number_below_its_limit(error):
    assert not Check.within("error", error, 1).passed


@given(st.integers(1, 5000), st.data())
def test_a_trace_stays_small_and_keeps_its_peak(length, data):
    peak = data.draw(st.integers(0, length - 1))
    trace = Trace()
    for tick in range(length):
        trace.add(tick / 10, 900 if tick == peak else tick % 7)
    series = trace.series("power", "W", None)
    assert len(series.values) <= 800
    assert series.seconds[series.values.index(900)] == peak / 10
    assert all(earlier < later for earlier, later in pairwise(series.seconds))
