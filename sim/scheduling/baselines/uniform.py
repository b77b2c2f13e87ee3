"""A budget shared out evenly over the steps."""

from ....controller import InputError
from ....controller.policy import schedule_agent
from ....controller.support import Model
from ...task import Baseline, Task


class Settings(Model):
    pass


def design(task: Task, settings: Settings) -> Baseline:
    command, budget = task.interface.command, task.parameters().nominal.get("budget")
    if not (budget and command.range and command.prices):
        raise InputError("it needs a plant with a budget, and a command with a range")
    (low, high), (cheapest, dearest) = command.range, command.prices
    fraction = (budget / task.file.episode_steps - cheapest) / (dearest - cheapest)
    even = low + (high - low) * min(max(fraction, 0), 1)
    return Baseline("Uniform", f"{command.name} {even:.4g} at every step", schedule_agent([even]))
