"""The one loop that times a trial."""

import math
import time
from collections.abc import Callable

from seatrial.model import stats
from seatrial.model.job import Sampling
from seatrial.model.outcome import Figure
from seatrial.node.events import Emit, Event, Sample
from seatrial.workloads.contract import Aside, Trial

FEWEST_SAMPLES = 3
SETTLED_FROM = 10
SAMPLE_SECONDS = 0.1
"""Short steps are batched up to this, so that the clock and the final synchronisation do not count."""

BRIEF = 5
"""How many times shorter a brief workload's budget is, and an aside's sample."""

METERED_SECONDS = 1.5
"""Power sensors are too slow for short samples with checks between them, so a last sample runs for this long."""

Agree = Callable[[float], float]
"""Waits for every rank and returns the largest of their values."""


def is_enough(rates: list[float], elapsed: float, policy: Sampling) -> bool:
    if len(rates) >= FEWEST_SAMPLES and elapsed >= policy.budget:
        return True
    return len(rates) >= SETTLED_FROM and stats.half_width(rates) < policy.interval * stats.mean(rates)


def _time(trial: Trial, steps: int, emit: Emit, agree: Agree) -> tuple[float, float]:
    emit(Event(stage="preparing"))
    trial.prepare()
    emit(Event(stage="running"))
    agree(0)
    start = time.perf_counter()
    work = trial.run(steps)
    seconds = agree(time.perf_counter() - start)
    if not (work > 0 and math.isfinite(work)):
        raise RuntimeError("no work was done")
    return seconds, work


def _batch(trial: Trial, target: float, emit: Emit, agree: Agree) -> int:
    """The number of steps that lasts about `target` seconds."""
    steps = 1
    while (seconds := _time(trial, steps, emit, agree)[0]) < target / 4:
        steps *= 4
        if steps > 2**40:
            raise RuntimeError("no work was done: steps take no time")
    return max(math.ceil(steps * target / seconds), 1)


def _beside(sample: Sample, aside: Aside, own: Sample) -> Sample:
    """`sample` with the aside's result as a figure, or failed by its check."""
    if not own.check.passed:
        check = own.check.model_copy(update={"detail": f"{aside.name}: {own.check.detail}"})
        return sample.model_copy(update={"check": check, "figures": ()})
    value = 1 / own.rate if aside.is_time else own.rate
    figure = Figure(name=aside.name, unit=aside.unit, higher_is_better=not aside.is_time, value=value)
    return sample.model_copy(update={"figures": (*sample.figures, figure)})


def take_samples(
    trial: Trial,
    policy: Sampling,
    pace: str = "batched",
    emit: Emit = lambda event: None,
    agree: Agree = lambda value: value,
    metered: bool = False,
) -> list[Sample]:
    """Time and check a warmed-up trial until the policy is met or a check fails."""
    if pace == "brief":
        policy = policy.model_copy(update={"budget": policy.budget / BRIEF})
    target = min(SAMPLE_SECONDS, policy.budget / SETTLED_FROM)
    steps = _batch(trial, target, emit, agree) if pace in ("batched", "brief") else 1
    asides = [(aside, _batch(aside.trial, target / BRIEF, emit, agree)) for aside in trial.asides()]
    samples: list[Sample] = []

    def checked(trial: Trial, steps: int) -> Sample:
        seconds, work = _time(trial, steps, emit, agree)
        emit(Event(stage="checking"))
        check = trial.check()
        return Sample(seconds=seconds, work=work, check=check, figures=tuple(trial.figures()) if check.passed else ())

    def take(steps: int) -> bool:
        sample = checked(trial, steps)
        for aside, count in asides:
            if sample.check.passed:
                sample = _beside(sample, aside, checked(aside.trial, count))
        samples.append(sample)
        emit(Event(sample=sample))
        return sample.check.passed

    began = time.perf_counter()
    while take(steps):
        is_long = pace == "once" or (pace == "stepwise" and samples[0].seconds >= policy.budget)
        if is_enough([sample.rate for sample in samples], agree(time.perf_counter() - began), policy) or is_long:
            if metered and pace == "batched" and samples[-1].seconds < METERED_SECONDS <= policy.budget:
                take(math.ceil(steps * METERED_SECONDS / samples[-1].seconds))
            break
    return samples
