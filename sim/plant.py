"""The side of the episode loop that is controlled: a simulation, or a rig behind a link."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from numba.core.types import float64
from pydantic import Field, create_model, model_validator

from ..controller import Command, InputError
from ..controller.compiled import Bytes, Floats, Random, Struct
from ..controller.discovery import find_module
from ..controller.schema import Model, NonNegative, Number, Positive, Rising
from .parameters import Parameters

COST = "cost"  # the name of an output that prices the step just taken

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
    subclass that adds `period_s`, and the machine's state with defaults. A model whose very shape
    depends on its parameters overrides the methods instead.
    """

    parameters: type[Struct] | type[Model]
    state: type[Struct]
    outputs: Mapping[str, str]  # names and units, in the order that the kernels write them
    command_unit: str
    reset: Reset
    step: Step
    command_range: tuple[float, float] = (-math.inf, math.inf)
    check: Callable[[Any], None] | None = None  # raises InputError for parameters that conflict
    scenario: tuple[str, ...] = ()  # the parameters that say what happens, not what the machine is
    states: Mapping[str, State] = field(default_factory=dict)  # for linearising
    tallies: tuple[str, ...] = ()  # the outputs whose last values sum up an episode
    penalised_above: Mapping[str, float] = field(default_factory=dict)  # to mark in plots

    def outputs_of(self, nominal: Mapping[str, Any]) -> Mapping[str, str]:
        return self.outputs

    def tallies_of(self, nominal: Mapping[str, Any]) -> tuple[str, ...]:
        return self.tallies

    def new_state(self, nominal: Mapping[str, Any], period_s: float, steps: int) -> Struct:
        """For episodes of this many steps."""
        return self.state(**nominal, period_s=period_s)

    def check_command(self, nominal: Mapping[str, Any], command: Command) -> None:
        low, high = self.command_range
        if command.span[0] < low or command.span[1] > high:
            raise InputError(f"the plant takes only {low:g} to {high:g}")

    def task_defaults(self, parameters: Parameters, given: Mapping[str, Any]) -> dict[str, Any]:
        """The keys that a task file with this plant may leave out. `given` is not validated yet."""
        return {}

    def parse(self, table: Mapping[str, Any], within: str = "plant") -> Parameters:
        given = {name: value for name, value in table.items() if name != "model"}
        return Parameters.parse(self.schema, given, within)

    @cached_property
    def schema(self) -> type[Model]:
        if issubclass(self.parameters, Model):
            return self.parameters
        fields: dict[str, Any] = {
            name: (annotation, self.parameters.defaults.get(name, ...))
            for name, annotation in self.parameters.__annotations__.items()
        }
        check = self.check or (lambda parameters: None)
        validator: Any = model_validator(mode="after")(lambda given: check(given) or given)
        return create_model(
            "Parameters", __base__=Model, __validators__={"check": validator}, **fields
        )


def find_plant_model(table: Mapping[str, Any]) -> PlantModel:
    """The model that a task's [plant] names. Raises InputError."""
    if "model" not in table:
        raise InputError('plant.model: this key is required, as in model = "cart_pole"')
    return find_module(f"{__package__}.plants", "plant", str(table["model"])).MODEL
