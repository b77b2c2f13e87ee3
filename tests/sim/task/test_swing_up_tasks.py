import numpy as np
import pytest

from rigloop.controller import InputError, pid
from rigloop.controller.policy import frozen_agent, schedule_agent
from rigloop.sim import design, evaluate, load_task, parse_task, train
from rigloop.sim.margins import assess, linear_margins, margins
from rigloop.sim.task import Goal
from tests.helpers import edited, edited_task, edited_text

# In degrees, and upright at 180. Holding it level takes a torque of `weight`.
JOINT = """
period_s = 0.02
duration_s = 12
signals = [{ name = "tilt", unit = "deg", wrap = 360 }]
command = { name = "torque", range = [-1, 1], safe = 0 }
cost.terms = [{ of = "tilt", target = 180, scale = 20 }, { of = "torque" }]

[plant]
model = "python"
derivatives = "joint.py:derivatives"
states = ["tilt", "speed"]
weight = 3
start_tilt = 0
"""
EQUATIONS = """
import math

def derivatives(tilt, speed, torque, weight, damping=0.1):
    return speed, 400 * (torque - weight * math.sin(math.radians(tilt))) - damping * speed
"""
ANYWHERE = "start_tilt = { between = [-180, 180] }"


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("joint")
    (folder / "joint.py").write_text(EQUATIONS)
    return lambda *changes: parse_task(edited(JOINT, *changes), "joint", folder)


def result_of(task, goal, agent):
    simulator = task.simulator_for(goal, 0)
    return task.judge(goal, simulator, simulator.run(agent, goal.episodes))


@pytest.mark.parametrize(
    ("changes", "learner", "must_settle"),
    [
        pytest.param((), "model", True, id="hanging"),
        pytest.param(("start_tilt = 0", ANYWHERE), "model", True, id="starts anywhere"),
        pytest.param(("weight = 3", "weight = 100"), "model", True, id="far too weak"),
        pytest.param(("period_s", 'learner = "search"\nperiod_s'), "search", True, id="named"),
        pytest.param(("start_tilt = 0", "start_tilt = -175"), "search", True, id="starts upright"),
        pytest.param(("weight = 3", "weight = 0.5"), "search", True, id="strong enough to lift"),
        pytest.param(("weight = 3", "weight = 0"), "search", False, id="heading servo"),
        pytest.param(("target = 180", "target = 0", "start_tilt = 0", ANYWHERE), "search", False),
    ],
)
def test_the_plant_decides_the_default_learner_and_goal(joint, changes, learner, must_settle):
    task = joint(*changes)
    (goal,) = task.goals_for(learner)
    assert (task.default_learner, goal.settles is not None) == (learner, must_settle)


@pytest.mark.parametrize("name", ["swingup", "furuta"])
def test_a_built_in_plant_is_known_to_need_a_swing_up_without_being_told(name):
    task = parse_task(edited_text(name, 'learner = "model"', "").partition("[[goals]]")[0])
    (goal,) = task.goals_for("model")
    assert (task.default_learner, goal.settles.within, goal.settles.for_s) == ("model", 0.2, 2.5)
    with pytest.raises(InputError, match=r"must be swung up.*rigloop train"):
        design(task)


def test_a_task_for_a_rig_only_must_settle_too():
    (goal,) = parse_task(JOINT.partition("[plant]")[0]).goals_for("model")
    assert (goal.settles.target, goal.settles.within, goal.settles.for_s) == (180, 11.5, 3)


def test_a_pole_that_spins_costs_less_than_one_that_hangs_but_misses_the_default_goal(joint):
    task, spinning = joint("weight = 3", "weight = 1.1"), schedule_agent([[1]])
    assert result_of(task, Goal(episodes=4, max_idle_ratio=0.9), spinning).met
    result = result_of(task, task.goals_for("model")[0], spinning)
    assert (result.met, result.misses) == (False, 100)
    assert result.breach.startswith("worst error of tilt in the last 3 s 1")
    assert result.breach.endswith(" deg, above 11.5")


