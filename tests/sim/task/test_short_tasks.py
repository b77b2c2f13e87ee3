import pytest

from rigloop.controller import InputError, pid, state_space
from rigloop.sim import evaluate, parse_task, simulate, train
from tests.helpers import edited

RIG_ONLY = """
period_s = 0.1

[[signals]]
name = "level"
range = [-10, 10]

[[references]]
name = "target"
of = "level"
range = [-2, 2]

[command]
name = "pump"
range = [-5, 5]
safe = 0
"""
COST = '[cost]\nterms = [{ of = "level", minus = "target" }]\n'
LAG = (
    f'duration_s = 5\n{RIG_ONLY}{COST}[plant]\nmodel = "linear"\nA = [[-1]]\nB = [[1]]\nC = [[1]]\n'
)
SECOND = '[[commands]]\nname = "drain"\nrange = [-1, 1]\nsafe = 0\n'


def gain(task, size):
    """command = size * (target - level)"""
    return state_space(task.interface, [[0]], [[0, 0]], [[0]], [[-size, size]])


def test_a_task_without_a_plant_gives_its_interface():
    task = parse_task(RIG_ONLY)
    assert (task.has_plant, task.file.learner, task.file.duration_s) == (False, "model", 100)
    assert pid(task.interface, kp=2).step([0.5, 1.0]) == pytest.approx(1, abs=0.01)
    assert list(task.machine.dynamics) == ["level"]


@pytest.mark.parametrize(
    "use",
    [train, lambda task: evaluate(gain(task, 1), task), lambda task: simulate(gain(task, 1), task)],
)
def test_what_needs_a_simulation_says_that_there_is_no_plant(use):
    with pytest.raises(InputError, match=r"has no \[plant\], so it is for a rig only"):
        use(parse_task(RIG_ONLY + COST))


def test_only_learning_needs_a_cost():
    with pytest.raises(InputError, match=r"learning needs a \[cost\]"):
        parse_task(RIG_ONLY).new_learner("model", 0)


def test_the_default_goal_is_missed_by_doing_nothing():
    task = parse_task(LAG)
    idle, working = (evaluate(gain(task, size), task, 10).goals[0] for size in (0, 5))
    assert (idle.met, idle.figures[0].value) == (False, 1)
    assert working.met


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('of = "level"', 'of = "levle"', "references.target: unknown signal 'levle'; did you mean"),
        ("[-2, 2]", "[-2, 12]", r"references.target: range .* inside the range of level"),
        ("[command]", "[[command]]", r"write \[command\] for one, or \[\[commands\]\]"),
        ("[command]", "[commands]", r"write \[\[commands\]\]"),
        ("[command]", SECOND + "[command]", "not both"),
        ("[command]", "[plants]\n[command]", "unknown key 'plants'; did you mean 'plant'"),
        ("[command]", "[plant]\n[command]", "plant.model: this key is required"),
        ("[command]", "[learners.pod]\nplant.mass = 1\n[command]", r"no \[plant\] to change"),
        ("period_s = 0.1", 'period_s = "fast"', "period_s: should be a valid number"),
    ],
)
def test_a_mistake_in_a_short_task_is_named(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_task(edited(RIG_ONLY, old, new))


def test_a_command_is_changed_by_either_spelling():
    task = parse_task(RIG_ONLY)
    narrow = dict(task.interface.command) | {"range": (-1, 1)}
    assert task.changed(command=narrow).interface == task.changed(commands=[narrow]).interface
    assert task.changed(command=narrow).interface.command.span == (-1, 1)


def test_a_mirror_flips_a_reference_with_its_signal():
    assert parse_task('mirror = ["level", "pump"]\n' + LAG).file.mirror
    with pytest.raises(InputError, match="target must be symmetric"):
        parse_task('mirror = ["level", "pump"]\n' + edited(LAG, "[-2, 2]", "[0, 2]"))
