"""The Lennard-Jones engines against plain fp64 dynamics and NIST's energy, and planning."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.spatial import KDTree
from support import machines

from seatrial.model.base import OptionError
from seatrial.model.job import Seat
from seatrial.workloads.lj import SKIN, WORKLOAD, LjOptions
from seatrial.workloads.lj.check import energy
from seatrial.workloads.lj.fluid import DT, GRAINS, TAU, Fluid, State
from seatrial.workloads.lj.trial import engines

ONE_CORE = machines.cpu(cores=machines.host().cores[:1])
"""For long runs of tiny steps, which crawl when threads have to wait for a busy core."""
GPU = pytest.param(machines.gpu(), id="gpu", marks=pytest.mark.gpu)
DEVICES = [pytest.param(ONE_CORE, id="cpu"), GPU]


def started(device, **options):
    (problem,) = WORKLOAD.plan(LjOptions(**options), [device])
    trial = WORKLOAD.start(problem.options, machines.context(device))
    trial.prepare()
    return trial


def after(engine, state, steps):
    engine.load(state)
    engine.advance(steps)
    return engine.snapshot()


def exact(fluid, x):
    """Forces and the total unshifted potential in fp64, from SciPy's search for pairs."""
    i, j = KDTree(x % fluid.side, boxsize=fluid.side).query_pairs(fluid.cutoff, output_type="ndarray").T
    apart = x[i] - x[j]
    apart -= fluid.side * np.round(apart / fluid.side)
    square = np.square(apart).sum(axis=1)
    sixth = 1 / (square * square * square)
    pushes = apart.T * 24 * (2 * sixth - 1) * sixth / square
    forces = [np.bincount(i, push, fluid.atoms) - np.bincount(j, push, fluid.atoms) for push in pushes]
    return np.transpose(forces), 4 * (sixth * (sixth - 1)).sum()


def assert_every_force_is_right(fluid, now):
    """No pair's force is under 0.0017. Only one that fp32 may put on either side of the cut-off is excused."""
    x = now.state.positions * fluid.grain
    is_right = np.abs(now.forces[:, :3] - exact(fluid, x)[0]).max(axis=1) < 1e-3
    for atom in np.flatnonzero(~is_right):
        distances = np.linalg.norm((x - x[atom] + fluid.side / 2) % fluid.side - fluid.side / 2, axis=1)
        assert np.abs(distances / fluid.cutoff - 1).min() < 3e-7


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"atoms": 501, "density": 1.0, "cutoff": 3.9}, id="one row of cells"),
        pytest.param({"atoms": 513, "density": 0.8, "temperature": 2}, id="two rows"),
        pytest.param({"atoms": 777}, id="three rows"),
        pytest.param({"atoms": 2003, "density": 0.005, "cutoff": 2}, id="thin gas"),
    ],
)
def test_every_force_is_right_however_old_the_lists(device, options):
    trial = started(device, **options)
    for steps in (*range(1, 17), 29, 100):
        assert_every_force_is_right(trial.fluid, after(trial.engine, trial.start, steps))


@pytest.mark.parametrize(
    ("device", "atoms"),
    [(ONE_CORE, 16_003), *(pytest.param(machines.gpu(), n, marks=pytest.mark.gpu) for n in (40_001, 64_000))],
)
def test_a_box_filled_with_copies_is_a_fluid_with_every_force_right(device, atoms):
    trial = started(device, atoms=atoms)
    trial.run(1)
    now = trial.engine.snapshot()
    assert trial.check().passed
    assert_every_force_is_right(trial.fluid, now)
    assert now.state.twice_kinetic / (3 * atoms) == pytest.approx(1.2, abs=0.03)
    # A lattice has a structure factor of about the number of atoms at some wavelength near their spacing.
    waves = np.exp(2j * np.pi * np.outer(np.arange(15, 70), now.state.positions[:, 0] / GRAINS))
    assert np.square(np.abs(waves.sum(axis=1))).max() / atoms < 20


def test_threads_change_no_bit_of_an_nve_run():
    trial = started(ONE_CORE, atoms=1001, ensemble="nve")
    threaded = engines(Seat.whole(machines.cpu()))(trial.fluid)
    alone, together = (after(engine, trial.start, 30) for engine in (trial.engine, threaded))
    np.testing.assert_array_equal(alone.forces, together.forces)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("ensemble", ["nve", "nvt"])
