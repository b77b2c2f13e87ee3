"""Numbers as a task gives them: fixed, or varied from one episode to the next."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Final, Self

import numpy as np
from pydantic import Field, model_validator

from ...controller.jit import Floats, Random, Struct, kernel, uniform
from ...controller.support import InputError, Interval, Model, Number


class Spread(Model):
    """Drawn evenly `between` two numbers; `each` of a list in turn; or from a `joint` list.

    An episode draws one place, and takes the value at that place from all of a task's joint lists.
    """

    between: Interval | None = None
    each: Annotated[tuple[Number, ...], Field(min_length=1)] | None = None
    joint: Annotated[tuple[Number, ...], Field(min_length=1)] | None = None

    @property
    def values(self) -> tuple[float, ...]:
        return self.between or self.each or self.joint or ()

    @property
    def nominal(self) -> float:
        """The middle of a range, the middle value of a list, or the first of a joint one."""
        if self.joint:
            return self.joint[0]
        ordered = sorted(self.values)
        return ordered[(len(ordered) - 1) // 2] if self.each else sum(ordered) / 2

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.between, self.each, self.joint].count(None) != 2:
            raise InputError("give one of between, each and joint")
        return self


class Draw(Struct):
    slot: Final[int]  # where the number goes
    in_turn: Final[int]
    is_joint: Final[int]
    values: Floats


@dataclass(frozen=True)
class Parameters:
    nominal: Mapping[str, Any]
    spreads: Mapping[str, Spread]

    @classmethod
    def parse(cls, schema: type[Model], given: Mapping[str, Any], within: str) -> Self:
        """Raises InputError unless every value that can be drawn is valid."""
        numbers = [name for name, field in schema.model_fields.items() if field.annotation is float]
        spreads = {}
        for name in numbers:
            if isinstance(given.get(name), list):
                raise InputError(f"{within}.{name}: to vary it, write {{ between = [low, high] }}")
            if isinstance(given.get(name), dict):
                spreads[name] = Spread.parse(given[name], f"{within}.{name}")
        centre = {**given, **{name: spread.nominal for name, spread in spreads.items()}}
        nominal = schema.parse(centre, within)
        joint = {name: spread.joint for name, spread in spreads.items() if spread.joint}
        check_joint((f"{within}.{name}", spreads[name]) for name in joint)
        for together in zip(*joint.values(), strict=True):
            schema.parse(centre | dict(zip(joint, together, strict=True)), within)
        for name, spread in spreads.items():
            for extreme in () if spread.joint else (min(spread.values), max(spread.values)):
                schema.parse(centre | {name: extreme}, within)
        return cls(dict(nominal), spreads)

    def values_of(self, name: str) -> tuple[float, ...]:
        """All that a number may be; of a range, its ends."""
        return self.spreads[name].values if name in self.spreads else (self.nominal[name],)

    def draws(self, slot_of: Callable[[str], int]) -> list[Draw]:
        # In the schema's order, so that moving a line of the task file changes nothing.
        return [
            Draw(
                slot=slot_of(name),
                in_turn=self.spreads[name].each is not None,
                is_joint=self.spreads[name].joint is not None,
                values=np.array(self.spreads[name].values),
            )
            for name in self.nominal
            if name in self.spreads
        ]


def check_joint(spreads: Iterable[tuple[str, Spread]]) -> None:
    """Each comes after its key. Raises InputError unless all joint lists are equally long."""
    keys = {len(spread.joint): key for key, spread in spreads if spread.joint}
    if len(keys) > 1:
        lengths = " and ".join(f"{key} has {length}" for length, key in keys.items())
        raise InputError(f"joint lists need one value for each plant, but {lengths}")


def each_number(given: Any, move: Callable[[float], float]) -> Any:
    """Of a value in the form of a task file: a number, a list, or a spread."""
    if isinstance(given, Mapping):
        return {key: each_number(value, move) for key, value in given.items()}
    return tuple(map(move, given)) if isinstance(given, tuple | list) else move(given)


@kernel
def draw_parameters(
    draws: Sequence[Draw], random: Random, turn: int, place: float, slots: Floats
) -> int:
    """Lists take turns like an odometer's wheels. Returns the turn of the next wheel.

    `place` is how far along the joint lists this episode's values lie, from 0 to below 1.
    """
    for draw in draws:
        values = draw.values
        if draw.in_turn:
            slots[draw.slot] = values[turn % len(values)]
            turn //= len(values)
        elif draw.is_joint:
            slots[draw.slot] = values[int(place * len(values))]
        else:
            slots[draw.slot] = values[0] + (values[1] - values[0]) * uniform(random)
    return turn
