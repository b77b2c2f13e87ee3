"""An agent that runs a policy with dither, and records what happens."""

from ...agent import Status
from ...compiled import Bytes, Floats, FloatTable, Random, Struct, below, kernel, uniform
from ...program import Program, hold, read_head, reset, sense


class Recorder(Struct):
    program: Program
    random: Random
    amplitude: float  # of the dither, in the command's counts
    longest_hold: int  # of the dither, in samples
    rows: FloatTable  # the signals, then the command
    steps: int = 0
    dither: int = 0
    hold_left: int = 0


@kernel
def observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    recorder = Recorder.at(memory)
    if status == Status.FIRST:
        reset(recorder.program)
        recorder.steps = recorder.hold_left = 0
    sense(recorder.program, signals)
    if recorder.steps < len(recorder.rows):
        for place in range(len(signals)):
            recorder.rows[recorder.steps, place] = signals[place]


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
