"""The learning figures of docs/results.md: default settings, on seeds not used to tune them."""

import time

import numpy as np
import pytest

from rigloop.firmware_export import verify
from rigloop.sim import evaluate, load_task, train
from rigloop.sim.margins import assess

SEEDS = range(6000, 6020)
EVALUATION_SEED = 6000
MOST_COST_RATIOS = {"model": 1.5, "search": 1.03}  # on the cart-pole, over the LQG's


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
        "all margins hold": sum(assess(item.policy, task).holds for item in trainings),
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
    for training in trainings:
        evaluation = evaluate(training.policy, episodes=10_000, seed=EVALUATION_SEED)
        assert evaluation.mean_cost <= 1.03 * evaluation.baseline_cost
        assert evaluation.outcomes.reversals.max() < 3
