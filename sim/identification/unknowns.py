"""Parameterisation: the numbers that a fit may move, with their guesses, scales and bounds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from ...controller.support import InputError, Model, unknown
from ..engine import DriveImperfections, Parameters, SensorImperfections, Spread
from ..plants import EffectNames
from ..task import Task
from .matrix_entries import MatrixEntries

MOST_UNKNOWNS = 60
_LINEAR_BELOW = 0.1  # of a guess


class Role(Enum):
    UNCERTAIN = auto()  # the task is unsure of it
    STATED = auto()  # the task gives one number, which stands unless the log contradicts it
    NUISANCE = auto()  # its value in this log says nothing of the next, as with a set point
    NOISE = auto()


@dataclass(frozen=True)
class Unknown:
    """Its coordinate is asinh(value / scale): logarithmic when large, and linear near zero."""

    name: str  # as in a task file: cart_mass_kg, or angle.offset
    role: Role
    guess: float
    scale: float
    low: float = -math.inf
    high: float = math.inf
    spread: Spread | None = None
    is_whole: bool = False  # so it stays where it is, and only widens the others' intervals

    @property
    def is_imperfection(self) -> bool:
        return "." in self.name

    @property
    def differs_with_zeroing(self) -> bool:
        """An offset's spread is real, so one log cannot narrow it."""
        return self.name.endswith(".offset") and self.spread is not None

    @property
    def bounds(self) -> tuple[float, float]:
        """Of its coordinate."""
        return self.coordinate(self.low), self.coordinate(self.high)

    def coordinate(self, value: float) -> float:
        return math.asinh(value / self.scale)

    def value(self, x: float) -> float:
        return min(max(self.scale * math.sinh(min(max(x, -50), 50)), self.low), self.high)


def unknowns_of(
    task: Task, signals: Sequence[str], free: Sequence[str], keep: Sequence[str]
) -> list[Unknown]:
    """The plant's numbers, then the drives' and the sensors'. Raises InputError."""
    plant, entries = list(_of_the_plant(task)), MatrixEntries(task).given
    plant += [_around(name, value, None) for name, value in entries.items()]
    found = [*plant, *_imperfections(task, signals)]
    names = [item.name for item in found if item.role != Role.NUISANCE] + delay_names(task)
    names += [f"{name}.noise" for name in signals]
    effects = map(EffectNames.of, task.interface.command_names)
    addable = [name for item in effects for name in (item.lag_s, item.friction)]
    for name in (*free, *keep):
        if name not in (names + addable if name in keep else names):
            raise unknown("parameter", name, names)
        if name in free and name in keep:
            raise InputError(f"{name} cannot be both fitted and kept")
    # A matrix's zeros and ones are its structure.
    structural = [name for name, value in entries.items() if value in (0, 1) and name not in free]
    # A plant with no spread at all holds first guesses.
    are_guesses = not free and not any(item.role == Role.UNCERTAIN for item in plant)

    def with_role(item: Unknown) -> Unknown:
        if item.name in keep:
            return replace(item, role=Role.NUISANCE)
        if item.name in free or (are_guesses and item in plant and item.role == Role.STATED):
            return replace(item, role=Role.UNCERTAIN)
        return item

    found = [
        with_role(item) for item in found if item.spread or item.name not in (*keep, *structural)
    ]
    if len(found) > MOST_UNKNOWNS:
        raise InputError(
            f"a fit takes up to {MOST_UNKNOWNS} numbers, and this task has {len(found)}; "
            "keep those that are known"
        )
    return found + [
        Unknown(earlier_name(item.name), Role.NUISANCE, item.safe, np.ptp(item.span), *item.span)
        for item in task.interface.commands
    ]


def delay_names(task: Task) -> list[str]:
    return [f"{name}.delay_samples" for name in task.interface.command_names]


def earlier_name(command: str) -> str:
    return f"{command} before the log"


def noise_name(signal: str) -> str:
    return f"{signal} noise"


def process_noise_name(state: str) -> str:
    return f"{state} process noise"


def filtered_states(task: Task) -> list[str]:
    """Those that the Kalman filter corrects. With none, the plant runs free from its own start."""
    return list(task.model.states) if task.model.suits_ekf else []


def _of_the_plant(task: Task) -> Iterator[Unknown]:
    parameters, model, states = task.parameters(), task.model, filtered_states(task)
    for name, value in parameters.nominal.items():
        # Where states are filtered, the log gives their start; and it gives a set point anyway.
        is_logged = (states and name.startswith("start_")) or name in task.outputs
        rules = model.schema.model_fields[name].metadata
        is_whole = any(hasattr(rule, "multiple_of") for rule in rules)
        if not isinstance(value, float) or is_logged or is_whole:
            continue
        item = _in_schema(name, parameters, model.schema)
        ends = item.spread.values if item.spread else (value,)
        if name in model.scenario:
            item = replace(item, role=Role.NUISANCE)
        elif min(ends) >= 0 < max(ends):  # a mass or a drag does not change its sign
            item = replace(item, low=max(item.low, 1e-3 * item.scale * (min(ends) > 0)))
        yield item


def _imperfections(task: Task, signals: Sequence[str]) -> Iterator[Unknown]:
    interface, imperfections = task.interface, task.imperfections
    for command in interface.commands if task.model.has_drive else ():
        yield _in_schema(f"{command.name}.gain", imperfections[command.name], DriveImperfections)
        scale = 0.1 * float(np.ptp(command.span))
        yield _in_schema(
            f"{command.name}.dead_band", imperfections[command.name], DriveImperfections, scale
        )
        yield _in_schema(
            f"{command.name}.offset", imperfections[command.name], DriveImperfections, scale
        )
    for name in signals:
        scale = 0.05 * float(np.ptp(interface.span(name)))
        yield _in_schema(f"{name}.offset", imperfections[name], SensorImperfections, scale)


def _in_schema(name: str, given: Parameters, schema: type[Model], scale: float = 1.0) -> Unknown:
    key = name.rpartition(".")[2]
    item = _around(name, given.nominal[key], given.spreads.get(key), scale)
    for rule in schema.model_fields[key].metadata:
        low, high = getattr(rule, "ge", item.low), getattr(rule, "le", item.high)
        item = replace(item, low=float(low), high=float(high))
    return item


def _around(name: str, guess: float, spread: Spread | None, scale_of_zero: float = 1.0) -> Unknown:
    ends = spread.values if spread else (guess,)
    if min(ends) <= 0 <= max(ends):
        scale = max(map(abs, ends)) or scale_of_zero
    else:
        scale = _LINEAR_BELOW * abs(guess)
    return Unknown(name, Role.UNCERTAIN if spread else Role.STATED, guess, scale, spread=spread)
