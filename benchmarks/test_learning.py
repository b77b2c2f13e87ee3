"""The learning figures of docs/results.md: default settings, on seeds not used to tune them."""

import time

import numpy as np
import pytest

from rigloop.firmware_export import verify
from rigloop.sim import evaluate, load_task, simulate, train

SEEDS = range(6000, 6020)
EVALUATION_SEED = 6000
MOST_COST_RATIOS = {"model": 2, "search": 3}  # on the cart-pole, over the LQG's


def spread(values, form="g"):
    return f"{np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def study(name, learner):
    """Each seed's training and the evaluation of its policy. Every policy must verify."""
    task, runs, times_s = load_task(name), [], []
    for seed in SEEDS:
        started_s = time.perf_counter()
        training = train(task, learner, seed)
        times_s.append(time.perf_counter() - started_s)
        if training.learned:
            assert verify(training.policy).mismatches == 0
            runs.append((training, evaluate(training.policy, seed=EVALUATION_SEED)))
    trainings, evaluations = zip(*runs, strict=True)
    travels = [item.outcomes.travel.mean() / item.baseline.travel.mean() for item in evaluations]
    figures = {
        "learned": f"{len(runs)}/{len(SEEDS)}",
        "failures": spread([item.failures for item in trainings]),
        "episodes": spread([item.episodes for item in trainings]),
        "plant s": spread([item.steps * task.interface.period_s for item in trainings], ".0f"),
        "wall s": f"{np.median(times_s):.1f}",
        "most falls in 1000": max(item.failures for item in evaluations),
        "cost ratio": spread([item.mean_cost / item.baseline_cost for item in evaluations], ".2f"),
        "travel ratio": spread(travels, ".2f"),
    }
    print(f"\n{name} {learner}:", "; ".join(f"{key} {value}" for key, value in figures.items()))
    return trainings, evaluations


def passes_the_grade_step_test(evaluations):
    worst = np.array(
        [
            (e.goals[0].outcomes.cost.max(), e.goals[1].outcomes.settled_cost.max())
            for e in evaluations
        ]
    )
    print("worst RMS on a grade", spread(worst[:, 0], ".2f"), "settled", spread(worst[:, 1], ".2f"))
    return (worst < 1).all(axis=1)


@pytest.mark.parametrize(
    ("learner", "median", "most"),
    [("pod", 25, 150), ("sarsa", 5, 20), ("q", 15, 30), ("advantage", 11, 30), ("g", 11, 30)],
)
def test_pendulum(learner, median, most):
    trainings, evaluations = study("pendulum", learner)
    failures = [training.failures for training in trainings]
    assert len(trainings) == len(SEEDS)
    assert np.median(failures) <= median
    assert max(failures) <= most
    assert max(evaluation.failures for evaluation in evaluations) <= 10


@pytest.mark.parametrize("learner", ["model", "search"])
def test_cartpole(learner):
    trainings, evaluations = study("cartpole", learner)
    assert len(trainings) == 20
    assert all(item.failures <= 10 for item in evaluations)
    assert all(
        item.mean_cost <= MOST_COST_RATIOS[learner] * item.baseline_cost for item in evaluations
    )
    if learner == "model":
        failures = [training.failures for training in trainings]
        assert np.median(failures) <= 3
        assert max(failures) <= 10
        assert max(training.steps for training in trainings) * 0.02 <= 120


def test_cruise_with_pod():
    trainings, evaluations = study("cruise", "pod")
    is_quick = np.array([training.episodes <= 24 for training in trainings])
    assert (is_quick & passes_the_grade_step_test(evaluations)).sum() >= 19


def test_cruise_with_sarsa():
    assert passes_the_grade_step_test(study("cruise", "sarsa")[1]).sum() >= 19


def test_cruise_with_its_default_learner():
    trainings, evaluations = study("cruise", "search")
    assert len(trainings) == 20
    assert passes_the_grade_step_test(evaluations).all()
    only_pi_settles, only_we_settle, worst_mph = [], [], 0.0
    for training in trainings:
        evaluation = evaluate(training.policy, episodes=10_000, seed=EVALUATION_SEED)
        ours, pi = evaluation.outcomes, evaluation.baseline
        assert evaluation.mean_cost <= 0.95 * evaluation.baseline_cost
        assert ours.travel.mean() <= 3 * pi.travel.mean()
        assert ours.reversals.max() < 3
        behind = np.flatnonzero((ours.settled_cost > 0.25) & (pi.settled_cost <= 0.25))
        # The aim is no such episode. In those that remain, there is no pedal left to give.
        for episode in behind:
            pedal = simulate(training.policy, None, EVALUATION_SEED, episode).commands
            assert (pedal[-100:] == np.float32(0.7)).all()
        only_pi_settles.append(len(behind))
        only_we_settle.append(((ours.settled_cost <= 0.25) & (pi.settled_cost > 0.25)).sum())
        worst_mph = ours.settled_cost[behind].max(initial=worst_mph)
    print(
        f"of 10,000, only the PI settles in {spread(only_pi_settles)}, with ours off by up to "
        f"{worst_mph:.2f} mph, and only ours in {spread(only_we_settle)}"
    )
