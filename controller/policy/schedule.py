"""An agent that plays a list of commands, whatever it sees."""

from numpy.typing import ArrayLike

from ..jit import Bytes, Floats, FloatTable, Struct, kernel
from .agent import Agent, Status
from .outcomes import as_rows


class _Schedule(Struct):
    rows: FloatTable
    steps: int = 0


def schedule_agent(commands: ArrayLike) -> Agent:
    """One for each step, or a row of several. It starts over when they run out."""
    return Agent(_observe, _act, _Schedule(rows=as_rows(commands)).memory)


@kernel
def _observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    schedule = _Schedule.at(memory)
    schedule.steps = 0 if status == Status.FIRST else schedule.steps + 1


@kernel
def _act(memory: Bytes, commands: Floats) -> None:
    schedule = _Schedule.at(memory)
    for index in range(len(commands)):
        commands[index] = schedule.rows[schedule.steps % len(schedule.rows), index]
