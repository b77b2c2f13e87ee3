"""Whole episodes with angles that wrap, a take-over, references and several commands."""

import math

import numpy as np
import pytest

from rigloop.controller import InputError, pid, state_space
from rigloop.controller.policy import idle_policy
from rigloop.sim import design, evaluate, load_task, simulate, train
from tests.helpers import rigloop_json
from tests.machines import machine

# 40 % holds it at 20 degrees above the room.
OVEN = """
period_s = 1
duration_s = 400
imperfections.power.delay_samples = 3
signals = [{ name = "warmth", range = [-10, 60] }]
references = [{ name = "wanted", of = "warmth", range = [10, 30] }]
command = { name = "power", range = [0, 100], safe = 0 }
cost.terms = [{ of = "warmth", minus = "wanted" }]
learners.search.generations = 12

[plant]
model = "python"
derivatives = "oven.py:derivatives"
states = ["warmth"]
start_warmth = 20
"""


@pytest.fixture(scope="module")
def turntable(tmp_path_factory):
    task = machine("turntable", tmp_path_factory.mktemp("turntable"))
    return task.changed(learners={"search": {"generations": 12}})


@pytest.fixture(scope="module")
def tanks(tmp_path_factory):
    return machine("tanks", tmp_path_factory.mktemp("tanks"))


@pytest.fixture(scope="module")
def oven(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oven")
    (folder / "oven.toml").write_text(OVEN)
    (folder / "oven.py").write_text(
        "def derivatives(warmth, power):\n    return ((0.5 * power - warmth) / 60,)\n"
    )
    return load_task(folder / "oven.toml")


def controller(task, kind, **gains):
    own = pid(task.interface, **gains)
    if kind != "corrected":
        return design(task) if kind == "lqg" else own
    training = train(task, warm_start=own)
    assert not training.kept_warm_start
    return training.policy


@pytest.mark.parametrize("kind", ["pid", "lqg", "corrected"])
def test_a_turntable_crosses_the_seam_to_a_target_just_beyond_it(turntable, kind):
    policy = controller(turntable, kind, kp=0.8, kd=0.25)
    trace = simulate(policy, turntable, plant={"start_bearing": 3.04}, references={"target": -3.04})
    bearing, gap = np.unwrap(trace.signals[:, 0]), 2 * math.pi - 6.08
    assert bearing[-1] - bearing[0] == pytest.approx(gap, abs=0.01)
    assert np.abs(np.diff(bearing)).sum() < 1.5 * gap
    assert trace.signals[-1, 0] < 0
    # Neither a rate nor the cost sees the seam: the same move away from it is the same episode.
    clear = simulate(policy, turntable, plant={"start_bearing": 0}, references={"target": gap})
    assert trace.costs == pytest.approx(clear.costs, abs=0.01)
    assert trace.commands == pytest.approx(clear.commands, abs=0.15)


def test_a_goal_judges_an_angle_the_short_way(turntable):
    near = {"name": "target", "of": "bearing", "range": [3.1, -3.1]}
    goal = {"episodes": 5, "max_cost": 0.1, "plant": {"start_bearing": 3.13}}
    task = turntable.changed(references=[near], goals=[goal])
    (result,) = evaluate(pid(task.interface, kp=0), task, 1).goals
    assert result.met
    assert result.outcomes.cost.max() <= ((2 * math.pi - 3.1 - 3.13) / 0.5) ** 2 * 1.05


@pytest.mark.parametrize("kind", ["pid", "lqg", "corrected"])
def test_an_oven_that_was_held_by_hand_is_taken_over_without_sagging(oven, kind):
    policy = controller(oven, kind, kp=2, ki=0.03)
    cold, smooth = (
        simulate(policy, oven, references={"wanted": 20}, take_over=held)
        for held in (None, {oven.interface.command.name: 40})
    )
    assert np.abs(smooth.commands - 40).max() <= 1
    assert np.abs(smooth.signals[:, 0] - 20).max() < 0.05
    assert cold.signals[:, 0].min() < 19.6
    policy.reset(40)
    assert policy.step([20, 20]) == pytest.approx(40, abs=1)


def test_a_reference_follows_a_function_of_time_and_the_other_is_still_drawn(tanks):
    policy = pid(tanks.interface, kp=[300, 36], ki=[30, 3.6])
    trace = simulate(policy, tanks, references={"right_target": lambda t: 0.4 + 0.1 * (t >= 60)})
    assert trace.commands.shape == (400, 2)
    assert trace.signals[:, 3] == pytest.approx(np.repeat([0.4, 0.5], [120, 280]))
    assert len(set(trace.signals[:, 2])) == 2
    assert trace.signals[-1, :2] == pytest.approx(trace.signals[-1, 2:], abs=0.01)


def test_a_function_that_leaves_the_range_is_saturated_as_on_a_rig(tanks):
    ramp = {"right_target": lambda t: 0.4 + t / 1000}
    trace = simulate(pid(tanks.interface, kp=[300, 36]), tanks, references=ramp)
    assert trace.signals[[200, -1], 3] == pytest.approx([0.5, 0.55])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"references": {"left_targe": 0.4}}, "unknown reference 'left_targe'; did you mean"),
        ({"references": {"left_target": 0.9}}, "left_target cannot be 0.9"),
        ({"references": {"left_target": lambda t: math.nan if t else 0.4}}, "cannot be nan"),
        ({"references": {"left_target": "high"}}, "should be a number"),
        ({"take_over": 40}, "give take_over by name"),
        ({"take_over": {"pump_b": 40}}, "pump_b cannot be taken over at 40: its range is 0 to 12"),
    ],
)
def test_what_an_episode_cannot_be_given_is_refused(tanks, options, message):
    with pytest.raises(InputError, match=message):
        simulate(pid(tanks.interface, kp=1), tanks, **options)


