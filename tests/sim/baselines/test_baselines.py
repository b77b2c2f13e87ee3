import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import cont2discrete

from rigloop.controller import InputError, Policy, pid
from rigloop.controller.design import LATE, MAX_RINGING, STRONG
from rigloop.controller.policy import frozen_agent
from rigloop.firmware_export import verify
from rigloop.sim import design, evaluate, load_task, parse_task, simulate
from rigloop.sim.task import linearise
from tests.helpers import edited, edited_task, rigloop, rigloop_json
from tests.machines import TANKS, TURNTABLE, machine
from tests.own_plants import SPRING, spring

MPH = 0.44704


@pytest.fixture(scope="module")
def tanks(tmp_path_factory):
    return machine("tanks", tmp_path_factory.mktemp("tanks"))


@pytest.fixture(scope="module")
def turntable(tmp_path_factory):
    return machine("turntable", tmp_path_factory.mktemp("turntable"))


def settled_errors(task, episode, **plant):
    """Of each signal from its reference, at the end of the episode."""
    trace = task.simulator(0, plant=plant).trace(task.baseline.agent, episode)
    signals, references = np.split(trace.signals[-10:].mean(axis=0), 2)
    return signals - references


@pytest.mark.parametrize("friction_n", [0, 0.1])
def test_the_cart_poles_linear_model_is_the_textbooks_with_or_without_dry_friction(friction_n):
    masses = np.array([[0.7, -0.06], [-0.06, 0.024]])
    loads = np.array([[0, -0.1, 0, 0, 1], [0, 0, 0.06 * 9.81, 0, 0]])
    rates = np.zeros((4, 5))
    rates[[0, 2], [1, 3]], rates[[1, 3]] = 1, np.linalg.solve(masses, loads)
    A, B, *_ = cont2discrete((rates[:, :4], rates[:, 4:], np.eye(4), np.zeros((4, 1))), 0.02)
    found = linearise(load_task("cartpole"), {"friction_n": friction_n})
    units = found.units[:, np.newaxis]
    assert units * found.plant.A / units.T == pytest.approx(A, abs=2e-3)
    assert units * found.plant.B == pytest.approx(B, rel=0.01)
    assert found.plant.delays == [1]


@pytest.mark.parametrize("leak", [0.04, 0.06])
def test_two_commands_follow_two_references_whatever_the_leak(tanks, leak):
    assert (tanks.file.baseline, tanks.baseline.name) == (None, "LQG")
    for episode in range(3):
        assert np.abs(settled_errors(tanks, episode, leak=leak)).max() < 0.002


def test_an_angle_goes_the_short_way_to_its_reference(turntable):
    crossings = 0
    for episode in range(12):
        bearing, target = turntable.simulator(0).trace(turntable.baseline.agent, episode).signals.T
        path, first_hold = np.unwrap(bearing), slice(200)
        shortest = np.angle(np.exp(1j * (target[0] - bearing[0])))
        assert path[first_hold][-1] - path[0] == pytest.approx(shortest, abs=0.01)
        crossings += abs(target[0] - bearing[0]) > np.pi
    assert crossings


@pytest.mark.parametrize("start", [3.14159, 6.3, -7])
def test_an_angle_may_start_in_any_turn(turntable, start):
    text = edited(TURNTABLE, "{ between = [-3.1, 3.1] }", str(start))
    task = parse_task(text, folder=turntable.folder)
    bearing, target = simulate(design(task), task).signals[199]
    assert np.angle(np.exp(1j * (target - bearing))) == pytest.approx(0, abs=0.01)


def test_a_set_point_that_is_a_function_is_followed_so_a_poor_policy_does_not_win(tmp_path):
    source = SPRING + "\ndef wanted(time_s):\n    return 0.3 if time_s < 2.5 else -0.3\n"
    signal = '"velocity", unit = "m/s", range = [-8, 8]', '"wanted", range = [-4, 4]'
    cost = 'of = "position"', 'of = "position", minus = "wanted"', "weight = 0.1", "weight = 0.001"
    task = spring(tmp_path, source, *signal, *cost)
    position, wanted = simulate(design(task), task).signals[[48, -1]].T
    assert position == pytest.approx(wanted, abs=0.01)
    poor = pid(task.interface, kp=2, kd=1, signal="position", set_point="wanted")
    evaluation = evaluate(poor, task, 20)
    assert evaluation.mean_cost < 0.3**2  # the cost of ignoring the set point
    assert evaluation.baseline_wins


def test_pi_loops_follow_references(tanks):
    task = parse_task('baseline.kind = "pi"' + TANKS, folder=tanks.folder)
    assert np.abs(settled_errors(task, 0)).max() < 0.005


def test_pi_loops_with_their_gains_need_no_plant():
    baseline = 'baseline = { kind = "pi", gain = [1, 0.1], integral_gain = 0 }'
    policy = design(parse_task(baseline + TANKS.partition("[plant]")[0]))
    assert policy.step([0.3, 0.3, 0.4, 0.5]) == pytest.approx([2, 0.4], abs=0.01)


def test_a_term_without_weight_gets_no_pi_loop():
    text = 'baseline = { kind = "pi", gain = [1, 0.1], integral_gain = 0 }'
    task = parse_task(text + TANKS.partition("[plant]")[0])
    terms = [term.model_dump(exclude_unset=True) for term in task.file.cost.terms]
    with_idle_term = task.changed(cost={"terms": [terms[1] | {"weight": 0}, *terms]})
    assert design(with_idle_term).step([0.3, 0.3, 0.4, 0.5]) == pytest.approx([2, 0.4], abs=0.01)


