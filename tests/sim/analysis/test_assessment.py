"""The default requirements, on loops whose margins are known in closed form."""

import pytest

from rigloop.controller import pid, state_space
from rigloop.sim import SlowPlantWarning, load_task, parse_task
from rigloop.sim.margins import assess, margins
from tests.helpers import edited, edited_task, rigloop, rigloop_json

# y moves by 0.1 u in a step. Under u = -k y with d samples of delay, it is stable while
# 0.1 k < 2 sin(pi / (4 d + 2)).
INTEGRATOR = """
period_s = 0.1
duration_s = 200
imperfections = { u.delay_samples = 0, y.noise = 0 }
signals = [{ name = "y", unit = "m", range = [-2, 2] }]
command = { name = "u", range = [-3, 3], safe = 0 }
cost.terms = [{ of = "y", scale = 0.1 }]
plant = { model = "linear", A = [[0]], B = [[1]], start_y = 0.1 }
"""


def assessed(kp, ki, *edits):
    task = parse_task(edited(INTEGRATOR, *edits))
    return assess(pid(task.interface, kp, ki), task)


def test_a_calm_pi_holds_everything():
    found = assessed(3, 1)
    assert (found.holds, found.traded) == (True, [])
    assert found.summary == (
        "All margins hold: 0.7 and 2 times the drive's gain, 1 sample more delay, "
        "no offset under a load, a quiet command."
    )


def test_a_traded_gain_is_found_to_a_tenth():
    found = assessed(12, 1)
    assert (found.holds, found.traded) == (False, ["high_gain", "delay"])
    assert found.requirements["high_gain"].reached == 1.6  # of 2 / 1.2
    assert (
        "up to 1.6 times the drive's gain, not 2 (where 100 of 100 episodes ring)" in found.summary
    )
    assert "does not hold with 1 sample more delay" in found.summary


def test_a_traded_delay_is_found_to_a_sample():
    """The bounds for 12 and 13 samples are 0.1256 and 0.1163."""
    found = assessed(1.2, 0, "samples = 0", "samples = 10", "= 200", "= 600")
    assert (found.requirements["delay"].reached, found.requirements["delay"].wanted) == (2, 5)
    assert "it holds with 2 samples more delay, not 5" in found.summary


def test_an_unstable_plant_trades_the_weak_drive_by_failing():
    """y' = y + g u needs 1.2 g > 1."""
    limits = "range = [-2, 2]", "range = [-2, 2], limits = [-1, 1]"
    found = assessed(1.2, 0, "A = [[0]]", "A = [[1]]", *limits)
    assert "down to 0.85 times the drive's gain, not 0.7 (where 100 of 100 episodes fail)" in (
        found.summary
    )


def test_a_gain_alone_leaves_the_load_over_the_gain():
    found = assessed(4, 0)
    assert found.traded == ["steady_error"]
    assert found.requirements["steady_error"].reached == pytest.approx(0.12 / 4 / 0.1, rel=0.01)
    assert "y is off by 0.03 m, not 0.005" in found.summary


def test_noise_is_chatter():
    """u = -k (y + n) moves by k n sqrt((4 + 2 a) / (2 - a)) in a step, where a = 0.1 k."""
    found = assessed(3, 0, "noise = 0", "noise = 0.02", "scale = 0.1", "scale = 10")
    assert found.traded == ["chatter"]
    expected = 3 * 0.02 * (4.6 / 1.7) ** 0.5 / 6
    assert found.requirements["chatter"].reached == pytest.approx(expected, rel=0.02)


def test_a_loop_that_never_settles_is_judged_against_itself():
    """Noise keeps y moving by more than the cost's narrow scale allows, with any drive."""
    found = assessed(1, 0, "noise = 0", "noise = 0.02", "scale = 0.1", "scale = 0.01")
    assert found.requirements["ringing"].reached == 1
    assert "as built it rings, or has not settled, in 100 of 100 episodes" in found.summary
    assert found.summary.endswith("The others hold, judged against that ringing.")
    assert not {"low_gain", "delay"} & {*found.traded}


def test_what_has_no_meaning_is_left_out(pendulum, radar):
    assert {*assess(pendulum).requirements} == {"low_gain", "high_gain", "delay", "ringing"}
    assert (assess(radar).summary, assess(radar).holds) == ("", True)


def test_an_episode_that_ends_early_is_judged_by_its_cost():
    """Pushing the way that the car moves gets it up the hill, but only just."""
    task = load_task("gym:MountainCarContinuous-v0")
    found = assess(state_space(task.interface, [], [], [], [[0, 6]]), task)
    assert ({*found.requirements}, found.traded) == (
        {"low_gain", "high_gain", "delay"},
        ["low_gain"],
    )
    assert "(where the cost rises from -9" in found.summary


def test_a_policy_that_fails_as_built_has_no_margins(pendulum):
    found = assess(
        pendulum, edited_task("pendulum", "[command]", "[imperfections]\nforce.gain = 0\n[command]")
    )
    assert (found.holds, found.summary) == (
        False,
        "No margins: it fails 100 of 100 episodes as built.",
    )


def test_a_plant_that_raises_an_error_with_another_drive_only_loses_that_margin(tmp_path):
    (tmp_path / "valve.py").write_text(
        "def derivatives(y, u):\n"
        "    if u < -5.2:\n"
        "        raise ValueError('the valve is past its stop')\n"
        "    return (u,)\n"
    )
    python = 'model = "python", derivatives = "valve.py:derivatives", states = ["y"]'
    (tmp_path / "valve.toml").write_text(
        edited(INTEGRATOR, 'model = "linear", A = [[0]], B = [[1]]', python, "y = 0.1", "y = 1")
    )
    with pytest.warns(SlowPlantWarning):
        task = load_task(tmp_path / "valve.toml")
    policy = pid(task.interface, 3)  # its first command is -3
    assert (
        "1.7 times the drive's gain, not 2 (where the plant raises" in assess(policy, task).summary
    )
    assert margins(policy, task).policy.margin("gain", "u").up.survived == 1.5


def test_the_commands_say_what_a_short_pole_with_a_long_delay_trades(tmp_path):
    """No controller has a gain margin of 2 both ways there."""
    (tmp_path / "pole.toml").write_text("""
        period_s = 0.02
        duration_s = 4
        imperfections.u.delay_samples = 5
        signals = [{ name = "angle", range = [-1, 1], limits = [-0.5, 0.5] }]
        command = { name = "u", range = [-100, 100], safe = 0 }
        cost.terms = [{ of = "angle", scale = 0.1 }]
        plant.model = "linear"
        plant.A = [[0, 1], [64, 0]]
        plant.B = [[0], [1]]
        plant.states = ["angle", "rate"]
        plant.start_angle = { between = [-0.02, 0.02] }
    """)
    found = rigloop_json("design", "pole.toml", cwd=tmp_path)["margins"]
    strong, linear = found["requirements"]["high_gain"], found["linear"]["u"]
    assert not (found["hold"] or strong["holds"])
    assert strong["reached"] == pytest.approx(linear["gain_up"]["margin"], abs=0.25)
    said = rigloop("eval", "pole.policy", "--episodes", 10, cwd=tmp_path).stdout
    assert found["summary"] in said
    assert f"phase {linear['phase_deg']['margin']:.3g} degrees" in said
