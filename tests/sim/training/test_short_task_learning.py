"""Learning on tasks that list no inputs: several commands, references, and corrections."""

import numpy as np
import pytest

from rigloop.controller import InputError, pid, state_space
from rigloop.controller.design import Drive
from rigloop.controller.policy import frozen_agent
from rigloop.firmware_export import verify
from rigloop.sim import design, evaluate, load_task, parse_task, simulate, train
from tests.machines import machine


@pytest.fixture(scope="module")
def tanks(tmp_path_factory):
    return machine("tanks", tmp_path_factory.mktemp("tanks"))


@pytest.fixture(scope="module")
def turntable(tmp_path_factory):
    return machine("turntable", tmp_path_factory.mktemp("turntable"))


def searching(task, **settings):
    return task.changed(learners={"search": {"generations": 12} | settings})


def cost(policy, task, drive=None):
    simulator = task.simulator(1, drive=drive)
    return simulator.run(frozen_agent(policy), 50).cost.mean()


def test_a_baseline_that_corrections_cannot_beat_is_handed_back_early(turntable):
    teacher = design(turntable)
    training = train(turntable, warm_start=teacher)
    assert (training.kept_warm_start, training.policy.origin.learner) == (True, "design")
    assert training.policy.fingerprint == teacher.fingerprint
    assert training.episodes < 160_000  # of 180,000


def test_a_goal_of_no_more_than_the_baselines_cost_is_met_where_nothing_clearly_beats_it(turntable):
    task = searching(turntable, generations=4).changed(goals=[{"episodes": 5, "max_cost_ratio": 1}])
    training = train(task)
    assert training.kept_warm_start
    assert training.policy.fingerprint == design(task).fingerprint


def test_a_sluggish_baseline_of_two_loops_is_corrected_and_keeps_its_state_of_rest(tanks):
    task = searching(tanks).changed(
        baseline={"kind": "pi", "gain": [5, 0.6], "integral_gain": [0.25, 0.03]}
    )
    policy, baseline = train(task).policy, design(task)
    for drive in Drive(), Drive(gain=2), Drive(lateness=0.5):
        assert cost(policy, task, drive) < 0.7 * cost(baseline, task, drive)
    for controller in policy, baseline:
        controller.reset([40, 5])
    for _ in range(50):
        assert [*policy.step([0.4, 0.5, 0.4, 0.5])] == [*baseline.step([0.4, 0.5, 0.4, 0.5])]
    assert verify(policy).mismatches == 0


def test_a_state_space_policy_is_corrected_twice(turntable):
    gains = np.array([[-0.3 - 8, 0.3]])  # with the state, the last bearing: a PD
    task = searching(turntable, generations=4).changed(
        references=[{"name": "target", "of": "bearing", "range": [-1, 1]}],
        plant=turntable.file.plant | {"start_bearing": 0},
    )
    policies = [state_space(task.interface, [[0]], [[1, 0]], [[8]], gains)]
    for _ in range(2):
        policies.append(train(task, warm_start=policies[-1]).policy)
    first, second, third = (cost(policy, task) for policy in policies)
    assert first > second > third


def test_corrections_do_not_spend_the_gain_margin_unless_told(turntable):
    """Small moves and a free command invite a high gain, which the delay does not allow."""
    task = turntable.changed(
        imperfections={"bearing": {"step": 0.001}, "torque": {"delay_samples": 4}},
        cost={"terms": [{"of": "bearing", "minus": "target"}]},
        references=[{"name": "target", "of": "bearing", "range": [-0.1, 0.1], "hold_s": 1}],
        plant=turntable.file.plant | {"start_bearing": 0},
    )
    own, strong = pid(task.interface, kp=2, kd=0.35), Drive(gain=2)
    careful, greedy = (
        train(searching(task, generations=24, **keys), warm_start=own).policy
        for keys in ({}, {"margin_weight": 0})
    )
    assert cost(greedy, task) < cost(careful, task) < 0.95 * cost(own, task)
    assert cost(careful, task, strong) < 1.1 * cost(own, task) < cost(greedy, task, strong) / 5


@pytest.mark.parametrize("episodes", [400, "validation"])
def test_a_search_for_corrections_resumes_to_the_same_policy(turntable, tmp_path, episodes):
    task = parse_task(f"learners.search.generations = 4{turntable.text}", folder=turntable.folder)
    own, seen = pid(task.interface, 0.5, kd=0.1), []
    whole = train(task, warm_start=own, on_progress=seen.append)
    budget = seen[3].episodes if episodes == "validation" else episodes
    part = train(task, warm_start=own, max_episodes=budget, output=tmp_path / "p.policy")
    assert not (part.learned or whole.kept_warm_start)
    assert train(task, resume=part.checkpoint).policy.to_bytes() == whole.policy.to_bytes()


def test_whole_tables_are_found_for_each_of_several_commands(tanks):
    task = searching(tanks, corrections=False)
    policy = train(task).policy
    assert [block.name for block in policy.blocks] == ["pump_a", "pump_b"]
    assert evaluate(policy, task, 1).goals[0].figures[0].value < 0.05


def test_whole_tables_imitate_each_command_of_a_teacher(tanks):
    task, teacher = searching(tanks, corrections=False), pid(tanks.interface, kp=[200, 30])
    learner = task.new_learner("search", 0)
    learner.warm_start([simulate(teacher, task, episode=number) for number in range(12)])
    pupil, sample = learner.freeze(), [0.3, 0.35, 0.42, 0.42]
    assert pupil.step(sample) == pytest.approx([200 * 0.12, 30 * 0.07], rel=0.15)


def test_a_baseline_of_no_use_is_not_started_from(turntable):
    backwards = {"kind": "pi", "gain": -1, "integral_gain": 0}
    policy = train(searching(turntable).changed(baseline=backwards)).policy
    assert [table.axes[0].input for table in policy.tables] == ["target_error", "bearing_rate"]
    assert cost(policy, turntable) < 1.2 * cost(design(turntable), turntable)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("cubic", {"corrections": True}, "needs a policy to correct, but there is no baseline"),
        ("cartpole", {"corrections": True, "shapes": "free"}, "their own tables; remove shapes"),
    ],
)
def test_corrections_that_cannot_be_are_refused(name, settings, message):
    with pytest.raises(InputError, match=message):
        train(load_task(name).changed(learners={"search": settings}), "search")


@pytest.mark.parametrize("learner", ["pod", "q", "sarsa", "advantage", "g", "batch"])
def test_a_learner_of_one_command_names_one_that_takes_several(tanks, learner):
    with pytest.raises(
        InputError, match=rf"{learner}: it learns one command.* search and model take"
    ):
        train(tanks, learner)


@pytest.mark.parametrize(
    ("learner", "settings"),
    [("q", {}), ("sarsa", {}), ("batch", {"steps": 60_000}), ("pod", {"reward": "improvement"})],
)
def test_a_learner_of_one_command_follows_an_angle_the_short_way(turntable, learner, settings):
    task = turntable.changed(learners={learner: settings})
    policy = train(task, learner, seed=3).policy  # on seed 0, pod stays at the edge of its goal
    trace = simulate(policy, task, plant={"start_bearing": 2.4}, references={"target": -2.4})
    turned = np.unwrap(trace.signals[:, 0]) - 2.4
    assert turned[100:].mean() == pytest.approx(2 * np.pi - 4.8, abs=0.6)
