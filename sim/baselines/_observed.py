"""The LQR for a user's own plant: about its operating point, with an observer for its state."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...controller import InputError
from ...controller.design import EFFORT_WEIGHT, lqr_gains
from ...controller.jit import Bytes, Floats, FloatTable, kernel
from ...controller.kalman import dot
from ...controller.policy import Agent, Program, Status, idle_policy, request, reset, sense
from ..plants import OwnModel
from ..task import Baseline, Rule, Task, last_command
from ._operating_point import OperatingPoint, operating_point

# Of each step's cost against the one before. Just below 1, it admits a set point among the states.
_DISCOUNT = 1 - 1e-7
_SHAKING = 0.1  # of a full command at each step: what the observer expects of all not modelled
_FAINT = 1e-9


class _Regulator(Rule):
    """All is relative to the operating point, but for the command that is sent."""

    program: Program
    count_size: float  # of the command
    half_gap_counts: float
    signals_at_rest: Floats
    command_at_rest: float
    stepping: FloatTable  # the next state, from the state and the command
    sensing: FloatTable
    first_correction: FloatTable  # of the state, for each signal's surprise
    correction: FloatTable
    gains: Floats
    first_state: Floats
    state: Floats  # the plant's, its constants, and the commands on their way; then the command
    ahead: Floats
    surprises: Floats


@kernel
def _observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    lqr, is_first = _Regulator.at(memory), status == Status.FIRST
    state, ahead, surprises = lqr.state, lqr.ahead, lqr.surprises
    if is_first:
        reset(lqr.program)
    sense(lqr.program, signals)
    for row in range(len(ahead)):
        ahead[row] = lqr.first_state[row] if is_first else dot(lqr.stepping[row], state)
    for row in range(len(signals)):
        surprises[row] = signals[row] - lqr.signals_at_rest[row] - dot(lqr.sensing[row], ahead)
    correction = lqr.first_correction if is_first else lqr.correction
    for row in range(len(ahead)):
        state[row] = ahead[row] + dot(correction[row], surprises)
    counts = (lqr.command_at_rest + dot(lqr.gains, state)) / lqr.count_size + lqr.half_gap_counts
    request(lqr.program, round(min(max(counts, -5e8), 5e8)) if counts == counts else 0, ahead[:1])
    lqr.command = ahead[0]
    state[len(ahead)] = lqr.command - lqr.command_at_rest


def observed_lqr(task: Task, changes: Mapping[str, Any]) -> Baseline:
    interface, command = task.interface, task.interface.command
    if not (isinstance(task.model, OwnModel) and task.model.state_names):
        raise InputError("an LQR needs plant.states: all the variables that make up the state")
    flaws = {name: given.nominal for name, given in task.flaws.items()}
    point = operating_point(task, task.model.state_names, changes, flaws[command.name]["gain"])
    size, delay = len(point.names), int(flaws[command.name]["delay_samples"])
    stepping, sensing = _with_delay(point, delay)
    sizes = np.array([np.ptp(interface.span(signal.name)) / 2 for signal in interface.signals])
    noises = [
        np.hypot(flaws[name]["noise"], flaws[name]["step"] / 12**0.5) for name in task.outputs
    ]
    try:
        with np.errstate(invalid="raise", over="raise"):
            gains = _gains(task, stepping, sensing, sizes)
            corrections = _corrections(task, point, np.hypot(noises, sizes * 1e-6), sizes)
    except (ValueError, FloatingPointError, np.linalg.LinAlgError):
        raise InputError(
            "no linear feedback from these signals can stabilise the nominal plant"
        ) from None
    waiting = np.full(delay + 1, command.safe - point.command)
    first_correction, correction = (np.pad(item, ((0, delay + 1), (0, 0))) for item in corrections)
    regulator = _Regulator(
        program=idle_policy(interface).program(),
        count_size=command.counts.step,
        half_gap_counts=command.half_gap_counts,
        signals_at_rest=point.signals,
        command_at_rest=point.command,
        stepping=stepping,
        sensing=sensing,
        first_correction=first_correction,
        correction=correction,
        gains=gains,
        first_state=np.concatenate([point.start - point.state, waiting]),
        state=np.zeros(len(gains) + 1),
        ahead=np.zeros(len(gains)),
        surprises=np.zeros(len(sizes)),
    )
    sent = [f"{command.name} {age} ago" for age in range(delay, 0, -1)]
    terms = zip([*point.names, *sent], np.delete(gains, size), strict=True)
    law = " ".join(f"{gain:+.3g} {name}" for name, gain in terms)
    rest = zip([*point.names, command.name], [*point.state, point.command], strict=True)
    if about := ", ".join(f"{name} {value:.4g}" for name, value in rest if abs(value) > _FAINT):
        law += f", about {about}"
    return Baseline("LQR", law, Agent(_observe, last_command, regulator.memory))


def _with_delay(point: OperatingPoint, delay: int) -> tuple[FloatTable, FloatTable]:
    """The state grows by the command that acted last, which a signal may show, and by those on
    their way, from the oldest. The last column of `stepping` is the command to choose now."""
    size = len(point.names)
    stepping = np.zeros((size + delay + 1, size + delay + 2))
    stepping[:size, :size], stepping[:size, size + 1] = point.transition, point.drive
    stepping[size:, size + 1 :] = np.eye(delay + 1)
    sensing = np.column_stack([point.sensing, point.feedthrough])
    return stepping, np.pad(sensing, ((0, 0), (0, delay)))


def _gains(task: Task, stepping: FloatTable, sensing: FloatTable, sizes: Floats) -> Floats:
    """A term of power 1 counts as of power 2."""
    # Each operand of the cost, from the state and the command: the signals, the command, a zero.
    operands = np.pad(sensing, ((0, 2), (0, 1)))
    operands[-2, -1] = 1.0
    weights = _FAINT * operands[:-2].T / sizes**2 @ operands[:-2]
    for term in task.file.cost.data(task.interface):
        priced = (operands[term.of] - operands[term.minus]) * term.per_scale
        weights += term.weight * np.outer(priced, priced)
    half_span = np.ptp(task.interface.command.span) / 2
    effort = float(weights[-1, -1] or EFFORT_WEIGHT / half_span**2)
    transition, drive = np.hsplit(_DISCOUNT**0.5 * stepping, [-1])
    return lqr_gains(transition, drive, _symmetric(weights[:-1, :-1]), effort, weights[:-1, -1:])


def _corrections(
    task: Task, point: OperatingPoint, noises: Floats, sizes: Floats
) -> list[FloatTable]:
    """A Kalman filter's gain for the first sample, and in the long run."""
    from scipy.linalg import solve_discrete_are

    transition, sensing, noise = (
        _DISCOUNT**0.5 * point.transition,
        point.sensing,
        np.diag(noises**2),
    )
    # How large each state is when it moves a signal across its span, now or within some steps.
    seen = [sensing @ np.linalg.matrix_power(transition, age) for age in range(len(transition))]
    spans = 1 / np.maximum(np.abs(np.array(seen) / sizes[:, np.newaxis]).max(axis=(0, 1)), 1e-3)
    push = _SHAKING * np.ptp(task.interface.command.span) / 2 * point.drive
    shaking = np.outer(push, push) + np.diag((1e-4 * spans) ** 2)
    settled = solve_discrete_are(transition.T, sensing.T, _symmetric(shaking), noise)
    return [
        np.linalg.solve(sensing @ spread @ sensing.T + noise, sensing @ spread).T
        for spread in (settled + np.diag(point.start_spread**2), settled)
    ]


def _symmetric(matrix: FloatTable) -> FloatTable:
    return (matrix + matrix.T) / 2
