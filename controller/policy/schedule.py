"""An agent that plays a list of commands, whatever it sees."""

from typing import Annotated

from numpy.typing import ArrayLike

from ..jit import ANY_LENGTH, Bytes, Floats, FloatTable, Struct, kernel
from .agent import Agent, Status
from .outcomes import as_rows


class _Schedule(Struct):
    row: int = 0
    rows: Annotated[FloatTable, ANY_LENGTH]


def schedule_agent(commands: ArrayLike) -> Agent:
    """One for each step, or a row of several. It starts over when they run out."""
    memory = _Schedule(rows=as_rows(commands)).memory
    return Agent(_observe, _act, memory, layout=_Schedule, is_frozen=True)


@kernel
def _observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    schedule = _Schedule.at(memory)
    starts_over = status == Status.FIRST or schedule.row + 1 == len(schedule.rows)
    schedule.row = 0 if starts_over else schedule.row + 1


@kernel
def _act(memory: Bytes, commands: Floats) -> None:
    schedule = _Schedule.at(memory)
    for index in range(len(commands)):
        commands[index] = schedule.rows[schedule.row, index]
