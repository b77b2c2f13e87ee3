import numpy as np
import pytest

from rigloop.controller.policy.agent import Status, frozen_agent
from rigloop.sim import load_task, simulate
from rigloop.sim.task.task import Purpose
from tests.helpers import edited_task, python_agent


def constant_agent(command, seen):
    def observe(memory, signals, cost, status):
        seen.append((signals.tolist(), cost, status))

    return python_agent(lambda: command, observe)


def test_the_interpreted_loop_equals_the_compiled_one(cruise):
    def observe(memory, signals, cost, status):
        if status == Status.FIRST:
            cruise.reset()
        commands.append(cruise.step(signals))

    commands, simulator = [], load_task("cruise").simulator(3)
    in_python = simulator.run(python_agent(lambda: commands[-1], observe), 3)
    compiled = simulator.run(frozen_agent(cruise), 3)
    for field in ("steps", "failed", "cost", "settled_cost", "travel", "reversals"):
        assert np.array_equal(getattr(in_python, field), getattr(compiled, field))


def test_an_episode_depends_on_its_number_and_not_on_what_ran_before(pendulum):
    simulator, agent = load_task("pendulum").simulator(5), frozen_agent(pendulum)
    together = simulator.run(agent, 6).cost
    assert [simulator.run(agent, 1, first=k).cost[0] for k in (5, 2)] == together[[5, 2]].tolist()
    assert len(set(together)) == 6


def test_training_and_evaluation_never_share_episodes(pendulum):
    task, agent = load_task("pendulum"), frozen_agent(pendulum)
    costs = [task.simulator(seed, use).run(agent, 5).cost for seed in range(3) for use in Purpose]
    assert len(np.unique(costs)) == np.size(costs)


@pytest.mark.parametrize(
    ("steps", "last"), [(3, Status.OUT_OF_TIME), (4, Status.FAILED), (9, Status.FAILED)]
)
def test_a_fall_on_the_last_step_is_a_failure(steps, last):
    seen = []
    simulator = load_task("pendulum").simulator(
        0, plant={"start_angle_rad": 0.02}, duration_s=steps * 0.02
    )
    outcomes = simulator.run(constant_agent(3.0, seen), 1)
    statuses = [status for *_, status in seen]
    assert statuses == [Status.FIRST, *[Status.RUNNING] * (min(steps, 4) - 1), last]
    assert outcomes.failures == (last == Status.FAILED)


@pytest.mark.parametrize(
    ("convention", "total"),
    [("mean", np.mean), ("sum", np.sum), ("rms", lambda costs: np.sqrt(np.mean(costs**2)))],
)
def test_costs_follow_the_task_file(convention, total):
    task = edited_task(
        "pendulum",
        *('episode = "mean"', f'episode = "{convention}"\nsettled_for_s = 50'),
        *("mirror = [", "# mirror = ["),
        *("terms = [", 'terms = [{ of = "force", target = 1, scale = 4, weight = 0.5 }, '),
    )
    seen = []
    outcomes = task.simulator(0).run(constant_agent(0.0, seen), 1)
    costs = np.array([0.5 / 16 + abs(signals[0]) / np.radians(3) for signals, *_ in seen[1:]])
    assert [cost for _, cost, _ in seen[1:]] == pytest.approx(costs)
    assert (outcomes.cost[0], outcomes.settled_cost[0]) == pytest.approx(
        (total(costs), costs.max())
    )


def test_the_settled_cost_covers_the_end_alone(cruise):
    simulator = load_task("cruise").simulator(0, plant={"start_error_m_s": 2, "grade_step_deg": 0})
    outcomes, trace = simulator.run(frozen_agent(cruise), 1), simulator.trace(frozen_agent(cruise))
    errors_mph = np.abs(trace.signals[:, 0] - trace.signals[:, 1]) / 0.44704
    assert errors_mph[0] > 4
    assert outcomes.settled_cost[0] == pytest.approx(errors_mph[-100:].max(), abs=0.05)


def test_spreads_are_drawn_evenly_and_lists_take_turns(cruise):
    plant = {"set_speed_m_s": {"each": [15, 20]}, "start_error_m_s": {"each": [0, 1, 2]}}
    simulator = load_task("cruise").simulator(0, plant=plant)
    starts = [tuple(simulator.trace(frozen_agent(cruise), k).signals[0, :2]) for k in range(6)]
    assert set(starts) == {(speed + error, speed) for speed in (15, 20) for error in (0, 1, 2)}
    seen = []
    load_task("pendulum").simulator(0).run(constant_agent(3.0, seen), 4000)
    angles = np.degrees([signals[0] for signals, _, status in seen if status == Status.FIRST])
    assert np.histogram(angles, 4, (-3, 3))[0] == pytest.approx([1000] * 4, abs=100)


def test_a_diverging_plant_fails_with_a_finite_cost(pendulum):
    simulator = load_task("pendulum").simulator(0, plant={"damping_n_s_per_m": 1e30})
    outcomes = simulator.run(frozen_agent(pendulum), 3)
    assert outcomes.failures == 3
    assert np.isfinite(outcomes.cost).all()


def test_travel_and_reversals_are_those_of_the_trace(cruise):
    simulator, agent = load_task("cruise").simulator(0), frozen_agent(cruise)
    outcomes = simulator.run(agent, 40)
    assert outcomes.reversals.max() > 0
    for episode in range(40):
        trace = simulator.trace(agent, episode)
        shifts = np.diff(trace.signals[:, 2])
        assert outcomes.reversals[episode] == np.count_nonzero(np.diff(shifts[shifts != 0]))
        assert outcomes.travel[episode] == pytest.approx(np.abs(np.diff(trace.commands)).sum() / 60)


def test_all_cores_give_what_one_does(cruise):
    simulator, agent = load_task("cruise").simulator(0), frozen_agent(cruise)
    assert np.array_equal(simulator.run(agent, 301, 5).cost, simulator.run(agent, 301, 5).cost)


def test_a_trace_is_what_the_policy_answers(pendulum):
    trace = simulate(pendulum, seed=4)
    pendulum.reset()
    assert len(trace.commands) == 2500
    assert [pendulum.step(sample) for sample in trace.signals] == trace.commands.tolist()
