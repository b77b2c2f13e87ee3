"""An agent that runs a policy with dither, and records what happens."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..interface import Command
from ..jit import Bytes, Floats, FloatTable, Random, Struct, below, kernel, uniform
from ..support import InputError
from .agent import Agent, Status
from .policy import Policy
from .program import Program, decide, reset, send, sense

LONGEST_HOLD = 4  # samples, at 50 Hz
_NO_BOUND = 2**29


class Dither(Struct):
    """A random offset of one command, in its counts."""

    amplitude: float
    lowest: int  # of the request that it is added to
    highest: int
    value: int = 0
    hold_left: int = 0


class Recorder(Struct):
    program: Program
    random: Random
    dithers: Sequence[Dither]
    longest_hold: int  # of a dither, in samples
    rows: FloatTable  # a sample, then the commands
    steps: int = 0


def dither_of(command: Command, amplitude: float) -> Dither:
    """The policy leaves room for it. If a poor one could saturate, nothing would be learned."""
    counts = command.counts
    room = -_NO_BOUND if command.levels or not amplitude else int(amplitude / counts.step / 2)
    return Dither(
        amplitude=amplitude / counts.step,
        lowest=counts.lowest + room,
        highest=counts.highest - room,
    )


def dithered(
    policy: Policy,
    amplitude: float | Mapping[str, float],
    take_over: Sequence[float] | None = None,
) -> Agent:
    """Each command, or each that is named, has a dither of its own. It records nothing.

    Raises InputError.
    """
    interface = policy.interface
    if not isinstance(amplitude, Mapping):
        amplitude = dict.fromkeys(interface.command_names, amplitude)
    for name, size in amplitude.items():
        command = interface.command_named(name)
        if command.levels or policy.has_increments:
            raise InputError("dither needs a command with a range, and a policy without increments")
        if not 0 <= size <= (most := np.ptp(command.span) / 4):
            raise InputError(f"the dither must be from 0 to {most:g}, not {size:g}, for {name}")
    recorder = Recorder(
        program=policy.program_taking_over(take_over),
        random=Random(),
        dithers=[dither_of(item, amplitude.get(item.name, 0.0)) for item in interface.commands],
        longest_hold=LONGEST_HOLD,
        rows=np.zeros((0, 0)),
    )
    return Agent(observe, act, recorder.memory)


@kernel
def observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    recorder = Recorder.at(memory)
    if status == Status.FIRST:
        reset(recorder.program)
        recorder.steps = 0
        for dither in recorder.dithers:
            dither.hold_left = 0
    sense(recorder.program, signals)
    if recorder.steps < len(recorder.rows):
        for index in range(len(signals)):
            recorder.rows[recorder.steps, index] = signals[index]


@kernel
def act(memory: Bytes, commands: Floats) -> None:
    recorder = Recorder.at(memory)
    program = recorder.program
    decide(program)
    request = program.first_request
    for dither in recorder.dithers:
        if dither.hold_left == 0:
            dither.value = int(dither.amplitude * (2 * uniform(recorder.random) - 1))
            dither.hold_left = 1 + below(recorder.random, recorder.longest_hold)
        dither.hold_left -= 1
        wanted = min(max(program.registers[request], dither.lowest), dither.highest)
        program.registers[request] = wanted + dither.value
        request += 1
    send(program, commands)
    if recorder.steps < len(recorder.rows):
        first = recorder.rows.shape[1] - len(commands)
        for index in range(len(commands)):
            recorder.rows[recorder.steps, first + index] = commands[index]
        recorder.steps += 1
