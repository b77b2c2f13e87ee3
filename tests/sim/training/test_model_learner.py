"""`model` on machines that it is told nothing of, against the LQG from their equations."""

from rigloop.controller.design import AS_BUILT, LATE, MAX_RINGING, STRONG, WEAK
from rigloop.controller.policy import dither, frozen_agent
from rigloop.firmware_export import verify
from rigloop.sim import evaluate, load_task, train

KILN = """
period_s = 1
duration_s = 900
imperfections = { heat.noise = 0.1, power.delay_samples = 20 }
signals = [{ name = "heat", range = [-10, 150], limits = [-5, 140] }]
references = [{ name = "target", of = "heat", range = [20, 40], hold_s = 450 }]
command = { name = "power", range = [0, 100], safe = 0 }
cost.terms = [{ of = "heat", minus = "target", scale = 3 }]

[plant]
model = "python"
derivatives = "machine.py:derivatives"
states = ["core", "heat"]
loss = { between = [0.8, 1.2] }
"""
LEVITATOR = """
period_s = 0.002
duration_s = 0.8
imperfections = { gap.noise = 0.005, amps.noise = 0.003 }
signals = [
    { name = "gap", unit = "mm", range = [0, 18], limits = [2, 16] },
    { name = "amps", range = [-3, 3] },
]
references = [{ name = "target", of = "gap", range = [7.5, 8.5], hold_s = 0.4 }]
command = { name = "volts", range = [-20, 20], safe = 0 }
cost.terms = [{ of = "gap", minus = "target", scale = 1 }]

[plant]
model = "python"
derivatives = "machine.py:derivatives"
states = ["gap", "speed", "amps"]
pull = { between = [1.85e6, 2e6] }
start_gap = 8
start_amps = 1
"""


def written(text, equations, folder):
    (folder / "machine.py").write_text(equations)
    (folder / "machine.toml").write_text(text)
    return load_task(folder / "machine.toml")


def assert_margins(task, policy):
    for drive in (AS_BUILT, WEAK, STRONG, LATE):
        outcomes = task.simulator(1, drive=drive).run(frozen_agent(policy), 60)
        assert outcomes.failures == 0, drive
        assert outcomes.settling.rings.mean() <= MAX_RINGING, drive


def test_the_default_cartpole_policy_has_its_margins_after_a_minute_and_a_few_falls():
    task = load_task("cartpole")
    training = train(task)
    assert (training.failures <= 4, training.steps <= 3000) == (True, True)
    assert verify(training.policy).mismatches == 0
    assert_margins(task, training.policy)
    assert task.simulator(1).run(dither.dithered(training.policy, 1.0), 10).failures == 0
    evaluation = evaluate(training.policy, task, 200)
    assert evaluation.mean_cost <= 1.3 * evaluation.baseline_cost


def test_a_long_dead_time_and_a_lag_that_no_signal_shows(tmp_path):
    equations = (
        "def derivatives(core, heat, power, loss):\n"
        "    return (power - loss * core) / 90, (core - heat) / 15\n"
    )
    task = written(KILN, equations, tmp_path)
    training = train(task, "model")
    assert training.steps <= 20 * 900
    assert_margins(task, training.policy)
    evaluation = evaluate(training.policy, task, 60)
    assert evaluation.mean_cost <= 1.1 * evaluation.baseline_cost


def test_a_levitator_whose_force_is_the_same_for_either_sign_of_its_current(tmp_path):
    equations = (
        "def derivatives(gap, speed, amps, volts, pull):\n"
        "    return speed, 9810 - pull * (amps / (gap + 6)) ** 2, (volts - 8 * amps) / 0.1\n"
    )
    task = written(LEVITATOR, equations, tmp_path)
    training = train(task, "model")
    assert (training.learned, training.failures <= 12) == (True, True)
    assert task.simulator(1).run(frozen_agent(training.policy), 60).failures == 0
