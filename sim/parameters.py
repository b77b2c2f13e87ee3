"""A plant's parameters as a task gives them: fixed, or varied from one episode to the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from ..controller.compiled import Bytes, Floats, Random, Struct, kernel, uniform
from ..controller.errors import InputError
from ..controller.schema import Interval, Model, Number
from .plant import Plant, PlantModel


class Spread(Model):
    """Drawn evenly `between` two numbers, or `each` of a list in turn."""

    between: Interval | None = None
    each: Annotated[tuple[Number, ...], Field(min_length=1)] | None = None

    @property
    def values(self) -> tuple[float, ...]:
        return self.between or self.each or ()

    @property
    def nominal(self) -> float:
        return float(np.median(self.values))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.between is None) == (self.each is None):
            raise InputError("give either between or each")
        return self


class Draw(Struct):
    slot: int  # where the parameter lies in the plant's memory
    in_turn: int
    values: Floats


@dataclass(frozen=True)
class PlantSetup:
    model: PlantModel
    nominal: Mapping[str, Any]
    spreads: Mapping[str, Spread]

    @classmethod
    def parse(cls, model: PlantModel, given: Mapping[str, Any], within: str) -> Self:
        """Raises InputError unless every value that can be drawn is valid."""
        spreads = {
            name: Spread.parse(value, f"{within}.{name}")
            for name, value in given.items()
            if isinstance(value, dict)
        }
        centre = {**given, **{name: spread.nominal for name, spread in spreads.items()}}
        nominal = model.schema.parse(centre, within)
        for name, spread in spreads.items():
            for extreme in (min(spread.values), max(spread.values)):
                model.schema.parse(centre | {name: extreme}, within)
        if model.check:
            model.check(nominal)
        return cls(model, dict(nominal), spreads)

    def plant(self, period_s: float) -> Plant:
        state = self.model.state(**self.nominal, period_s=period_s)
        return Plant(self.model.reset, self.model.step, state.memory)

    def draws(self) -> list[Draw]:
        # In the model's order, so that moving a line of the task file changes nothing.
        return [
            Draw(
                slot=self.model.state.slot_of(name),
                in_turn=self.spreads[name].each is not None,
                values=np.array(self.spreads[name].values),
            )
            for name in self.nominal
            if name in self.spreads
        ]


@kernel
def draw_parameters(draws: Sequence[Draw], random: Random, episode: int, plant: Bytes) -> None:
    """Lists take turns like an odometer's wheels, so that every combination comes up."""
    slots = plant.view(np.float64)
    for draw in draws:
        values = draw.values
        if draw.in_turn:
            slots[draw.slot] = values[episode % len(values)]
            episode //= len(values)
        else:
            slots[draw.slot] = values[0] + (values[1] - values[0]) * uniform(random)
