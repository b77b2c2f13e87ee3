"""Each learner on the built-in tasks. `benchmarks/test_learning.py` runs twenty seeds of each."""

import dataclasses

import numpy as np
import pytest

from rigloop.controller import Policy
from rigloop.controller.learners import sarsa
from rigloop.controller.policy.agent import frozen_agent
from rigloop.firmware_export import verify
from rigloop.sim import evaluate, load_task, parse_task, simulate, train
from rigloop.sim.task.task import Purpose
from tests.helpers import ROOT, edited, edited_task, edited_text
from tests.machines import machine

CRUISE_WITH_TABLES = ROOT / "tests/stored/2/cruise.toml"  # and a PI with given gains
CONTINUOUS = ("levels = [-3, 3]", "range = [-3, 3]")
TILE_VARIANTS = {
    "plain": ("", ()),
    "two-step": ("greedy = 'two_step'", ()),
    "hashed": ("slots = 101\nlevelling_rate = 0.0625", ()),
    "continuous": ("", CONTINUOUS),
    "continuous two-step": ("greedy = 'two_step'\npolicy_share = 0.5", CONTINUOUS),
}
# While learning, in each variant: at least 18 of 20 seeds stay within these.
MOST_FALLS = {
    "sarsa": (6, 4, 5, 18, 8),
    "q": (16, 4, 13, 30, 10),
    "advantage": (14, 4, 11, 60, 16),
    "g": (13, 4, 12, 56, 30),
}


def with_settings(name, learner, settings, *edits):
    return parse_task(f"{edited_text(name, *edits)}\n[learners.{learner}]\n{settings}", name)


def learned_and_verified(task, learner, **options):
    training = train(task, learner, **options)
    assert training.learned, training.shortfall
    assert verify(training.policy).mismatches == 0
    assert training.policy.history.visited.any() == bool(training.policy.tables)
    return training


@pytest.mark.parametrize("learner", MOST_FALLS)
@pytest.mark.parametrize("variant", TILE_VARIANTS)
def test_tile_learners_balance_the_pendulum(learner, variant):
    """By the median of three seeds, since one seed in twenty is far off."""
    settings, edits = TILE_VARIANTS[variant]
    task = with_settings("pendulum", learner, settings, "episodes = 1000", "episodes = 100", *edits)
    trainings = [train(task, learner, seed, max_episodes=500) for seed in range(3)]
    policies = [training.policy for training in trainings if training.learned]
    assert len(policies) >= 2
    most_falls = dict(zip(TILE_VARIANTS, MOST_FALLS[learner], strict=True))[variant]
    assert np.median([training.failures for training in trainings]) <= most_falls
    tried = [task.simulator(1).run(frozen_agent(policy), 100) for policy in policies]
    assert np.median([outcomes.failures for outcomes in tried]) <= 1
    assert min(outcomes.cost.mean() for outcomes in tried) <= (0.035 if edits else 0.066)
    assert verify(policies[0]).mismatches == 0
    assert policies[0].history.visited.any()


def test_sarsa_holds_the_speed_with_pedal_increments():
    policy = learned_and_verified(load_task("cruise"), "sarsa").policy
    assert policy.head.increment
    assert all(result.met for result in evaluate(policy, episodes=1).goals[:2])


def test_a_search_holds_the_cartpole_over_its_spread_at_near_the_lqgs_cost():
    evaluation = evaluate(learned_and_verified(load_task("cartpole"), "search").policy)
    assert evaluation.failures <= 3
    assert evaluation.mean_cost <= 1.03 * evaluation.baseline_cost


@pytest.mark.parametrize(
    "edits",
    [
        ("[0.4, 0.6]", "[0.9, 1.1]", "delay_samples = 1", "delay_samples = 2"),
        ("delay_samples = 1", "gain = -1", "to_centre_m = 0.3", "to_centre_m = 0.5"),
        ("period_s = 0.02", "period_s = 0.005", "episodes = 1000", "episodes = 100"),
    ],
    ids=["heavy and later", "long and reversed", "at 200 Hz"],
)
def test_the_model_learner_finds_a_machine_that_it_was_not_told_of(edits):
    assert learned_and_verified(edited_task("cartpole", *edits), "model").failures <= 10


@pytest.mark.parametrize("name", ["tanks", "turntable"])
def test_the_model_learner_ties_with_the_lqg_on_references_commands_and_angles(name, tmp_path):
    task = machine(name, tmp_path)
    evaluation = evaluate(train(task, "model").policy, task, 50)
    assert evaluation.failures == 0
    assert evaluation.mean_cost <= 1.1 * evaluation.baseline_cost


def test_a_learner_is_told_nothing_that_depends_on_the_plant():
    other = edited_task("cartpole", "[0.4, 0.6]", "[1, 2]", "delay_samples = 1", "gain = -1")
    briefs = [task.new_learner("model", 0)._brief for task in (load_task("cartpole"), other)]
    assert dataclasses.astuple(briefs[0]) == dataclasses.astuple(briefs[1])


