"""The side of the episode loop that is controlled: a simulation, or a rig behind a link."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, NamedTuple

import numpy as np
from numba.core.types import float64
from pydantic import Field, create_model, model_validator

from ...controller import Command, InputError
from ...controller.design import Plant, Reset, Step
from ...controller.jit import Bytes, Struct, slot_within
from ...controller.support import (
    Model,
    NonNegative,
    Number,
    Positive,
    Rising,
    digest_of,
    find_module,
)
from .parameters import Parameters

COST = "cost"  # the name of an output that prices the step just taken

# Parameters that are lists. The Numba type lets a struct hold them.
PositiveList = Annotated[tuple[Positive, ...], Field(min_length=1), float64[::1]]
NonNegativeList = Annotated[tuple[NonNegative, ...], Field(min_length=1), float64[::1]]
RisingList = Annotated[Rising[Number], float64[::1]]


class State(NamedTuple):
    """A state variable."""

    field: str  # as `slot_of` knows it
    rate_of: str = ""  # the output whose rate it is, if any


def array_states(name: str, field: str, *shape: int) -> dict[str, State]:
    """One for each element of an array in a struct: NAME_1_1, NAME_1_2 and so on."""
    return {
        "_".join([name, *(str(i + 1) for i in index)]): State(f"{field}[{flat}]")
        for flat, index in enumerate(np.ndindex(shape))
    }


Digests = tuple[tuple[str, str], ...]  # each after its file's name, which outlasts a move


class UnnamedPlantError(InputError):
    """A plant would run code, and its task came from a stored file rather than from the user."""


class SlowPlantWarning(UserWarning):
    """Something in a user's plant keeps it out of vector lanes. It still runs."""


@dataclass(kw_only=True, eq=False)
class PlantModel(ABC):
    """A kind of simulated machine: one file in `plants/`.

    That file sets `MODEL` to a `BuiltIn`. If the task file shapes the machine, it has a function
    `model_for(given, folder)` instead, with the arguments of `find_plant_model`.
    """

    parameters: type[Struct] | type[Model]  # whose annotations validate what a task file gives
    outputs: Mapping[str, str]  # names and units, in the order that the plant writes them
    command_units: tuple[str, ...]  # of each that it takes, in order
    command_range: tuple[float, float] = (-math.inf, math.inf)
    check: Callable[[Any], None] | None = None  # raises InputError for parameters that conflict
    scenario: tuple[str, ...] = ()  # the parameters that say what happens, not what the machine is
    states: Mapping[str, State] = field(default_factory=dict)  # see `state_slots`
    why_no_states: str = "its plant has no state"
    suits_ekf: bool = True  # its step is smooth in its state, and the state is quick to set
    tallies: tuple[str, ...] = ()  # the outputs whose last values sum up an episode
    penalised_above: Mapping[str, float] = field(default_factory=dict)  # to mark in plots
    end_stops: tuple[str, ...] = ()  # the outputs whose travel ends in a crash on a real machine
    has_drive: bool = True  # or else its command is a choice, which no gain can scale
    effect_parts: int = 0  # of a period, if a task may add a lag or friction to it
    fixed_keys: tuple[str, ...] = ("model",)  # of [plant], which are no parameters
    file: str = ""  # that holds the plant, as the task writes it
    other_files: tuple[Path, ...] = ()  # of the user's, that its code imports or reads
    digests: Digests = ()  # of all those files, as they were when it was loaded
    runs_code: bool = False  # so that only a task that the user names can load it

    @abstractmethod
    def new_plant(self, nominal: Mapping[str, Any], period_s: float, steps: int) -> Plant:
        """For episodes of this many steps."""

    @abstractmethod
    def slot_of(self, name: str) -> int:
        """Where a parameter or a state lies in a plant's memory, viewed as floats."""

    @property
    def state_slots(self) -> list[int]:
        """The state vector is `memory.view(np.float64)[state_slots]`, to be read or set.

        Set it after `reset` or between steps. With the parameters, the time since `reset`, the
        commands and the noise, it decides all that follows. A state that has an output's name
        is that output. It is empty if the plant hides its state: see `check_states`.
        """
        return [self.slot_of(state.field) for state in self.states.values()]

    def check_states(self, purpose: str) -> None:
        """Raises InputError if the plant hides its state. `purpose` is as in "an LQR"."""
        if not self.states:
            raise InputError(f"{purpose} needs the plant's state, but {self.why_no_states}")

    def files(self, folder: Path | None) -> list[Path]:
        """All of the user's that it is made from: code or an FMU, and data."""
        named = [folder / self.file] if folder and self.file else []
        return [*named, *self.other_files]

    def explain(self, error: Exception) -> None:
        """If the plant raised this, raise an InputError that says more."""
        return

    def silence(self, memory: Bytes) -> None:
        """Turn off the noise that disturbs a plant, if that can be done."""
        return

    def outputs_of(self, nominal: Mapping[str, Any]) -> Mapping[str, str]:
        return self.outputs

    def tallies_of(self, nominal: Mapping[str, Any]) -> tuple[str, ...]:
        return self.tallies

    def range_of(self, index: int) -> tuple[float, float]:
        """What the plant can take of one of the task's commands."""
        return self.command_range

    def check_command(self, nominal: Mapping[str, Any], index: int, command: Command) -> None:
        low, high = self.range_of(index)
        if command.span[0] < low or command.span[1] > high:
            raise InputError(f"the plant takes only {low:g} to {high:g}")

    def check_learnable(self, nominal: Mapping[str, Any], commands: Sequence[Command]) -> None:
        """Raises InputError if its parameters alone show that training is in vain."""
        return

    def task_defaults(self, parameters: Parameters, given: Mapping[str, Any]) -> dict[str, Any]:
        """The keys that a task file with this plant may leave out. `given` is not validated yet."""
        return {}

    def parse(
        self,
        table: Mapping[str, Any],
        changes: Mapping[str, Any] | None = None,
        within: str = "plant",
    ) -> Parameters:
        given = {name: value for name, value in table.items() if name not in self.fixed_keys}
        changed = {name: value for name, value in (changes or {}).items() if name != "model"}
        return Parameters.parse(self.schema, given | changed, within)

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


