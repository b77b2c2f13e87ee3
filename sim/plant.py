"""The side of the episode loop that is controlled: a simulation, or a rig behind a link."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from numba.core.types import float64
from pydantic import Field, create_model, model_validator

from ..controller.compiled import Bytes, Floats, Random, Struct
from ..controller.discovery import find_module
from ..controller.schema import Model, NonNegative, Number, Positive, Rising

Reset = Callable[[Bytes, Random, Floats], None]
Step = Callable[[Bytes, Random, float, Floats], int]

# Parameters that are lists. The Numba type lets a struct hold them.
PositiveList = Annotated[tuple[Positive, ...], Field(min_length=1), float64[::1]]
NonNegativeList = Annotated[tuple[NonNegative, ...], Field(min_length=1), float64[::1]]
RisingList = Annotated[Rising[Number], float64[::1]]


class Plant(NamedTuple):
    """Two functions and the memory that they work in. Both fill `outputs`.

    `reset(memory, random, outputs)` starts an episode. `step(memory, random, command, outputs)`
    holds the command for one period and returns a Status. The loop itself checks limits and time.
    """

    reset: Reset
    step: Step
    memory: Bytes


class State(NamedTuple):
    """An output that is a state variable, and is zero at rest."""

    field: str  # of the model's struct
    rate_of: str = ""  # the output whose rate it is, if any


@dataclass(frozen=True)
class PlantModel:
    """A kind of simulated machine: one file in `plants/`, which sets `MODEL` to one of these.

    A task file gives the fields of `parameters`, which their annotations validate. `state` is a
    subclass that adds `period_s`, and the machine's state with defaults.
    """

    parameters: type[Struct]
    state: type[Struct]
    outputs: Mapping[str, str]  # names and units, in the order that the kernels write them
    command_unit: str
    reset: Reset
    step: Step
    command_range: tuple[float, float] = (-math.inf, math.inf)
    check: Callable[[Any], None] | None = None  # raises InputError for parameters that conflict
    scenario: tuple[str, ...] = ()  # the parameters that say what happens, not what the machine is
    states: Mapping[str, State] = field(default_factory=dict)  # for linearising

    @cached_property
    def schema(self) -> type[Model]:
        fields: dict[str, Any] = {
            name: (annotation, self.parameters.defaults.get(name, ...))
            for name, annotation in self.parameters.__annotations__.items()
        }
        check = self.check or (lambda parameters: None)
        validator: Any = model_validator(mode="after")(lambda given: check(given) or given)
        return create_model(
            "Parameters", __base__=Model, __validators__={"check": validator}, **fields
        )


def find_plant_model(name: str) -> PlantModel:
    return find_module(f"{__package__}.plants", "plant", name).MODEL
