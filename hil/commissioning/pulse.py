"""One small pulse of the command, and what the task's plant would make of it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...controller import InputError
from ...controller.jit import Floats, FloatTable
from ...controller.policy import schedule_agent
from ...sim import Task
from ...sim.engine import lift_limits, steps_in
from ...sim.task import Purpose
from .values import narrowest_span

LONGEST_DELAY = 8  # samples
_USUAL_SIZE = 1 / 3  # of the way from the safe value to the farther end of the command
_VISIBLE = 0.06  # of a signal's span: the pulse ends once the model has moved one that far
_LONGEST_S = 1.0
_STARTS = 12


@dataclass(frozen=True)
class Pulse:
    """Responses have a row for each sample, from the one that the first command answers."""

    value: float
    steps: int
    commands: Floats  # the pulse, and then the safe value for as long as it is watched
    response: FloatTable  # what the pulse adds to each signal, with no delay
    drifts: np.ndarray  # for each of several starts, how the signals change under the safe value

    @classmethod
    def planned(cls, task: Task, value: float | None) -> Self:
        """Raises InputError."""
        if task.is_scheduler:
            raise InputError(f"{task.name} moves no machine, so check it without --arm")
        interface = task.interface
        value = _usual_value(task) if value is None else _checked(task, value)
        longest = max(steps_in(_LONGEST_S, interface.period_s), 3)
        held, _ = _responses(task, _shaped(task, value, longest, longest))
        spans = [narrowest_span(task, signal.name) for signal in interface.signals]
        is_visible = (np.abs(held) * _is_measured(task) > _VISIBLE * np.array(spans)).any(axis=1)
        steps = int(is_visible.argmax()) if is_visible.any() else longest
        commands = _shaped(task, value, steps, 2 * steps + LONGEST_DELAY + 2)
        return cls(value, steps, commands, *_responses(task, commands))


def _is_measured(task: Task) -> list[bool]:
    return [signal.categories is None for signal in task.interface.signals]


def _usual_value(task: Task) -> float:
    command = task.interface.command
    if command.levels:
        others = [level for level in reversed(command.levels) if level != command.safe]
        value = min(others, key=lambda level: abs(level - command.safe))
        if abs(value - command.safe) > (task.file.rig.exploration or math.inf):
            raise InputError("no level of the command is within rig.exploration; choose a --pulse")
        return value
    reach = max((end - command.safe for end in reversed(command.span)), key=abs)
    size = min(_USUAL_SIZE * abs(reach), task.file.rig.exploration or math.inf)
    return command.counts.value(command.counts.nearest(command.safe + math.copysign(size, reach)))


def _checked(task: Task, value: float) -> float:
    command = task.interface.command
    if not command.span[0] <= value <= command.span[1] or value == command.safe:
        raise InputError(
            "the pulse must be from {:g} to {:g}, and not the safe value".format(*command.span)
        )
    return value


def _shaped(task: Task, value: float, steps: int, length: int) -> Floats:
    """Within the slew limit, which may lengthen it."""
    command, commands = task.interface.command, []
    most, last = (command.slew_per_s or math.inf) * task.interface.period_s, command.safe
    while len(commands) < length or last != command.safe:
        wanted = value if len(commands) < steps else command.safe
        last = min(max(wanted, last - most), last + most)
        commands.append(float(np.float32(last)))
    return np.array(commands)


def _responses(task: Task, commands: Floats) -> tuple[FloatTable, np.ndarray]:
    """With ideal sensors, no delay and no limits."""
    interface = task.interface
    ideal = {signal.name: {"noise": 0.0, "step": 0.0} for signal in interface.signals}
    ideal[interface.command.name] = {"delay_samples": 0.0}
    simulator = task.simulator(
        0, Purpose.DESIGN, None, ideal, (len(commands) + 1) * interface.period_s
    )
    lift_limits(simulator.episode)
    agents = schedule_agent(commands), schedule_agent([interface.command.safe])
    pairs = [
        [simulator.trace(agent, start).signals for agent in agents] for start in range(_STARTS)
    ]
    whole = np.array([pair for pair in pairs if min(map(len, pair)) > len(commands)])
    if not len(whole):
        raise InputError(f"{task.name}: its plant does not last through a pulse; try a smaller one")
    pushed, free = whole[:, 0], whole[:, 1]
    return np.median(pushed - free, axis=0) * _is_measured(task), free - free[:, :1]
