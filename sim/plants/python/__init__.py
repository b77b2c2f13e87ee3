"""A plant that the user writes as one Python function. See `docs/plants.md`."""

import inspect
import warnings
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from ....controller import InputError
from ....controller.jit import Bytes, NoLanesError, Obstacle, Struct
from ....controller.support import Count, Number, unknown
from ...engine import Plant, SlowPlantWarning
from ...task import TaskFile
from .._effects import EffectKeys, effect_parts
from .._own import Names, OwnModel, check_distinct, find_code, parse_keys, start_of
from .checker import MAX_SUBSTEPS, Checker
from .equations import Equations, is_noise
from .source import Source, error_in
from .stepping import RESERVED


class _Keys(EffectKeys):
    model: str
    derivatives: str | None = None
    step: str | None = None
    states: Names
    substeps: Annotated[Count, Field(le=MAX_SUBSTEPS)] | None = None

    @property
    def file_and_function(self) -> tuple[str, str]:
        file, _, function = (self.derivatives or self.step or "").rpartition(":")
        return file, function

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.derivatives is None) == (self.step is None) or not all(self.file_and_function):
            raise InputError(
                'name one function, as in derivatives = "tank.py:rates" or step = "tank.py:advance"'
            )
        if self.step and self.substeps:
            raise InputError("substeps needs derivatives: a step covers the whole period")
        return self


class Python(OwnModel):
    def __init__(self, task: TaskFile, folder: Path | None) -> None:
        keys = parse_keys(_Keys, task.plant)
        file, name = keys.file_and_function
        source = Source(find_code(file, folder))
        dynamics = source.function(name)
        numbers = [*keys.states, *(key for key in task.plant if key not in _Keys.model_fields)]
        sensors = {}
        for signal in (signal.name for signal in task.signals if signal.name not in numbers):
            if signal in source.functions:
                sensors[signal] = source.functions[signal]
            elif signal not in inspect.signature(dynamics).parameters:
                hint = unknown("signal", signal, [*numbers, *source.functions])
                raise InputError(f"signals: each is a state, a parameter or a function; {hint}")
        fields = _parameters(task, keys, [dynamics, *sensors.values()])
        added, states = (
            dict(keys.effect_fields(task, keys.states)),
            [*keys.states, *keys.lag_states],
        )
        check_distinct([*RESERVED, *task.command_names, *states, *fields, *added])
        super().__init__(task, keys, fields | added, states, file)
        self.effect_parts = effect_parts(keys.step is None)
        self.other_files = (*source.neighbours, *source.data_files)
        parameters = self.parse(task.plant)
        given = (
            source,
            task,
            keys.states,
            [*parameters.nominal],
            dynamics,
            sensors,
            keys.step is None,
            keys,
        )

        def build(obstacle: Obstacle | None) -> tuple[Equations, Checker]:
            equations = Equations(*given, obstacle)
            return equations, Checker(equations, task, parameters, keys.substeps)

        try:
            self._equations, self._checker = build(None)
            self._checker.compare_with_python()
        except NoLanesError as error:
            self._equations, self._checker = build(Obstacle(str(error), []))
        if self._equations.obstacle:
            warnings.warn(
                f"{self._equations.obstacle}\nIt runs all the same, but slower.",
                SlowPlantWarning,
                stacklevel=1,
            )

    def new_plant(self, nominal: Mapping[str, Any], period_s: float, steps: int) -> Plant:
        values = {**nominal, "period_s": period_s}
        numbers = self._equations.numbers(values | {"substeps": self._checker.substeps_for(values)})
        return Plant(self._equations.reset, self._equations.step, numbers.view(np.uint8), Struct)

    def slot_of(self, name: str) -> int:
        return self._equations.slots[name]

    def silence(self, memory: Bytes) -> None:
        memory.view(np.float64)[self.slot_of("is_silenced")] = True

    def explain(self, error: Exception) -> None:
        self._equations.explain(error)


def model_for(given: Mapping[str, Any], folder: Path | None) -> Python:
    return Python(TaskFile.parse(given), folder)


def _parameters(task: TaskFile, keys: _Keys, functions: list[Any]) -> dict[str, tuple[Any, Any]]:
    """Every argument that is nothing else, and every signal whose value the task gives."""
    others = [*keys.states, *task.command_names, *RESERVED]
    starts = [*map(start_of, keys.states)]
    fields: dict[str, tuple[Any, Any]] = {
        signal.name: (Number, ...)
        for signal in task.signals
        if signal.name in task.plant and signal.name not in others
    }
    taken = {name for function in functions for name in inspect.signature(function).parameters}
    known = (*taken, *starts, *fields, *_Keys.model_fields)
    spare = [name for name in (*task.plant, *keys.states, *task.command_names) if name not in known]
    for function in functions:
        for name, argument in inspect.signature(function).parameters.items():
            if argument.kind not in (argument.POSITIONAL_ONLY, argument.POSITIONAL_OR_KEYWORD):
                raise error_in(function, "must take plain arguments, without * or **")
            if name in (*others, *starts) or (
                is_noise(name, task.plant) and argument.default is argument.empty
            ):
                continue
            if name in task.plant:
                fields[name] = (Number, ...)
            elif isinstance(argument.default, int | float):
                fields[name] = (Number, float(argument.default))
            else:
                near = get_close_matches(name, spare, n=1)
                hint = f"; it has {near[0]!r}: did you mean the same name?" if near else ""
                raise error_in(
                    function,
                    f"takes {name!r}, which the task does not have{hint}",
                    f"An argument is a state ({', '.join(keys.states)}), a command "
                    f"({', '.join(task.command_names)}), time_s, period_s, noise, or a parameter: "
                    f"for that, give {name} a value under [plant].",
                )
    for name in task.command_names:
        if name not in inspect.signature(functions[0]).parameters:
            raise error_in(functions[0], f"does not take the command, {name!r}")
    return fields
