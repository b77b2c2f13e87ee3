"""For a filter of one state: the energy that makes this step alone cheapest.

L P / (1 + a P C^2 / R) + cost a is least at a = sqrt(L R / (cost C^2)) - R / (P C^2).
"""

import math

from ....controller import InputError
from ....controller.jit import Bytes, Floats, kernel
from ....controller.support import Model
from ...task import Baseline, Rule, Task


class Settings(Model):
    pass


class _Myopic(Rule):
    most: float
    noise: float  # R / C^2
    lowest: float
    highest: float


def design(task: Task, settings: Settings) -> Baseline:
    given, command = task.parameters().nominal, task.interface.command
    sensor, *others = given.get("sensors", [None])
    if (
        not sensor
        or others
        or len(sensor.C) * len(sensor.C[0]) > 1
        or not (given["L"] and command.range)
    ):
        raise InputError("it needs one state, its L, one sensor, and a command with a range")
    if not (sensor.cost and sensor.C[0][0] ** 2):
        raise InputError("it needs a sensor that sees the state, at a cost")
    noise = sensor.R[0][0] / sensor.C[0][0] ** 2
    most = math.sqrt(given["L"][0][0] * noise / sensor.cost)
    rule = _Myopic(most=most, noise=noise, lowest=command.range[0], highest=command.range[1])
    return Baseline("Myopic", f"{most:.4g} - {noise:.4g} / P", rule.agent(_observe))


@kernel
def _observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    rule = _Myopic.at(memory)
    rule.command = min(max(rule.most - rule.noise / signals[0], rule.lowest), rule.highest)
