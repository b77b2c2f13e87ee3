"""The side of the episode loop that decides: a frozen policy, a learner, or a host on a wire."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Annotated, NamedTuple, Self

import numpy as np

from ..jit import ANY_LENGTH, Bytes, Floats, Ints, Struct, kernel, rarely
from .policy import Policy
from .program import Program, decide, mark_visits, reset, send, sense


class Status(IntEnum):
    """What a sample says of its episode. A failure on the last step is a failure."""

    FIRST = 0
    RUNNING = 1
    OUT_OF_TIME = 2
    FAILED = 3
    FINISHED = 4  # the plant's job is done, so nothing more can cost anything


Observe = Callable[[Bytes, Floats, float, int], None]
Act = Callable[[Bytes, Floats], None]
NO_MEMORY = np.empty(0, np.uint8)  # for a side of the loop that is written in Python


class Agent(NamedTuple):
    """Two bounded functions and the memory that they work in.

    `observe(memory, signals, cost, status)` gets every sample, the first and the last too, with the
    cost of the step that led to it. A sample is the signals, then the references. Unless
    the episode is over, `act(memory, commands)` follows, and fills them in.

    Before each real step come `previews` more pairs of `act` and `observe`, each on a fresh copy
    of the plant. That is how a learner looks ahead, so it works in simulation only.
    """

    observe: Observe
    act: Act
    memory: Bytes
    previews: int = 0
    layout: type[Struct] | None = None  # of its memory; with it, the loop is specialised
    is_frozen: bool = False  # it keeps nothing from one episode to the next, so they share lanes

    def copy(self) -> Self:
        return self._replace(memory=self.memory.copy())


class Frozen(Struct):
    program: Program
    visited: Annotated[Ints, ANY_LENGTH]  # 1 for each row of each table that it has read, or empty


def frozen_agent(
    policy: Policy, marks_visits: bool = False, take_over: Sequence[float] | None = None
) -> Agent:
    visited = np.zeros(policy.row_count if marks_visits else 0, np.int64)
    frozen = Frozen(program=policy.program_taking_over(take_over), visited=visited)
    return Agent(_observe, _act, frozen.memory, layout=Frozen, is_frozen=True)


@kernel
def _observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    frozen = Frozen.at(memory)
    if rarely(status == Status.FIRST):
        reset(frozen.program)
    sense(frozen.program, signals)


@kernel
def _act(memory: Bytes, commands: Floats) -> None:
    frozen = Frozen.at(memory)
    decide(frozen.program)
    if rarely(len(frozen.visited) > 0 and frozen.program.running != 0):
        mark_visits(frozen.program, frozen.visited)
    send(frozen.program, commands)
