"""Telling a pendulum that must be swung up from a crane or a servo, whose angles wrap too."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ...controller import InputError
from ...controller.interface import Cost, FreeAngle, free_angles
from .linearisation import linearise, rest_of
from .probe import Probe
from .purpose import Purpose

if TYPE_CHECKING:
    from .task import Task

_STARTS = 16
_NEAR = 1 / 16  # of a turn
_UNSTABLE = 2.0  # e-foldings of a deviation within an episode


def unstable_angles(task: "Task") -> list[FreeAngle]:
    """The free angles, unless the plant shows that nothing falls away from their targets."""
    angles = free_angles(task.interface, task.file.cost)
    if not (angles and task.has_plant):
        return angles
    try:
        plant = linearise(task, {}).plant
    except InputError:
        return angles
    growth = np.abs(np.linalg.eigvals(plant.A)).max()
    is_stable = growth < math.exp(_UNSTABLE / task.file.episode_steps)
    is_on_target = all(_turns(it, plant.trim[it.signal.name]) < _NEAR for it in angles)
    if is_stable and is_on_target:
        return []
    # Beside a pole that hangs, another is the arm that carries it.
    return [it for it in angles if _starts_low(task, it)] or angles


def angle_to_swing_up(task: "Task") -> FreeAngle | None:
    """An unstable one that may start below the horizontal, where no steady command can hold it."""
    angles = task.unstable_angles if task.has_plant else []
    return next((it for it in angles if _starts_low(task, it) and not _can_lift(task, it)), None)


def _turns(angle: FreeAngle, value: float) -> float:
    """From its target."""
    assert angle.signal.wrap
    return abs(angle.signal.shortest(value - angle.target)) / angle.signal.wrap


def _starts_low(task: "Task", angle: FreeAngle) -> bool:
    simulator = task.simulator(0, Purpose.DESIGN, duration_s=task.file.period_s)
    traces = (simulator.trace(task.idle_agent, number) for number in range(_STARTS))
    column = task.interface.signals.index(angle.signal)
    return any(_turns(angle, start) > 1 / 4 for it in traces for start in it.signals[:, column])


def _can_lift(task: "Task", angle: FreeAngle) -> bool:
    """Whether the plant has a rest state a quarter of a turn from the target, within the range."""
    signal, (command,) = angle.signal, task.interface.commands
    assert signal.wrap
    level = angle._replace(target=angle.target + signal.wrap / 4)
    term = {"of": signal.name, "target": level.target, "scale": signal.wrap * _NEAR}
    try:
        probe = Probe(task, {})
        point = rest_of(probe, task.interface, Cost.parse({"terms": [term]}))
        reached = probe.after(point)[probe.size + task.interface.signals.index(signal)]
    except InputError:
        return False
    return _turns(level, reached) < _NEAR / 4 and command.span[0] <= point[-1] <= command.span[1]
