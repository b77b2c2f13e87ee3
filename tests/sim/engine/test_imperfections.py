from itertools import count

import numpy as np
import pytest

from rigloop.sim import evaluate, load_task
from tests.helpers import edited_task, python_agent

PEDALS = np.random.default_rng(0).uniform(0, 0.7, 600)


def speeds(pedals=PEDALS, episode=0, **imperfections):
    steps = count()
    agent = python_agent(lambda: pedals[next(steps)])
    task = load_task("cruise")
    simulator = task.simulator(0, plant=task.parameters().nominal, imperfections=imperfections)
    return simulator.trace(agent, episode).signals[:, 0]


@pytest.mark.parametrize("delay", [1, 5, 63])
def test_a_delay_sends_the_safe_value_and_then_the_same_commands(delay):
    assert np.array_equal(
        speeds(pedal={"delay_samples": delay}), speeds(np.pad(PEDALS, (delay, 0)))
    )


def test_a_dead_band_and_a_gain_change_what_acts():
    acting = 1.2 * np.maximum(PEDALS - 0.1, 0)
    assert speeds(pedal={"dead_band": 0.1, "gain": 1.2}) == pytest.approx(speeds(acting))


def test_a_sensor_adds_its_offset_and_noise_and_then_rounds():
    true = speeds()
    assert speeds(speed={"offset": 0.3, "step": 0.5}) == pytest.approx(np.round(2 * true + 0.6) / 2)
    errors = speeds(speed={"noise": 0.1}) - true
    assert (errors.mean(), errors.std()) == pytest.approx((0, 0.1), abs=0.012)


def test_an_offset_is_drawn_once_for_each_episode():
    errors = [speeds(episode=k, speed={"offset": {"between": [1, 2]}}) - speeds() for k in range(4)]
    assert np.ptp(errors, axis=1).max() < 1e-5
    assert len({round(error[0], 3) for error in errors if 1 < error[0] < 2}) == 4


def test_the_papers_table_falls_with_one_sample_of_delay(pendulum):
    late = edited_task("pendulum", "[cost]", "[imperfections]\nforce.delay_samples = 1\n[cost]")
    assert evaluate(pendulum, late, episodes=100).failures > 90


def test_a_drives_offset_is_added_after_its_gain():
    assert speeds(pedal={"gain": 0.5, "offset": 0.1}) == pytest.approx(speeds(0.5 * PEDALS + 0.1))
