"""How well `fit` finds a cart-pole, and whether a policy for the fitted task holds the true one."""

import time

import numpy as np
import pytest
from scipy.stats import binom, norm

from rigloop.hil import read_measurements
from rigloop.sim import design, evaluate, fit, load_task, parse_task, train
from rigloop.sim.task.edits import edited
from tests.logs import dithered, logged, run_against, write_csv

TASK = load_task("cartpole")
SEEDS = range(1000, 1020)
MASSES = ("cart_mass_kg", "pole_mass_kg")
KINDS = ["run", "dither", "lqr"]  # a log of `run`; then bare CSV files of two other controllers
DITHER_N = 1.0
# The task states a damping that these rigs do not have, so intervals are judged with it free too.
FREE = ["damping_n_s_per_m"]
MISS_PROBABILITY = 2 * norm.sf(3)  # of three standard errors on each side
# Fits with both masses within 10 %; then the median and the worst error of each mass. Without
# dither the pole may hardly move, and then the log holds little of its mass.
MASS_BOUNDS = {
    "run": (13, (0.012, 0.05), (0.08, 0.3)),
    "dither": (20, (0.005, 0.02), (0.04, 0.1)),
    "lqr": (13, (0.02, 0.06), (0.07, 0.3)),
}


@pytest.fixture(scope="module")
def first_policy():
    return train(TASK).policy


def true_rig(random):
    plant = {
        "cart_mass_kg": random.uniform(0.35, 0.8),
        "pole_mass_kg": random.uniform(0.12, 0.32),
        "friction_n": random.uniform(0, 0.2),
        "damping_n_s_per_m": random.uniform(0.05, 0.4),
    }
    imperfections = {
        ("force", "delay_samples"): int(random.choice([0, 2, 3])),
        ("position", "noise"): random.uniform(0.0003, 0.001),
        ("angle", "noise"): random.uniform(0.001, 0.003),
        ("angle", "offset"): random.uniform(-0.01, 0.01),
    }
    changes = {("plant", name): value for name, value in plant.items()}
    changes |= {("imperfections", *keys): value for keys, value in imperfections.items()}
    return parse_task(edited(TASK.text, changes)), plant, imperfections["force", "delay_samples"]


def a_log(kind, policy, seed, folder):
    """Of 20 s. A rig on which the controller falls sooner is drawn again."""
    random = np.random.default_rng([seed, *kind.encode()])
    for attempt in range(100):
        rig, plant, delay = true_rig(random)
        path = folder / f"{seed}-{attempt}.csv"
        measured = logged(rig, dithered(policy, DITHER_N * (kind == "dither"), seed), seed)
        if len(measured.time_s) < 1000:
            continue
        if kind == "run":
            assert run_against(policy, rig, path, seed).ok
        else:
            write_csv(path, measured, "force")
        return path, rig, plant, delay, attempt
    raise AssertionError("the controller holds no rig")


def hold_the_truth(result, plant):
    """For each number that has an interval."""
    intervals = {name: result.parameters[name].interval for name in plant}
    return [ends[0] <= plant[name] <= ends[1] for name, ends in intervals.items() if ends]


@pytest.mark.parametrize("kind", KINDS)
def test_twenty_seconds_of_a_noisy_cart_pole(kind, first_policy, tmp_path):
    errors, held, took_s, right_delays, covered, redrawn = [], [], [], 0, [], 0
    covered_if_free = []
    policy = design(TASK) if kind == "lqr" else first_policy
    for seed in SEEDS:
        path, rig, plant, delay, attempts = a_log(kind, policy, seed, tmp_path)
        started_s = time.process_time()
        result = fit(TASK, read_measurements(path, TASK))
        took_s.append(time.process_time() - started_s)
        found = result.parameters
        errors.append([abs(found[name].value / plant[name] - 1) for name in MASSES])
        right_delays += result.ok and found["force.delay_samples"].interval == (delay, delay)
        covered += hold_the_truth(result, plant)
        freed = fit(TASK, read_measurements(path, TASK), free=FREE)
        covered_if_free += hold_the_truth(freed, plant)
        learned = train(result.task).policy
        held.append(1000 - evaluate(learned, rig).failures if learned else 0)
        redrawn += attempts
        print(seed, delay, np.round(errors[-1], 3), held[-1], result.undetermined, result.shortfall)
    print(
        f"{kind}: the exact delay in {right_delays} of {len(SEEDS)}; cart and pole mass off by "
        f"{np.median(errors, 0).round(3)} (median), {np.max(errors, 0).round(3)} (worst), "
        f"both within 10 % in {np.sum(np.max(errors, 1) <= 0.1)}; "
        f"{sum(covered)} of {len(covered)} intervals hold the truth, and with the damping free "
        f"{sum(covered_if_free)} of {len(covered_if_free)}; at worst {min(held)} of 1000 "
        f"releases held; {np.median(took_s):.1f} CPU s a fit; {redrawn} rigs drawn again"
    )
    assert right_delays == len(SEEDS)
    assert len(covered_if_free) >= 3 * len(SEEDS)
    assert covered_if_free.count(False) <= binom.isf(0.01, len(covered_if_free), MISS_PROBABILITY)
    assert min(held) >= 990
    fewest_close, medians, worsts = MASS_BOUNDS[kind]
    assert np.sum(np.max(errors, 1) <= 0.1) >= fewest_close
    assert (np.median(errors, 0) <= medians).all()
    assert (np.max(errors, 0) <= worsts).all()