def test_each_command_has_its_own_drive(tanks):
    drives = {"pump_a": {"gain": 0.5, "dead_band": 10}, "pump_b": {"delay_samples": 7}}
    task = tanks.changed(imperfections=drives)
    steady = state_space(task.interface, [], 0, 0, 0, trim={"pump_a": 50, "pump_b": 6})
    levels = simulate(steady, task, plant={"leak": 0, "start_left": 0, "start_right": 0}).signals
    time_s = 0.5 * np.arange(len(levels))
    pumped = 6e-4 * 0.5 * (50 - 10) * time_s + 5e-3 * 6 * np.maximum(time_s - 3.5, 0)
    assert levels[:, 0] + levels[:, 1] == pytest.approx(pumped, abs=1e-5)


def test_eval_gives_the_travel_of_each_command(tanks):
    policy, path = pid(tanks.interface, kp=[300, 12]), tanks.folder / "p.policy"
    policy.save(path)
    result = rigloop_json("eval", path, "--task", tanks.folder / "tanks.toml", "--episodes", 1)
    moved = np.abs(np.diff(simulate(policy, tanks).commands, axis=0)).sum(axis=0) / 200
    assert result["travels"] == pytest.approx(dict(zip(["pump_a", "pump_b"], moved, strict=True)))
    assert result["travel"] == pytest.approx(moved.sum())
    assert result["baseline_wins"]


def test_a_policy_that_is_wired_otherwise_is_refused(tanks, turntable):
    (a, b), (left, right) = tanks.interface.commands, tanks.interface.references
    stronger = dict(b) | {"range": (0, 24)}
    degrees = {"name": "bearing", "unit": "rad", "wrap": 360}
    for task, keys, message in [
        (tanks, {"commands": [b, a]}, r"list of commands is pump_b \[V\], pump_a"),
        (tanks, {"commands": [a]}, "number of commands is 1, and the task's is 2"),
        (tanks, {"commands": [a, stronger]}, "for pump_b, it commands 0 to 24"),
        (tanks, {"references": [right, left]}, "list of references is right_target of right"),
        (turntable, {"signals": [degrees]}, "signals that wrap is bearing at 360"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate(idle_policy(task.interface.replaced(**keys)), task)