@dataclass(kw_only=True, eq=False)
class BuiltIn(PlantModel):
    """Two kernels, and the struct that they work in.

    `state` is a subclass of `parameters` that adds `period_s`, and the machine's state with
    defaults. A model whose very shape depends on its parameters overrides the methods instead.
    Arrays that hold `states` come before any whose size varies, so that they lie where they do in
    `specimen`.
    """

    state: type[Struct]
    reset: Reset
    step: Step
    specimen: Struct | None = None  # any instance of `state`

    def new_state(self, nominal: Mapping[str, Any], period_s: float, steps: int) -> Struct:
        return self.state(**nominal, period_s=period_s)

    def new_plant(self, nominal: Mapping[str, Any], period_s: float, steps: int) -> Plant:
        return Plant(
            self.reset, self.step, self.new_state(nominal, period_s, steps).memory, self.state
        )

    def slot_of(self, name: str) -> int:
        path, _, index = name.removesuffix("]").partition("[")
        if index and self.specimen:
            return slot_within(self.specimen.memory, attrgetter(path)(self.specimen)) + int(index)
        return self.state.slot_of(name)


def find_plant_module(name: str) -> ModuleType:
    return find_module("plant", name, "rigloop.sim.plants", "rigloop.sim.scheduling.plants")


def find_plant_model(given: Mapping[str, Any], folder: Path | None) -> PlantModel:
    """The model that a task's [plant] names. `given` is the whole task, not validated yet.

    Its files are relative to `folder`. Without one, no code of the user's runs. Raises InputError.
    """
    table = given.get("plant")
    if not isinstance(table, dict):
        raise InputError('it needs a [plant] table with a model, as in model = "cart_pole"')
    if "model" not in table:
        raise InputError('plant.model: this key is required, as in model = "cart_pole"')
    module = find_plant_module(str(table["model"]))
    if not hasattr(module, "model_for"):
        return module.MODEL
    model: PlantModel = module.model_for(given, folder)
    model.digests = digests_of({str(path): path.read_bytes() for path in model.files(folder)})
    return model


def digests_of(files: Mapping[str, bytes]) -> Digests:
    """By which sweeps and checkpoints notice an edit to a plant."""
    return tuple((Path(path).name, digest_of(contents)) for path, contents in files.items())
