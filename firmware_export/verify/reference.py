"""What Python answers to probes, for each entry point of the C."""

from dataclasses import dataclass

import numpy as np

from ...controller import Interface, Policy
from ...controller.interface import TOP_COUNT
from ...controller.jit import FloatTable, Ints, IntTable, compiled, kernel
from ...controller.policy import (
    Program,
    mark_visits,
    nearest_count,
    quantise,
    reset,
    step,
    take_over,
)
from ..codegen import allowed_counts, ready_counts
from .harness import Answers
from .probes import Probes, Start


@dataclass(frozen=True)
class Reference:
    signals: dict[str, np.ndarray]  # by entry point
    answers: dict[str, Answers]
    cells_exercised: int


def expect(policy: Policy, probes: Probes) -> Reference:
    interface, program = policy.interface, policy.program(can_take_over=True)
    samples = probes.samples.astype(np.float64)
    counts = _counts(interface, program, samples)
    starts, present = _starts(interface, probes)
    visits = np.zeros(policy.row_count, np.int64)

    def replay(rows: FloatTable, visits: Ints) -> tuple[np.ndarray, ...]:
        commands, sent = np.empty(present.shape), np.empty_like(present)
        latched = np.empty(len(rows), np.int64)
        compiled(_replay)(program, starts, present, rows, commands, sent, latched, visits)
        return commands.astype(np.float32), sent.astype(np.int16), latched.astype(bool)

    commands, _, latched = replay(samples, visits)
    from_floats = Answers(commands, latched, _are_ready(interface, samples, counts))
    # A value just beyond a limit may share its count with the limit, and is then allowed.
    bounds = np.array([signal.quantisable for signal in interface.observed]).T
    is_allowed = _are_within(counts, allowed_counts(interface))
    _, sent, latched = replay(np.where(is_allowed, samples.clip(*bounds), np.nan), visits.copy())
    return Reference(
        {"integer": counts, "float": probes.samples},
        {"integer": Answers(sent, latched, np.zeros_like(latched)), "float": from_floats},
        int(np.count_nonzero(visits)),
    )


def _counts(interface: Interface, program: Program, samples: FloatTable) -> IntTable:
    """What has no count becomes one of the two ends of the negative counts."""
    largest = [item.quantisable[1] if item.wrap else np.inf for item in interface.observed]
    has_a_count = np.isfinite(samples) & (np.abs(samples) <= largest)
    counts = np.empty(samples.shape, np.int64)
    compiled(_quantise_all)(program, np.where(has_a_count, samples, 0.0), counts)
    return np.where(has_a_count, counts, np.where(samples < 0, -32768, -1))


def _are_within(counts: IntTable, arcs: list[tuple[int, int]]) -> np.ndarray:
    first, last = np.array(arcs).T
    return (counts >= 0) & ((counts - first) & TOP_COUNT <= (last - first) & TOP_COUNT)


def _are_ready(interface: Interface, samples: FloatTable, counts: IntTable) -> np.ndarray:
    """An angle is judged by its count, as at its limits."""
    signals = interface.signals
    samples, counts = samples[:, : len(signals)], counts[:, : len(signals)]
    low, high = np.array([signal.ready_window for signal in signals]).T
    by_count = _are_within(counts, ready_counts(interface))
    by_value = (low <= samples) & (samples <= high)
    is_angle = [bool(signal.wrap) for signal in signals]
    return np.logical_and.reduce(np.where(is_angle, by_count, by_value), axis=1)


def _starts(interface: Interface, probes: Probes) -> tuple[Ints, IntTable]:
    """And the counts of the present commands. Where Python would refuse those, C latches."""
    starts, counts = probes.starts.astype(np.int64), np.zeros(probes.present.shape, np.int64)
    for row in np.flatnonzero(starts == Start.TAKE_OVER):
        if np.isfinite(probes.present[row]).all():
            counts[row] = [*map(nearest_count, interface.commands, probes.present[row].tolist())]
        else:
            starts[row] = Start.LATCH
    return starts, counts


@kernel
def _quantise_all(program: Program, samples: FloatTable, counts: IntTable) -> None:
    for row in range(len(samples)):
        for index, signal in enumerate(program.quantisers):
            counts[row, index] = quantise(signal, samples[row, index])


@kernel
def _replay(
    program: Program,
    starts: Ints,
    present: IntTable,
    samples: FloatTable,
    commands: FloatTable,
    sent: IntTable,
    latched: Ints,
    visits: Ints,
) -> None:
    for row in range(len(samples)):
        if starts[row] == Start.RESET:
            reset(program)
        elif starts[row] == Start.TAKE_OVER:
            take_over(program, present[row])
        elif starts[row] == Start.LATCH:
            program.running = 0
        step(program, samples[row], commands[row])
        for index in range(sent.shape[1]):
            sent[row, index] = program.registers[program.first_state + index]
        latched[row] = not program.running
        if program.running:
            mark_visits(program, visits)