def test_settling_is_the_largest_error_over_the_whole_of_its_time(joint):
    """A damped swing about the seam, whose first sample within that time is its largest."""
    settles = "settles = { of = 'tilt', target = 180, within = 9, for_s = 0.2 }"
    task = joint(
        *("weight = 3", "weight = -0.1", "duration_s = 12", "duration_s = 1"),
        *("start_tilt = 0", "start_tilt = { between = [160, 200] }"),
        *("[plant]", f"goals = [{{ episodes = 20, {settles} }}]\n[plant]"),
    )
    result = result_of(task, task.goals_for("model")[0], task.idle_agent)
    traces = [task.simulator(0).trace(task.idle_agent, number) for number in range(20)]
    errors = np.array([180 - abs(trace.signals[40, 0]) for trace in traces])  # at 0.8 s
    assert result.outcomes.settled_cost == pytest.approx(errors, abs=1e-4)
    assert 0 < result.misses == (errors > 9).sum() < 20


def test_passing_a_limit_misses_the_goal_however_well_it_settles():
    task = edited_task("swingup", "within = 0.2", "within = 4")
    (goal,) = task.goals_for("model")
    assert result_of(task, goal, task.idle_agent).met
    assert result_of(task, goal, schedule_agent([[1]])).misses == 1000


def test_an_lqg_that_a_task_asks_for_is_still_designed():
    asked = "[baseline]\nkind = 'lqr'\nplant = { friction_n = 0 }\n[[goals]]"
    evaluation = evaluate(design(edited_task("swingup", "[[goals]]", asked)), episodes=10)
    assert evaluation.verdict.startswith("The baseline is no rival")
    assert load_task("swingup").baseline is None


def test_it_learns_by_default_and_its_linear_margins_are_those_of_the_balance(joint):
    task = joint()
    policy = train(task).policy
    evaluation = evaluate(policy, task, 10)
    assert (policy.origin.learner, evaluation.baseline) == ("model", None)
    assert evaluation.goals[0].met

    def swing_deg(gain):
        changes = {"plant": {"start_tilt": 179.8}, "imperfections": {"torque": {"gain": gain}}}
        trace = task.simulator(0, **changes).trace(frozen_agent(policy))
        return (180 - np.abs(trace.signals[-200:, 0])).max()

    loop = linear_margins(policy, task).loops["torque"]
    down, up = loop.gain_down.margin, loop.gain_up.margin
    assert 3 * max(swing_deg(1.1 * down), swing_deg(0.9 * up)) < min(
        swing_deg(0.9 * down), swing_deg(1.1 * up)
    )


def test_a_drive_too_weak_to_lift_the_pole_is_beyond_the_margins_though_nothing_rings(joint):
    task = joint("weight = 3", "weight = 0.83\ndamping = 2.5", "tilt = 0", "tilt = 1")
    policy = pid(task.interface, 0.05, set_point=180)
    found = assess(policy, task)
    assert 0.83 < found.requirements["low_gain"].reached <= 0.9
    assert "100 of 100 episodes fail" in found.summary
    assert "ends with tilt off its target counts as failed" in found.summary
    assert margins(policy, task).policy.margin("gain", "torque").down.survived == 0.9


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('of = "angle", within', 'of = "force", within', "goals.settles: unknown signal 'force'"),
        ("within = 0.2", "within = 0.2, minus = 'aim'", "goals.settles: unknown .* 'aim'"),
        ("within = 0.2", "within = 11, unit = 'deg'", "angle is in 'rad', not 'deg'"),
        ("for_s = 5", "for_s = 11", "for_s must be no longer than duration_s"),
        ('{ of = "angle", scale = 0.5 },', "", "give a target"),
        ("max_misses = 10", "max_cost = 3", "make it two goals"),
    ],
)
def test_a_goal_that_cannot_be_judged_is_refused(old, new, message):
    with pytest.raises(InputError, match=message):
        edited_task("swingup", old, new)


def test_a_plants_own_price_counts_in_its_goals_and_not_in_another_cost():
    task = load_task("scalar")
    goal, free = task.goals_for("search")[0], task.file.cost.model_copy(update={"unit": "other"})
    usual, of_goal, other = (
        simulator.run(task.idle_agent, 1).cost[0]
        for simulator in (
            task.simulator(0),
            task.simulator_for(goal, 0),
            task.simulator(0, cost=free),
        )
    )
    assert usual == of_goal > other == 0
