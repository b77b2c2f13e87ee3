"""The side of the episode loop that decides: a frozen policy, a learner, or a host on a wire."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .compiled import Bytes, Floats, Struct, kernel
from .policy import Policy
from .program import Program, reset, step


class Status(IntEnum):
    """What a sample says of its episode. A failure on the last step is a failure."""

    FIRST = 0
    RUNNING = 1
    OUT_OF_TIME = 2
    FAILED = 3


Observe = Callable[[Bytes, Floats, float, int], None]
Act = Callable[[Bytes], float]
NO_MEMORY = np.empty(0, np.uint8)  # for a side of the loop that is written in Python


class Agent(NamedTuple):
    """Two bounded functions and the memory that they work in.

    `observe(memory, signals, cost, status)` gets every sample, the first and the last too, with the
    cost of the step that led to it. `act(memory)` follows unless the episode is over.
    """

    observe: Observe
    act: Act
    memory: Bytes


class _Frozen(Struct):
    program: Program
    command: float = 0.0


def frozen_agent(policy: Policy) -> Agent:
    return Agent(_observe, _act, _Frozen(program=policy.program()).memory)


@kernel
def _observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    frozen = _Frozen.at(memory)
    if status == Status.FIRST:
        reset(frozen.program)
    frozen.command = step(frozen.program, signals)


@kernel
def _act(memory: Bytes) -> float:
    return _Frozen.at(memory).command
