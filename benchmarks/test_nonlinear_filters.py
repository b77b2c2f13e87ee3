"""The figures of docs/nonlinear-filters.md: default settings, on seeds not used to tune them."""

import time

import numpy as np
import pytest

from benchmarks.retuning import cost_ratios, with_other_noise
from rigloop.controller.policy import frozen_agent
from rigloop.firmware_export import verify
from rigloop.sim import evaluate, load_task, train
from tests.helpers import ROOT

SEEDS, EVALUATION_SEED = range(7000, 7010), 7000
CUBIC_EPISODES, EPISODES = 200, 1000
OWN = [ROOT / "examples/beacon/boat.toml", *sorted(ROOT.glob("benchmarks/nonlinear_*/*.toml"))]


def timed(task, learner, seed):
    started_s = time.process_time()
    return train(task, learner, seed), time.process_time() - started_s


@pytest.mark.parametrize(
    ("name", "learner", "most"),
    [
        ("cubic", "advantage", 0.995),
        ("cubic", "search", 0.995),
        ("cubic-continuous", "sarsa", 1),
        ("cubic-continuous", "search", 1),
    ],
)
def test_the_cubic_plant_on_nine_of_ten_seeds(name, learner, most):
    task, ratios = load_task(name), []
    simulator = task.simulator(EVALUATION_SEED)
    theirs = simulator.run(task.baseline.agent, CUBIC_EPISODES).cost.mean()
    trainings, times_s = zip(*(timed(task, learner, seed) for seed in SEEDS), strict=True)
    for training in trainings:
        assert not training.learned or verify(training.policy).mismatches == 0
        policy = training.policy if training.learned else training.unfinished_policy
        ratios.append(simulator.run(frozen_agent(policy), CUBIC_EPISODES).cost.mean() / theirs)
    learned = np.array([training.learned for training in trainings])
    print(f"\n{name} {learner}: {np.round(ratios, 4)} of {theirs:.0f}; {learned.sum()} learned")
    print(f"CPU seconds: {np.round(times_s)}; episodes: {[it.episodes for it in trainings]}")
    assert np.sum(learned & (np.array(ratios) <= most)) >= 9


@pytest.mark.parametrize("path", OWN, ids=lambda path: path.stem)
def test_a_users_filter(path):
    """Against each baseline; then with other noise, against thresholds that are tuned for it."""
    task = load_task(path)
    training, took_s = timed(task, None, SEEDS[0])
    assert training.learned, training.shortfall
    assert verify(training.policy).mismatches == 0
    result = evaluate(training.policy, task, EPISODES, EVALUATION_SEED)
    ratios = {name: result.mean_cost / it.cost.mean() for name, it in result.rivals.items()}
    retuned = with_other_noise(task, frozen_agent(training.policy), EVALUATION_SEED, EPISODES)
    ratios |= cost_ratios(retuned)
    pairs = (result, result.baseline), *retuned.values()
    failures = [(ours.failures, theirs.failures) for ours, theirs in pairs]
    print(f"\n{task.name}:", ", ".join(f"{name} {ratio:.4f}" for name, ratio in ratios.items()))
    print(f"{took_s:.0f} CPU s; NEES {result.consistency.nees:.2f}; failures {failures}")
    assert max(ratios[name] for name in result.rivals) <= 1.005
    assert max(ratios.values()) <= 1.15
    assert all(ours <= theirs + 0.01 * EPISODES for ours, theirs in failures)
