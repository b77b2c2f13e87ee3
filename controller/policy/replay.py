"""Reading a policy's inputs and tables away from the loop: for recorded episodes, or for a map."""

import numpy as np

from ..interface import Interface
from ..jit import Floats, FloatTable, Ints, IntTable, kernel
from .outcomes import Trace
from .policy import Policy
from .program import Program, assemble, count_visits, hold, read_head, sense
from .tables import Head


def counts_of(interface: Interface, trace: Trace) -> IntTable:
    """For each step, the counts of the signals and inputs, given the commands that were sent."""
    counts = np.empty((len(trace.commands), len(interface.names)), np.int64)
    sent = np.rint(trace.commands / interface.command.counts.step).astype(np.int64)
    _sense_all(assemble(interface, [], Head()), trace.signals, sent, counts)
    return counts


def read_at(policy: Policy, counts: IntTable) -> tuple[Floats, Ints]:
    """The head's value for each row of counts, in the command's unit and before any bound on it;
    and how often each row of each table was read."""
    values, visits = np.empty(len(counts), np.int64), np.zeros(policy.row_count, np.int64)
    _read_all(policy.program(), np.ascontiguousarray(counts, np.int64), values, visits)
    return values.astype(np.float64) * policy.interface.command.counts.step, visits


def held(interface: Interface, values: Floats) -> Floats:
    """The command for each of a head's values. The slew rate and a budget need a past: left out."""
    command = interface.command.model_copy(update={"slew_per_s": None, "below": None})
    bounds = assemble(interface.model_copy(update={"command": command}), [], Head())
    counts = np.rint(values / command.counts.step).astype(np.int64)
    return np.array([hold(bounds, count) for count in counts.tolist()])


@kernel
def _sense_all(program: Program, signals: FloatTable, sent: Ints, counts: IntTable) -> None:
    for step in range(len(sent)):
        sense(program, signals[step])
        program.command = sent[step]
        for index in range(len(program.counts)):
            counts[step, index] = program.counts[index]


@kernel
def _read_all(program: Program, counts: IntTable, values: Ints, visits: Ints) -> None:
    for row in range(len(counts)):
        for index in range(len(program.counts)):
            program.counts[index] = counts[row, index]
        values[row] = read_head(program)
        count_visits(program, visits)
