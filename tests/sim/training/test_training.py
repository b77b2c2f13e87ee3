import signal

import numpy as np
import pytest

from rigloop.controller import InputError
from rigloop.sim import Interrupted, evaluate, load_task, train
from tests.helpers import edited_task


def test_pod_learns_the_pendulum_on_twenty_seeds():
    task = edited_task("pendulum", "episodes = 1000", "episodes = 100")  # quicker to confirm
    trainings = [train(task, "pod", seed) for seed in range(20)]
    assert all(training.learned for training in trainings)
    failures = [training.failures for training in trainings]
    assert max(failures) <= 150
    assert np.median(failures) <= 25
    assert all(evaluate(training.policy, task).failures <= 10 for training in trainings)


def test_pod_learns_cruise_in_four_simulations_of_each_grade():
    task, passed = load_task("cruise"), 0
    for seed in range(20):
        training = train(task, "pod", seed)
        grades, step, *_ = evaluate(training.policy, task, 1).goals
        assert len(grades.outcomes) == 11
        passed += (
            training.episodes <= 24
            and grades.outcomes.cost.max() < 1
            and step.outcomes.settled_cost.max() < 1
        )
    assert passed >= 19


def test_the_same_seed_gives_the_same_policy(pendulum):
    task = load_task("pendulum")
    assert train(task, "pod", 0).policy.fingerprint == pendulum.fingerprint
    assert train(task, "pod", 1).policy.fingerprint != pendulum.fingerprint


def test_failed_checks_count_as_experience_and_the_passed_one_does_not():
    updates = []
    passed = train(load_task("pendulum"), "pod", on_progress=updates.append)
    assert passed.episodes == sum(not update.checking for update in updates)
    strict = edited_task("pendulum", "episodes = 1000", "episodes = 1000\nmax_cost = 0")
    missed = train(strict, "pod", max_episodes=passed.episodes)
    assert missed.episodes == passed.episodes + 1


def test_a_policy_that_misses_a_goal_is_not_learned(tmp_path):
    task = edited_task("pendulum", "episodes = 1000", "episodes = 1000\nmax_cost = 0.001")
    (tmp_path / "p.policy").write_text("old")
    training = train(task, "pod", output=tmp_path / "p.policy", max_episodes=300)
    assert not training.learned
    assert "missed the goal 'hold every release'" in training.shortfall
    assert (tmp_path / "p.policy").read_text() == "old"


@pytest.mark.parametrize(
    ("name", "learner", "is_time"),
    [
        ("pendulum", "pod", lambda update: update.episodes >= 10),
        ("pendulum", "pod", lambda update: update.checking),
        ("cruise", "pod", lambda update: update.episodes >= 10),
        ("pendulum", "g", lambda update: update.episodes >= 70),
        ("cartpole", "model", lambda update: update.episodes >= 6),
        ("pendulum", "search", lambda update: update.episodes >= 5000),
    ],
)
def test_resuming_after_ctrl_c_gives_the_uninterrupted_policy(name, learner, is_time, tmp_path):
    def on_progress(update):
        if is_time(update):
            signal.raise_signal(signal.SIGINT)

    task, output = load_task(name), tmp_path / "p.policy"
    with pytest.raises(Interrupted) as interrupted:
        train(task, learner, 3, output=output, on_progress=on_progress)
    assert not output.exists()
    resumed = train(task, resume=interrupted.value.result.checkpoint)
    whole = train(task, learner, np.int64(3))
    assert (resumed.steps, resumed.failures) == (whole.steps, whole.failures)
    assert resumed.policy.to_bytes() == whole.policy.to_bytes()


def test_an_older_checkpoint_is_never_replaced(tmp_path):
    task, output = load_task("pendulum"), tmp_path / "p.policy"
    names = [train(task, "pod", output=output, max_episodes=2).checkpoint.name for _ in range(2)]
    assert names == ["p.checkpoint", "p.2.checkpoint"]


def test_a_checkpoint_resumes_only_what_it_was_made_for(tmp_path):
    task = load_task("pendulum")
    saved = train(task, "pod", 1, output=tmp_path / "p.policy", max_episodes=2).checkpoint
    with pytest.raises(InputError, match="in its plant"):
        train(edited_task("pendulum", "= 0.5", "= 0.6"), resume=saved)
    with pytest.raises(InputError, match="with seed 1"):
        train(task, seed=2, resume=saved)
    assert train(edited_task("pendulum", "= 1000", "= 10"), resume=saved).learned


def test_a_signal_that_was_ignored_does_not_stop_training():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as under nohup
    try:
        hang_up = lambda _: signal.raise_signal(signal.SIGHUP)  # noqa: E731
        assert train(load_task("pendulum"), on_progress=hang_up).learned
    finally:
        signal.signal(signal.SIGHUP, before)