def test_the_model_learner_finds_an_operating_point_and_integral_action():
    policy = learned_and_verified(load_task("cruise"), "model").policy
    speed, set_speed, _ = simulate(policy).signals[-1]
    assert speed == pytest.approx(set_speed, abs=0.05)


def test_the_default_cruise_controller_is_no_worse_than_the_lqg():
    task = load_task("cruise")
    evaluation = evaluate(learned_and_verified(task, None).policy, task, 4000)
    assert evaluation.mean_cost <= evaluation.baseline_cost
    assert evaluation.outcomes.travel.mean() <= 1.2 * evaluation.baseline.travel.mean()
    assert all(result.met for result in evaluation.goals)


def test_whole_tables_for_cruise_are_smooth_and_push_the_right_way():
    task = load_task(CRUISE_WITH_TABLES)
    policy = learned_and_verified(task, None).policy
    ours = task.simulator(0).run(frozen_agent(policy), 1000)
    assert ours.cost.mean() < 0.13
    assert ours.travel.mean() < 0.03
    assert ours.reversals.max() < 3
    assert np.median(ours.settled_cost) < 0.05
    on_errors = [table for table in policy.tables if table.axes[0].input.startswith("error")]
    assert on_errors
    for table in on_errors:
        assert (np.diff(table.values.ravel()) <= 0).all()
    for error_m_s, pedal in ((2.5, 0), (10, 0), (-2.5, 0.7), (-10, 0.7)):
        for gear in range(1, 6):
            policy.reset()
            assert policy.step([20 + error_m_s, 20, gear]) == np.float32(pedal)


def test_a_search_can_tune_a_table_over_two_inputs():
    task = with_settings("pendulum", "search", "tables = [['angle', 'angular_velocity']]")
    (table,) = learned_and_verified(task, "search").policy.tables
    assert table.values.shape == (9, 9, 1)


@pytest.mark.parametrize("learner", ["sarsa", "g"])
def test_a_warm_start_saves_the_falls(learner, pendulum):
    task = load_task("pendulum")
    cold = train(task, learner).failures
    assert train(task, learner, warm_start="baseline").failures < cold
    assert train(task, learner, warm_start=pendulum).failures < cold


def test_a_warm_search_starts_from_a_controller_that_holds():
    task = with_settings(
        "cartpole", "search", "generations = 8\ncorrections = false\nmargin_weight = 0"
    )
    tables = Policy.load(ROOT / "tests/stored/1/cartpole-model.policy")
    warm, cold = (train(task, "search", warm_start=it, max_episodes=400) for it in (tables, None))
    assert warm.failures < 0.6 * cold.failures


def test_a_warm_search_on_cruise_starts_with_feedback_of_the_right_sign():
    task = parse_task(
        edited(CRUISE_WITH_TABLES.read_text(), "generations = 80", "generations = 12")
    )
    updates = []
    assert train(task, "search", warm_start="baseline", on_progress=updates.append).learned
    assert sum(not update.checking for update in updates) < 15  # so its first check passed


def test_a_teacher_that_nothing_beats_is_kept_under_its_own_name():
    task = load_task("pendulum")
    teacher = train(task, "search").policy
    training = train(task, "q", warm_start=teacher)
    assert training.kept_warm_start
    assert training.policy.to_bytes() == teacher.to_bytes()


def test_a_grid_for_one_input_leaves_the_others():
    policy = with_settings("pendulum", "q", "grid.angle.cells = 8").new_learner("q", 0).freeze()
    assert [axis.size for axis in policy.tables[0].axes] == [9, 5]


def test_training_keeps_the_best_candidate_and_not_the_last(monkeypatch):
    candidates, freeze = [], sarsa.Sarsa.freeze
    monkeypatch.setattr(
        sarsa.Sarsa, "freeze", lambda self: candidates.append(freeze(self)) or candidates[-1]
    )
    task = with_settings("pendulum", "sarsa", "candidates = 8\nstreak = 3")
    policy = train(task, "sarsa").policy
    costs = [
        task.simulator(0, Purpose.RANKING).run(frozen_agent(c), 12).cost.mean() for c in candidates
    ]
    assert len(candidates) == 8
    assert np.argmin(costs) != 7
    assert policy.fingerprint == candidates[np.argmin(costs)].fingerprint


def test_a_run_that_diverges_says_so_and_stores_nothing(tmp_path, monkeypatch):
    task = load_task("pendulum")
    reckless = task.settings("advantage").model_copy(update={"stretch": 50})
    monkeypatch.setattr(task, "settings", lambda _: reckless)
    training = train(task, "advantage", output=tmp_path / "p.policy")
    assert training.shortfall.startswith("it diverged")
    assert not any(tmp_path.iterdir())
