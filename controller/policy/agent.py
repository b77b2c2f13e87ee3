"""The side of the episode loop that decides: a frozen policy, a learner, or a host on a wire."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from ..jit import Bytes, Floats, Ints, Struct, kernel, rarely
from .policy import Policy
from .program import Program, count_visits, decide, reset, send, sense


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
    layout: type[Struct] | None = None  # of its memory; with it, long jobs get a loop of their own

    def copy(self) -> Self:
        return self._replace(memory=self.memory.copy())


class Frozen(Struct):
    program: Program
    visits: Ints  # of each row of each table; empty unless they are counted


def frozen_agent(
    policy: Policy, count_visits: bool = False, take_over: Sequence[float] | None = None
) -> Agent:
    visits = np.zeros(policy.row_count if count_visits else 0, np.int64)
    frozen = Frozen(program=policy.program_taking_over(take_over), visits=visits)
    return Agent(_observe, _act, frozen.memory, layout=Frozen)


@kernel
def _observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    frozen = Frozen.at(memory)
    if rarely(status == Status.FIRST):
        reset(frozen.program)
    sense(frozen.program, signals)
    decide(frozen.program)
    if len(frozen.visits) and frozen.program.running:
        count_visits(frozen.program, frozen.visits)


@kernel
def _act(memory: Bytes, commands: Floats) -> None:
    send(Frozen.at(memory).program, commands)
