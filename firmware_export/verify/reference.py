"""What Python answers to probes, for each entry point of the C."""

from dataclasses import dataclass

import numpy as np

from ...controller import Policy
from ...controller.jit import Floats, FloatTable, Ints, IntTable, compiled, kernel
from ...controller.policy import Program, count_visits, quantise, reset, step
from ..codegen import allowed_counts
from .harness import Answers


@dataclass(frozen=True)
class Reference:
    signals: dict[str, np.ndarray]  # by entry point
    answers: dict[str, Answers]
    cells_exercised: int


def expect(policy: Policy, probes: np.ndarray) -> Reference:
    """`probes` are rows of 1 to reset first or else 0, then the signals."""
    program, rows = policy.program(), probes.astype(np.float64)
    counts = np.empty(rows[:, 1:].shape, np.int64)
    compiled(_quantise_all)(program, rows, counts)
    visits = np.zeros(policy.row_count, np.int64)
    from_floats, from_counts = np.empty((2, len(rows), 3))
    compiled(_replay)(program, rows, np.empty(1), from_floats, visits)

    # A value just beyond a limit may share its count with the limit, and is then allowed.
    lowest, highest = np.array(allowed_counts(policy.interface)).T
    bounds = np.array([signal.allowed for signal in policy.interface.signals]).T
    is_allowed = (lowest <= counts) & (counts <= highest)
    rows[:, 1:] = np.where(is_allowed, np.clip(rows[:, 1:], *bounds), np.nan)
    compiled(_replay)(program, rows, np.empty(1), from_counts, visits.copy())

    return Reference(
        {"integer": counts, "float": probes[:, 1:]},
        {
            "integer": Answers(from_counts[:, 1].astype(np.int16), from_counts[:, 2]),
            "float": Answers(from_floats[:, 0].astype(np.float32), from_floats[:, 2]),
        },
        int(np.count_nonzero(visits)),
    )


@kernel
def _quantise_all(program: Program, probes: FloatTable, counts: IntTable) -> None:
    """What is not finite becomes one of the two ends of the negative counts."""
    for probe in range(len(probes)):
        for index, signal in enumerate(program.quantisers):
            value = probes[probe, 1 + index]
            invalid = -32768 if value < 0 else -1
            counts[probe, index] = quantise(signal, value) if np.isfinite(value) else invalid


@kernel
def _replay(
    program: Program, probes: FloatTable, commands: Floats, answers: FloatTable, visits: Ints
) -> None:
    for probe in range(len(probes)):
        if probes[probe, 0]:
            reset(program)
        step(program, probes[probe, 1:], commands)
        answers[probe, 0] = commands[0]
        answers[probe, 1] = program.registers[program.first_state]
        answers[probe, 2] = not program.running
        if program.running:
            count_visits(program, visits)