def test_the_trajectory_is_leapfrog_in_fp64(device, ensemble):
    trial = started(device, atoms=777, ensemble=ensemble)
    fluid, start = trial.fluid, replace(trial.start, velocities=trial.start.velocities * np.float32(1.2))
    x, v, friction = start.positions * fluid.grain, start.velocities.astype(float), 0
    for _ in range(40):
        friction += (ensemble == "nvt") * DT / TAU**2 * (np.square(v).sum() / (3 * 776 * 1.2) - 1)
        damping = math.exp(-friction * DT / 2)
        v = damping * (damping * v + DT * exact(fluid, x)[0])
        x += DT * v
    trial.engine.load(start)
    for steps in (3, 38):  # a run goes on where the last one ended
        trial.engine.advance(steps)
    np.testing.assert_allclose(trial.engine.snapshot().state.velocities, v, rtol=0, atol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@settings(max_examples=15)
@given(st.floats(2, 25), st.floats(0.001, 0.3), st.integers(0, 2), st.floats(0, 1, exclude_max=True))
def test_two_atoms_from_just_beyond_the_lists_meet_on_time(device, speed, gap, axis, centre):
    fluid = Fluid(atoms=2, side=20, cutoff=3, temperature=1, thermostat=False)
    x, velocities = np.full((2, 3), centre * fluid.side), np.zeros((2, 3), np.float32)
    x[:, axis] += np.array([-1, 1]) * (fluid.cutoff + SKIN + gap) / 2
    velocities[:, axis] = speed, -speed
    state = State((x / fluid.grain % GRAINS).astype(np.uint32), velocities)
    moves = math.ceil((SKIN + gap + 1e-5) / (2 * speed * DT))
    now = after(engines(Seat.whole(device))(fluid), state, moves + 1)
    assert now.forces[0, axis] > 0.01


@pytest.mark.parametrize("device", DEVICES)
def test_a_list_that_overflows_fails_this_check_and_all_later_ones(device):
    trial = started(device, atoms=500)
    trial.engine.load(replace(trial.start, positions=trial.start.positions // 3))
    trial.run(1)
    assert "overflowed" in trial.check().detail
    trial.prepare()
    trial.run(1)
    assert not trial.check().passed


@pytest.mark.parametrize("device", DEVICES)
def test_energy_is_conserved_in_nve(device):
    trial = started(device, atoms=1000, ensemble="nve")
    first, last = (energy(trial.fluid, after(trial.engine, trial.start, steps)) for steps in (1, 5000))
    assert abs(last - first) < 5e-4


@pytest.mark.parametrize("device", DEVICES)
def test_the_liquids_energy_is_nists(device):
    """NIST's Monte Carlo reference for 500 atoms at T = 0.85 and density 0.776, cut at 3 with tail corrections."""
    nist, nist_error, density = -5.5121, 0.0005, 0.776
    trial, energies = started(device, atoms=500, density=density, temperature=0.85), []
    for _ in range(400):
        trial.run(2)
        energies.append(exact(trial.fluid, trial.engine.snapshot().state.positions * trial.fluid.grain)[1] / 500)
    blocks = np.reshape(energies, (20, -1)).mean(axis=1) + 8 * math.pi / 3 * density * (3.0**-9 / 3 - 3.0**-3)
    error = math.hypot(nist_error, blocks.std(ddof=1) / math.sqrt(len(blocks)))
    assert error < 0.003
    assert abs(blocks.mean() - nist) < 4 * error
    assert trial.check().passed


def test_the_defaults_are_the_classic_benchmark():
    (problem,) = WORKLOAD.plan(LjOptions(), [machines.gpu(memory=2 * machines.GIB)])
    classic = {"atoms": 64_000, "density": 0.382, "cutoff": 3, "temperature": 1.2, "ensemble": "nvt"}
    assert problem.options.model_dump() == classic


@pytest.mark.parametrize(
    "options", [{"atoms": 499}, {"density": 0}, {"density": "nan"}, {"cutoff": 100}, {"ensemble": "npt"}]
)
def test_options_out_of_range_are_refused(options):
    with pytest.raises(ValidationError):
        LjOptions(**options)


@pytest.mark.parametrize(
    ("device", "options", "words"),
    [
        (machines.cpu(), {"atoms": 500, "density": 1, "cutoff": 5}, "two cut-offs wide. Ask for at least 1,000"),
        (machines.cpu(), {"atoms": 10**8}, "of the host. Ask for at most"),
        (machines.gpu(memory=machines.GIB), {"atoms": 10**6}, "of gpu:0. Ask for at most"),
    ],
)
def test_a_count_that_cannot_work_is_refused_with_one_that_can(device, options, words):
    with pytest.raises(OptionError, match=words) as caught:
        WORKLOAD.plan(LjOptions(**options), [device])
    offered = int(str(caught.value).split()[-1].strip(".").replace(",", ""))
    assert WORKLOAD.plan(LjOptions(**options | {"atoms": offered}), [device])
