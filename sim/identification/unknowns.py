"""The numbers that a fit may move, and how far it expects to."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from ...controller.support import InputError, Model, unknown
from ..engine import DriveFlaws, Parameters, SensorFlaws, Spread
from ..task import Task
from .entries import Entries

MOST_UNKNOWNS = 60
EARLIER_COMMAND = "the command before the log"
_LINEAR_BELOW = 0.1  # of a guess


class Role(Enum):
    SOUGHT = auto()  # the task is unsure of it
    STATED = auto()  # the task gives one number, which stands unless the log contradicts it
    PASSING = auto()  # its value in this log says nothing of the next, as with a set point
    NOISE = auto()


@dataclass(frozen=True)
class Unknown:
    """Its place is `asinh(value / knee)`: it moves by factors when large, and evenly near zero."""

    name: str  # as in a task file: cart_mass_kg, or angle.offset
    role: Role
    guess: float
    knee: float
    low: float = -math.inf
    high: float = math.inf
    spread: Spread | None = None

    @property
    def is_imperfection(self) -> bool:
        return "." in self.name

    def place(self, value: float) -> float:
        return math.asinh(value / self.knee)

    def value(self, place: float) -> float:
        return min(max(self.knee * math.sinh(min(max(place, -50), 50)), self.low), self.high)


def unknowns_of(
    task: Task, signals: Sequence[str], free: Sequence[str], keep: Sequence[str]
) -> list[Unknown]:
    """The plant's numbers, then the drive's and the sensors'. Raises InputError."""
    plant, entries = list(_of_the_plant(task)), Entries(task).given
    plant += [_around(name, value, None) for name, value in entries.items()]
    found, command = [*plant, *_imperfections(task, signals)], task.interface.command
    names = [item.name for item in found if item.role != Role.PASSING] + [delay_name(task)]
    names += [f"{name}.noise" for name in signals]
    for name in (*free, *keep):
        if name not in names:
            raise unknown("parameter", name, names)
        if name in free and name in keep:
            raise InputError(f"{name} cannot be both fitted and kept")
    # A matrix's zeros and ones are its structure.
    held = [name for name, value in entries.items() if value in (0, 1) and name not in free]
    # A plant with no spread at all holds first guesses.
    are_guesses = not free and not any(item.role == Role.SOUGHT for item in plant)

    def with_role(item: Unknown) -> Unknown:
        if item.name in keep:
            return replace(item, role=Role.PASSING)
        if item.name in free or (are_guesses and item in plant and item.role == Role.STATED):
            return replace(item, role=Role.SOUGHT)
        return item

    found = [with_role(item) for item in found if item.spread or item.name not in (*keep, *held)]
    if len(found) > MOST_UNKNOWNS:
        raise InputError(
            f"a fit takes up to {MOST_UNKNOWNS} numbers, and this task has {len(found)}; "
            "keep those that are known"
        )
    reach = float(np.ptp(command.span))
    return [*found, Unknown(EARLIER_COMMAND, Role.PASSING, command.safe, reach, *command.span)]


def delay_name(task: Task) -> str:
    return f"{task.interface.command.name}.delay_samples"


def _of_the_plant(task: Task) -> Iterator[Unknown]:
    parameters, model = task.parameters(), task.model
    for name, value in parameters.nominal.items():
        # Where states can be set, the log gives their start; and it gives a set point anyway.
        is_logged = (model.states and name.startswith("start_")) or name in task.outputs
        rules = model.schema.model_fields[name].metadata
        is_whole = any(hasattr(rule, "multiple_of") for rule in rules)
        if not isinstance(value, float) or is_logged or is_whole:
            continue
        item = _in_schema(name, parameters, model.schema)
        ends = item.spread.values if item.spread else (value,)
        if name in model.scenario:
            item = replace(item, role=Role.PASSING)
        elif min(ends) >= 0 < max(ends):  # a mass or a drag does not change its sign
            item = replace(item, low=max(item.low, 1e-3 * item.knee * (min(ends) > 0)))
        yield item


def _imperfections(task: Task, signals: Sequence[str]) -> Iterator[Unknown]:
    interface, command, flaws = task.interface, task.interface.command, task.flaws
    if task.model.has_drive:
        yield _in_schema(f"{command.name}.gain", flaws[command.name], DriveFlaws)
        size = 0.1 * float(np.ptp(command.span))
        yield _in_schema(f"{command.name}.dead_band", flaws[command.name], DriveFlaws, size)
    for name in signals:
        size = 0.05 * float(np.ptp(interface.span(name)))
        yield _in_schema(f"{name}.offset", flaws[name], SensorFlaws, size)


def _in_schema(name: str, given: Parameters, schema: type[Model], size: float = 1.0) -> Unknown:
    key = name.rpartition(".")[2]
    item = _around(name, given.nominal[key], given.spreads.get(key), size)
    for rule in schema.model_fields[key].metadata:
        low, high = getattr(rule, "ge", item.low), getattr(rule, "le", item.high)
        item = replace(item, low=float(low), high=float(high))
    return item


def _around(name: str, guess: float, spread: Spread | None, size_of_zero: float = 1.0) -> Unknown:
    ends = spread.values if spread else (guess,)
    if min(ends) <= 0 <= max(ends):
        knee = max(map(abs, ends)) or size_of_zero
    else:
        knee = _LINEAR_BELOW * abs(guess)
    return Unknown(name, Role.SOUGHT if spread else Role.STATED, guess, knee, spread=spread)
