"""An agent that runs a policy with dither, and records what happens."""

import numpy as np

from ..jit import Bytes, Floats, FloatTable, Random, Struct, below, kernel, uniform
from ..support import InputError
from .agent import Agent, Status
from .policy import Policy
from .program import Program, hold, read_head, reset, sense

LONGEST_HOLD = 4  # samples, at 50 Hz


class Recorder(Struct):
    program: Program
    random: Random
    amplitude: float  # of the dither, in the command's counts
    longest_hold: int  # of the dither, in samples
    rows: FloatTable  # the signals, then the command
    steps: int = 0
    dither: int = 0
    hold_left: int = 0


def dithered(policy: Policy, amplitude: float) -> Agent:
    """It records nothing. Raises InputError."""
    command = policy.interface.command
    if command.levels or policy.head.increment:
        raise InputError("dither needs a command with a range, and a policy without increments")
    if not 0 < amplitude <= (most := (command.span[1] - command.span[0]) / 4):
        raise InputError(f"the dither must be from 0 to {most:g}, not {amplitude:g}")
    recorder = Recorder(
        program=policy.program(),
        random=Random(),
        amplitude=amplitude / command.counts.step,
        longest_hold=LONGEST_HOLD,
        rows=np.zeros((0, 0)),
    )
    return Agent(observe, act, recorder.memory)


@kernel
def observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    recorder = Recorder.at(memory)
    if status == Status.FIRST:
        reset(recorder.program)
        recorder.steps = recorder.hold_left = 0
    sense(recorder.program, signals)
    if recorder.steps < len(recorder.rows):
        for index in range(len(signals)):
            recorder.rows[recorder.steps, index] = signals[index]


@kernel
def act(memory: Bytes) -> float:
    recorder = Recorder.at(memory)
    if recorder.hold_left == 0:
        recorder.dither = int(recorder.amplitude * (2 * uniform(recorder.random) - 1))
        recorder.hold_left = 1 + below(recorder.random, recorder.longest_hold)
    recorder.hold_left -= 1
    # The policy leaves room for the dither. If a poor one could saturate, nothing would be learned.
    program, room = recorder.program, int(recorder.amplitude / 2)
    value = read_head(program)
    if not len(program.levels):
        value = min(max(value, program.lowest + room), program.highest - room)
    command = hold(program, value + recorder.dither)
    if recorder.steps < len(recorder.rows):
        recorder.rows[recorder.steps, recorder.rows.shape[1] - 1] = command
        recorder.steps += 1
    return command
