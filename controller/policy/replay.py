"""Reading a policy's inputs and tables away from the loop: for recorded episodes, or for a map."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..interface import Command, Interface
from ..jit import Floats, FloatTable, Ints, IntTable, kernel
from .blocks import Linear, Row
from .outcomes import Trace
from .policy import Policy
from .program import Program, decide, mark_visits, request, reset, send, sense, step


def idle_policy(interface: Interface) -> Policy:
    """It asks for the safe values. Its program derives inputs, and bounds what others request."""
    rows = {c.name: Row(gains=(), offset=c.exact_count(c.safe)) for c in interface.commands}
    return Policy(interface, blocks=[Linear(inputs=(), outputs=rows)])


def counts_of(interface: Interface, trace: Trace) -> IntTable:
    """For each step, the counts of the interface's names, given the commands that were sent."""
    counts = np.empty((len(trace.commands), len(interface.names)), np.int64)
    steps = np.array([command.counts.step for command in interface.commands])
    sent = np.rint(trace.command_rows / steps).astype(np.int64, order="C")
    _sense_all(idle_policy(interface).program(), trace.signals, sent, steps, counts)
    return counts


def read_at(policy: Policy, counts: IntTable, command: int = 0) -> tuple[Floats, Ints]:
    """What is requested of a command at each row of counts, in its unit and before any bound on
    it; and 1 for each row of each table that was read. Blocks keep the state of their reset."""
    values, visits = np.empty(len(counts), np.int64), np.zeros(policy.row_count, np.int64)
    _read_all(policy.program(), np.ascontiguousarray(counts, np.int64), command, values, visits)
    return values.astype(np.float64) * policy.interface.commands[command].counts.step, visits


def requests_of(
    policy: Policy, runs: Iterable[FloatTable]
) -> Iterator[tuple[FloatTable, FloatTable]]:
    """For each run of samples from a reset, in the commands' units: what the blocks ask for, and
    what is then sent."""
    program, steps = policy.program(), [item.counts.step for item in policy.interface.commands]
    for samples in runs:
        requests, sent = np.empty((2, len(samples), len(steps)))
        _run_all(program, np.ascontiguousarray(samples, float), requests, sent)
        yield requests * steps, sent


def saturated(interface: Interface, command: Command, values: Floats) -> Floats:
    """The command for each request. The slew rate and a budget need a past: they are left out."""
    bare = command.model_copy(update={"slew_per_s": None, "below": None})
    program = idle_policy(interface.replaced(command=bare, inputs=())).program()
    sent = np.empty((len(values), 1))
    for value, row in zip(values.tolist(), sent, strict=True):
        request(program, round(value / command.counts.step), row)
    return sent[:, 0]


@kernel
def _run_all(program: Program, samples: FloatTable, requests: FloatTable, sent: FloatTable) -> None:
    reset(program)
    for row in range(len(samples)):
        step(program, samples[row], sent[row])
        for index in range(requests.shape[1]):
            requests[row, index] = program.registers[program.first_request + index]


@kernel
def _sense_all(
    program: Program, signals: FloatTable, sent: IntTable, spare: Floats, counts: IntTable
) -> None:
    for row in range(len(sent)):
        sense(program, signals[row])
        for index in range(counts.shape[1]):
            counts[row, index] = program.registers[index]
        send(program, spare)
        for index in range(len(spare)):
            program.registers[program.first_state + index] = sent[row, index]


@kernel
def _read_all(program: Program, counts: IntTable, command: int, values: Ints, visits: Ints) -> None:
    for row in range(len(counts)):
        for index in range(counts.shape[1]):
            program.registers[index] = counts[row, index]
        decide(program)
        values[row] = program.registers[program.first_request + command]
        mark_visits(program, visits)
