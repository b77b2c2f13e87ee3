"""Numbers as a task gives them: fixed, or varied from one episode to the next."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Final, Self

import numpy as np
from pydantic import Field, model_validator

from ...controller.jit import Floats, Random, Struct, kernel, uniform
from ...controller.support import InputError, Interval, Model, Number


class Spread(Model):
    """Drawn evenly `between` two numbers, or `each` of a list in turn."""

    between: Interval | None = None
    each: Annotated[tuple[Number, ...], Field(min_length=1)] | None = None

    @property
    def values(self) -> tuple[float, ...]:
        return self.between or self.each or ()

    @property
    def nominal(self) -> float:
        """The middle of a range, or the middle value of a list."""
        ordered = sorted(self.values)
        return ordered[(len(ordered) - 1) // 2] if self.each else sum(ordered) / 2

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.between is None) == (self.each is None):
            raise InputError("give either between or each")
        return self


class Draw(Struct):
    slot: Final[int]  # where the number goes
    in_turn: Final[int]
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
        for name, spread in spreads.items():
            for extreme in (min(spread.values), max(spread.values)):
                schema.parse(centre | {name: extreme}, within)
        return cls(dict(nominal), spreads)

    def draws(self, slot_of: Callable[[str], int]) -> list[Draw]:
        # In the schema's order, so that moving a line of the task file changes nothing.
        return [
            Draw(
                slot=slot_of(name),
                in_turn=self.spreads[name].each is not None,
                values=np.array(self.spreads[name].values),
            )
            for name in self.nominal
            if name in self.spreads
        ]


@kernel
def draw_parameters(draws: Sequence[Draw], random: Random, turn: int, slots: Floats) -> int:
    """Lists take turns like an odometer's wheels. Returns the turn of the next wheel."""
    for draw in draws:
        values = draw.values
        if draw.in_turn:
            slots[draw.slot] = values[turn % len(values)]
            turn //= len(values)
        else:
            slots[draw.slot] = values[0] + (values[1] - values[0]) * uniform(random)
    return turn