def test_design_writes_a_policy_that_ties_with_the_baseline_and_verifies(tanks):
    file = tanks.folder / "tanks.toml"
    designed = rigloop_json("design", file, "-o", "t.policy")
    assert (designed["baseline"], designed["failures"]) == ("LQG", 0)
    policy = Policy.load("t.policy")
    assert policy.fingerprint == tanks.baseline.policy.fingerprint
    assert "tie" in evaluate(policy, tanks, 5).verdict
    assert verify(policy, probes=2000).mismatches == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [("radar", "a scheduling rule and not a policy"), ("cruise -o absent/p.policy", "no folder")],
)
def test_design_names_what_stops_it(words, cause):
    done = rigloop("design", *words.split())
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_a_task_that_can_have_no_baseline_says_why(turntable):
    text = edited(TURNTABLE, '{ of = "bearing", minus = "target", scale = 0.5 }, ', "")
    task = parse_task(text, folder=turntable.folder)
    assert task.baseline is None
    with pytest.raises(InputError, match="has no baseline: the cost has no term on a signal"):
        design(task)


def cruise_with_pi(**gains):
    return load_task("cruise").changed(baseline={"kind": "pi", **gains})


def test_the_pi_follows_its_law_and_does_not_wind_up():
    task = cruise_with_pi(gain=0.2, integral_gain=0.1)
    trace = task.simulator(0, plant=task.file.goals[1].plant).trace(task.baseline.agent)
    scale = task.interface.signals[0].counts  # or else the rounding would be integrated
    speeds, wanted_speeds = np.vectorize(scale.nearest)(trace.signals[:, :2]).T * scale.step
    errors, integral, excess = (wanted_speeds - speeds) / MPH, 0.0, 0.0
    for error, pedal in zip(errors, trace.commands, strict=True):
        integral += 0.01 * error * (error * excess <= 0)
        wanted = 0.2 * error + integral
        excess = wanted - np.clip(wanted, 0, 0.7)
        assert pedal == pytest.approx(wanted - excess, abs=0.002)
    assert (trace.commands == np.float32(0.7)).sum() > 20
    assert errors.max() == pytest.approx(3.7, abs=0.3)
    assert errors.min() > -0.5


def test_a_tuned_pi_beats_its_rule_and_keeps_its_margin_and_the_lqg_beats_it():
    task = cruise_with_pi()
    rule = cruise_with_pi(gain=0.684, integral_gain=0.456)  # Skogestad's
    too_hot = cruise_with_pi(gain=3, integral_gain=1.5)
    agents = [item.baseline.agent for item in (load_task("cruise"), task, rule, too_hot)]
    lqg, tuned, by_rule = (task.simulator(0).run(agent, 500) for agent in agents[:3])
    assert tuned.failures == 0
    assert lqg.cost.mean() < tuned.cost.mean() < 0.93 * by_rule.cost.mean()
    strong = task.simulator(0, drive=STRONG)
    rings = [(strong.run(agent, 500).settling.ringing > 1).mean() for agent in agents[1::2]]
    assert rings[0] <= MAX_RINGING < rings[1]


def test_a_tuned_pi_drops_an_integral_that_is_too_small_to_store(turntable):
    text = edited(TURNTABLE, "[-2, 2]", "[-200, 200]")  # a step spins it many turns
    task = parse_task('baseline.kind = "pi"' + text, folder=turntable.folder)
    assert re.fullmatch(r"0\.\d+ per unit of error, 0 per unit of error s", task.baseline.law)


def test_the_pendulums_relay_follows_its_law_and_is_as_good_as_the_lqg():
    task = load_task("pendulum")
    lead_s, hysteresis = map(float, re.findall(r"-?0\.\d+", task.baseline.law))
    trace = task.simulator(0).trace(task.baseline.agent)
    line = trace.signals[1:] @ [1, lead_s] - hysteresis * np.sign(trace.commands[:-1])
    is_clear = np.abs(line) > 2e-4
    assert is_clear.mean() > 0.9
    assert (trace.commands[1:] == -3 * np.sign(line))[is_clear].all()
    lqg = task.changed(baseline={"kind": "lqr"}).baseline
    ours, theirs = (task.simulator(0).run(item.agent, 200) for item in (task.baseline, lqg))
    assert ours.failures == 0
    assert ours.cost.mean() < 1.02 * theirs.cost.mean()
    assert task.simulator(0, drive=LATE).run(task.baseline.agent, 200).failures <= 5


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("levels = [-3, 3]", "range = [-3, 3]", "one command of two levels"),
        ('rate = "angular_velocity"', 'rate = "angular"', "unknown signal 'angular'"),
        ("[baseline]", "[imperfections]\nforce.gain = 0\n[baseline]", "force has no effect"),
    ],
)
def test_a_relay_says_what_it_lacks(old, new, cause):
    with pytest.raises(InputError, match=cause):
        design(edited_task("pendulum", old, new))


def test_the_baseline_gets_the_same_episodes():
    task = load_task("cartpole")
    twin = design(task)
    evaluation = evaluate(twin, task, episodes=20, seed=3)
    assert np.array_equal(evaluation.outcomes.cost, evaluation.baseline.cost)
    assert len(set(evaluation.outcomes.cost)) == 20
    assert "tie" in evaluation.verdict
    for factor, verdict in (1.0004, "The policy and"), (1.001, "The baseline wins"):
        outcomes = replace(evaluation.outcomes, cost=factor * evaluation.outcomes.cost)
        assert replace(evaluation, outcomes=outcomes).verdict.startswith(verdict)
    assert task.simulator(4).run(frozen_agent(twin), 1).cost[0] not in evaluation.outcomes.cost


def test_it_says_when_the_baseline_wins(pendulum):
    evaluation = evaluate(pendulum, episodes=20)
    assert evaluation.baseline_wins
    assert evaluation.verdict.startswith("The baseline wins")
