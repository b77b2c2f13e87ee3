"""Default training with many sensors, against a closed form."""

import numpy as np

from rigloop.firmware_export import verify
from rigloop.sim import evaluate, parse_task, train

PERIODS = [3, 4, 5, 6, 8, 10, 12, 3, 5, 7, 9, 4]


def test_each_sensor_of_a_random_walk_finds_its_own_period():
    """A perfect sensor that costs n^2 / 2 is best used every n steps, for n - 1/2 a step."""
    count, text = len(PERIODS), "[plant]\nmodel = 'kalman'\n"
    text += "".join(f"{key} = {{ diagonal = {[1] * count} }}\n" for key in ("A", "W", "P0", "L"))
    for row, period in zip(np.eye(count).tolist(), PERIODS, strict=True):
        text += f"[[plant.sensors]]\nC = {row}\nR = 0\ncost = {period**2 / 2}\n"
    training = train(parse_task(text))
    evaluation, optimum = evaluate(training.policy, episodes=1), sum(PERIODS) - count / 2
    print(f"{count} sensors: {evaluation.mean_cost:.2f}, against {optimum} for ever")
    assert training.learned
    assert evaluation.mean_cost <= 1.005 * optimum
    assert verify(training.policy).mismatches == 0
