"""Linearisation by finite differences, at the rest state where the cost is least."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from ...controller import InputError, Interface
from ...controller.design import LinearPlant
from ...controller.interface import Cost
from ...controller.jit import Floats, FloatTable
from .probe import Probe, shortest

if TYPE_CHECKING:
    from .task import Task

# These are fractions of a state's unit, which is how far the commands move it in a few periods.
_WIDE_NUDGE = 0.02  # so that dry friction shows as damping, and not as a wall
_NUDGE, _RESTLESS, _ROUNDING = 1e-4, 1e-3, 1e-7
_PUSHES = (1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)  # of each command's span
_PUSH_STEPS = 32
_PUSH_REACHES = 0.01, 0.03, 0.1  # a push ends when a signal has moved so much of its span
_COMMAND_PRICE = 1e-3  # at rest, so that it only chooses among states that are on target


@dataclass(frozen=True)
class Linearisation:
    plant: LinearPlant  # its states are the model's, in `units`; then commands that a signal shows
    units: Floats
    rest: Mapping[str, float]  # of each state and command


def linearise(task: "Task", changes: Mapping[str, Any]) -> Linearisation:
    """The nominal plant with these changes, at the rest nearest its start. Raises InputError."""
    task = task.fully_measured
    interface, probe = task.interface, Probe(task, changes)
    size, units = probe.size, probe.units
    references = [*map(interface.middle_of, interface.references)]
    point = rest_of(probe, interface, task.file.cost)
    slopes = _slopes_in_motion(probe, point) * units
    stepping, sensing = slopes[:size] / units[:size, np.newaxis], slopes[size:]
    whole = np.rint(stepping)
    stepping = np.where(np.abs(stepping - whole) < _ROUNDING, whole, stepping)
    A, B, C = _state_space(stepping, sensing / probe.spans[:, np.newaxis])

    signals = probe.after(point)[size:]
    names = [item.name for item in interface.observed] + interface.command_names
    trim = dict(zip(names, map(float, [*signals, *references, *point[size:]]), strict=True))
    starts = np.array([probe.shortest(start - point[:size]) for start in probe.starts()])
    starts = np.pad(starts / units[:size], ((0, 0), (0, len(A) - size)))
    imperfections = [task.imperfections[signal.name] for signal in interface.signals]
    offsets = [
        item.spreads["offset"].values if "offset" in item.spreads else [item.nominal["offset"]]
        for item in imperfections
    ]
    plant = LinearPlant(
        A=A,
        B=B / units[size:],
        C=C * probe.spans[:, np.newaxis],
        delays=[
            int(task.imperfections[name].nominal["delay_samples"])
            for name in interface.command_names
        ],
        trim=trim,
        noises=np.array(
            [np.hypot(f.nominal["noise"], f.nominal["step"] / 12**0.5) for f in imperfections]
        ),
        offsets=np.array([np.abs(values).max() / 3**0.5 for values in offsets]),
        starts=starts.T @ starts / len(starts),
    )
    rest = zip([*task.model.states, *interface.command_names], point.tolist(), strict=True)
    return Linearisation(plant, units[:size], dict(rest))


def process_noise(task: "Task", changes: Mapping[str, Any], linear: Linearisation) -> FloatTable:
    """The covariance of what the plant's own noise and the disturbances add to a step's state."""
    seen, B = task.fully_measured, linear.plant.B
    rest = np.array([*linear.rest.values()])
    pushes = Probe(seen, changes).noise_at(rest) / linear.units
    pushes = np.pad(pushes, ((0, 0), (0, len(B) - len(linear.units))))
    W = pushes.T @ pushes / max(len(pushes), 1)
    for name, column in zip(seen.interface.command_names, B.T, strict=True):
        # B is per unit of the command, and a disturbance is added after the drive's gain.
        if (item := task.file.disturbances.get(name)) and column.any():
            gain = seen.imperfections[name].nominal["gain"]
            W += item.variance / gain**2 * np.outer(column, column)
    return W


def _differences(
    function: Callable[[Floats], Floats], point: Floats, nudges: Floats
) -> list[Floats]:
    """Central: one across each nudge, half of it to each side."""
    return [function(point + by) - function(point - by) for by in np.diag(nudges / 2)]


def rest_of(probe: Probe, interface: Interface, cost: Cost) -> Floats:
    """The state and commands. First of all nothing moves; then the cost is as small as can be."""
    size, units = probe.size, probe.units
    references = [*map(interface.middle_of, interface.references)]
    terms, guess = cost.data(interface), np.append(probe.start, probe.bounds.mean(axis=0))
    is_command = [term.of >= len(interface.observed) for term in terms]
    scales = np.where(is_command, _COMMAND_PRICE, 1) * [t.per_scale * t.weight**0.5 for t in terms]
    turns = np.array([term.turn for term in terms])

    def errors(shifts: Floats, strictness: float) -> Floats:
        point = guess + shifts * units
        state, signals = np.split(probe.after(point), [size])
        operands = [*signals, *references, *point[size:], 0.0]
        priced = [operands[term.of] - operands[term.minus] - term.target for term in terms]
        moves = probe.shortest(state - point[:size]) / units[:size]
        return np.concatenate([strictness * moves, scales * shortest(np.array(priced), turns)])

    def slopes(shifts: Floats, strictness: float) -> FloatTable:
        nudges = np.full(len(units), _WIDE_NUDGE)
        changes = np.array(_differences(partial(errors, strictness=strictness), shifts, nudges))
        # Half a turn from its target, an angle's error jumps within the nudge.
        found = shortest(changes, np.pad(scales * turns, (size, 0))).T
        if not np.isfinite(found).all():
            raise InputError(
                "the plant has no derivative on the way from its start to a rest state"
            )
        return found / nudges

    shifts = np.zeros(len(units))
    for strictness in (1.0, 1e3, 1e6):
        if np.isfinite(errors(shifts, strictness)).all():
            options: Any = {"jac": slopes, "xtol": 1e-14, "gtol": 1e-14, "max_nfev": 100}
            shifts = scipy.optimize.least_squares(errors, shifts, args=(strictness,), **options).x
    if not np.abs(errors(shifts, 1.0)[:size]).max() <= _RESTLESS:
        raise InputError("near its nominal start, the plant has no rest state to linearise at")
    return guess + shifts * units


def _slopes_in_motion(probe: Probe, rest: Floats) -> FloatTable:
    """The mean of the slopes after a push each way, where dry friction is constant.

    At rest it would pass for strong damping. The push is the one whose slopes change least when it
    is doubled: the gentlest for a smooth plant, and else one that is clear of friction.
    """
    choices = []
    for reach in _PUSH_REACHES:
        choices.append(_slopes_after_pushes(probe, rest, reach))
        if any(_states_reached(scaled) == probe.size for scaled, _ in choices[-1]):
            break
    if not any(choices):
        raise InputError(
            "no command in its range moves the nominal plant from rest; check its friction and gain"
        )
    # Within backlash the slopes do not change either, but a part of the plant is cut off.
    most = max(_states_reached(scaled) for found in choices for scaled, _ in found)
    coupled = ([it for it in found if _states_reached(it[0]) == most] for found in choices)
    found = next(filter(None, coupled))
    gaps = [np.abs(ours - next_).max() for (ours, _), (next_, _) in pairwise(found)]
    return found[int(np.argmin(gaps or [0]))][1]


def _slopes_after_pushes(
    probe: Probe, rest: Floats, reach: float
) -> list[tuple[FloatTable, FloatTable]]:
    """For each push that moves the plant: those of the state in its units, and all of them."""
    size, units, found = probe.size, probe.units, []
    for push in _PUSHES:
        points = [_pushed(probe, rest, side * push, reach) for side in (-1, 1)]
        changes = [_differences(probe.after, point, _NUDGE * units) for point in points]
        sides = [np.transpose([*map(probe.shortest, side)]) / (_NUDGE * units) for side in changes]
        scaled = [side[:size] * units / units[:size, np.newaxis] for side in sides]
        if np.isfinite(sides).all() and all(np.abs(s[:, size:]).max() > _RESTLESS for s in scaled):
            found.append((np.mean(scaled, axis=0), np.mean(sides, axis=0)))
    return found


def _states_reached(stepping: FloatTable) -> int:
    """From the commands, along the entries of [A B] that are not zero."""
    size, links = len(stepping), np.abs(stepping) > 10 * _ROUNDING
    is_reached = np.arange(stepping.shape[1]) >= size
    for _ in range(size):
        is_reached[:size] |= (links & is_reached).any(axis=1)
    return int(is_reached[:size].sum())


def _pushed(probe: Probe, rest: Floats, fraction: float, reach: float) -> Floats:
    """Each command is pushed by another amount, so that their differences move something too."""
    size, spans = probe.size, probe.units[probe.size :]
    pushes = fraction * spans * np.linspace(1, 0.4, len(spans))
    low, high = probe.bounds + 2 * _NUDGE * np.outer([1, -1], spans)
    point, at_rest = (
        np.append(rest[:size], np.clip(rest[size:] + pushes, low, high)),
        probe.after(rest),
    )
    for _ in range(_PUSH_STEPS):
        moved = probe.after(point)
        point[:size] = moved[:size]
        if not (np.abs(probe.shortest(moved - at_rest))[size:] < reach * probe.spans).all():
            break
    return point


def _state_space(stepping: FloatTable, sensing: FloatTable) -> tuple[FloatTable, ...]:
    """A, B and C, from the slopes of the next state and signals: [A B] and C [A B].

    A command that shows in a signal at once becomes a state.
    """
    size, count = len(stepping), stepping.shape[1] - len(stepping)
    C = np.linalg.lstsq(stepping.T, sensing.T, rcond=_ROUNDING)[0].T
    largest = np.abs(sensing).max(axis=1, keepdims=True)
    if (np.abs(sensing - C @ stepping) > _RESTLESS * largest).any():
        stepping = np.vstack([stepping, np.eye(size + count)[size:]])
        C = np.linalg.lstsq(stepping.T, sensing.T, rcond=_ROUNDING)[0].T
    A = np.pad(stepping[:, :size], ((0, 0), (0, len(stepping) - size)))
    return A, stepping[:, size:], C * (np.abs(C) > 10 * _ROUNDING * largest)
