"""An agent that plays a list of commands, whatever it sees."""

import numpy as np
from numpy.typing import ArrayLike

from ..jit import Bytes, Floats, Struct, kernel
from .agent import Agent, Status


class _Schedule(Struct):
    commands: Floats
    steps: int = 0


def schedule_agent(commands: ArrayLike) -> Agent:
    """It starts over when they run out. There must be at least one."""
    return Agent(_observe, _act, _Schedule(commands=np.asarray(commands, float)).memory)


@kernel
def _observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    schedule = _Schedule.at(memory)
    schedule.steps = 0 if status == Status.FIRST else schedule.steps + 1


@kernel
def _act(memory: Bytes) -> float:
    schedule = _Schedule.at(memory)
    return schedule.commands[schedule.steps % len(schedule.commands)]
