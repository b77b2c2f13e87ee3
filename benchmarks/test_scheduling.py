"""The figures of docs/scheduling.md: default settings, on seeds not used to tune them."""

import time

import numpy as np
import pytest

from benchmarks.retuning import cost_ratios, with_other_noise
from rigloop.controller.policy.agent import frozen_agent
from rigloop.firmware_export import verify
from rigloop.sim import evaluate, load_task, train
from tests.helpers import ROOT, edited_task
from tests.sim.scheduling.test_radar import THESIS

SEEDS, TEN_SEEDS = range(6000, 6003), range(6000, 6010)
EVALUATION_SEED = 6000
MAX_TRAINING_S = 180  # of CPU time
RADAR_EPISODES = 32_000


def study(task, episodes, learner=None, seeds=SEEDS):
    """Each seed must learn in time, and verify."""
    for seed in seeds:
        started_s = time.process_time()
        training = train(task, learner, seed)
        took_s = time.process_time() - started_s
        assert training.learned, training.shortfall
        assert verify(training.policy).mismatches == 0
        result = evaluate(training.policy, episodes=episodes, seed=EVALUATION_SEED)
        print(
            f"\n{task.name} {training.origin.learner} {seed}: {took_s:.0f} s, "
            f"{training.episodes:,} episodes; cost {result.mean_cost:.7g}, baseline "
            f"{result.baseline_cost:.7g}, ratio {result.mean_cost / result.baseline_cost:.4f};",
            result.outcomes.mean_tallies,
            [f"{figure.value:.4g}" for goal in result.goals for figure in goal.figures],
        )
        assert took_s <= MAX_TRAINING_S
        yield training, result


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("scalar", 26.39),
        ("satellite", 2.79e-4),
        ("satellite-gyro", 1.39e-4),
        ("budget", 1.76),
        ("athans", 406.45),
    ],
)
def test_a_linear_example(name, target):
    assert max(result.mean_cost for _, result in study(load_task(name), 1)) <= target


@pytest.mark.parametrize(("learner", "seeds"), [("search", SEEDS), ("sarsa", TEN_SEEDS)])
def test_the_budget_in_five_steps(learner, seeds):
    task = edited_task("budget", "duration_s = 15", "duration_s = 5")
    assert max(result.mean_cost for _, result in study(task, 1, learner, seeds)) <= 1.76


@pytest.mark.parametrize(
    ("name", "learner", "target"),
    [
        ("scalar", "q", 26.67),
        ("scalar", "sarsa", 26.67),
        ("satellite", "sarsa", 2.79e-4),
        ("satellite-gyro", "sarsa", 1.377e-4),
        ("budget", "sarsa", 2),
        ("athans", "sarsa", 410.14),
    ],
)
def test_a_linear_example_with_the_thesiss_learner(name, learner, target):
    results = study(load_task(name), 1, learner, TEN_SEEDS)
    assert max(result.mean_cost for _, result in results) <= target


@pytest.mark.parametrize(
    "path",
    [ROOT / "examples/gps_tracker/gps.toml", *sorted(ROOT.glob("benchmarks/filters/*.toml"))],
    ids=lambda path: path.stem,
)
def test_a_users_filter(path):
    """Against each baseline; then with other noise, against thresholds that are tuned for it."""
    task = load_task(path)
    ((training, result),) = study(task, 2000, seeds=SEEDS[:1])
    ratios = {name: result.mean_cost / it.cost.mean() for name, it in result.rivals.items()}
    agent = frozen_agent(training.policy)
    ratios |= cost_ratios(with_other_noise(task, agent, EVALUATION_SEED, 2000))
    print(", ".join(f"{name} {ratio:.3f}" for name, ratio in ratios.items()))
    assert max(ratios[name] for name in result.rivals) <= 1.005
    assert max(ratios.values()) <= 1.15


def test_the_radars_heuristic():
    task = load_task("radar")
    outcomes = task.simulator(EVALUATION_SEED).run(task.baseline.agent, RADAR_EPISODES)
    pulses = outcomes.tallies["energy_spent"].reshape(-1, 16).mean(axis=0)
    correlation = np.corrcoef(pulses, THESIS)[0, 1]
    print(
        f"\ncost {outcomes.cost.mean():.2f}, correlation {correlation:.3f}", outcomes.mean_tallies
    )
    assert pulses.mean() == pytest.approx(40.4, abs=0.3)
    assert correlation >= 0.97


@pytest.mark.parametrize(("name", "ratio"), [("radar", 0.55), ("radar-continuous", 0.27)])
def test_the_radar(name, ratio):
    for _, result in study(load_task(name), RADAR_EPISODES):
        assert result.mean_cost <= ratio * result.baseline_cost
        assert result.outcomes.mean_tallies["lost_tracks"] <= 0.005
        assert result.outcomes.mean_tallies["failed_hand_offs"] <= 0.003


@pytest.mark.parametrize("name", ["radar", "radar-continuous"])
def test_the_radar_with_sarsa(name):
    for training, result in study(load_task(name), RADAR_EPISODES, "sarsa"):
        assert result.mean_cost <= 0.7 * result.baseline_cost
        assert training.episodes <= 64_000


def test_the_radar_on_four_routes_that_it_never_flew():
    left_out = [1, 6, 11, 16]  # A1, B2, C3 and D4: each source and each target once
    kept = [route for route in range(1, 17) if route not in left_out]
    task = edited_task("radar", str(list(range(1, 17))), str(kept))
    ((training, _),) = study(task, RADAR_EPISODES, seeds=SEEDS[:1])
    simulator = task.simulator(EVALUATION_SEED, plant={"route": {"each": left_out}})
    agents = frozen_agent(training.policy), task.baseline.agent
    ours, theirs = (simulator.run(agent, RADAR_EPISODES).cost.mean() for agent in agents)
    print(f"left out: cost {ours:.2f}, baseline {theirs:.2f}, ratio {ours / theirs:.3f}")
    assert ours < theirs
