"""A co-simulation FMU, as Simulink and Modelica tools export them. See `docs/plants.md`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ....controller import InputError
from ....controller.jit import Bytes, Floats, Random
from ....controller.policy import Status
from ....controller.support import Count, Model, Name, Number, unknown, within
from ...engine import Plant
from ...task import TaskFile
from .._own import Names, OwnModel, check_distinct, find_code, parse_keys, start_of
from .._pool import Lease, Pool
from .slave import RefusedStepError, Slave, read_description
from .variables import Variables, bounds_of, is_real, unit_of

_MAX_SUBSTEPS = 10_000


class _Keys(Model):
    model: str
    file: str
    variables: dict[Name, str] = {}  # the FMU's name for each of the task's that differs
    states: Names | None = None
    substeps: Annotated[Count, Field(le=_MAX_SUBSTEPS)] | None = None


@dataclass(frozen=True)
class _Wiring:
    """The FMU's variables, and how it is stepped."""

    command: Any
    safe: float
    parameters: list[Any]
    read: list[Any]  # the signals, then the states
    substeps: int


class _Run:
    """A plant's memory holds its parameters, then a copy of its states."""

    def __init__(self, lease: Lease[Slave], wiring: _Wiring, period_s: float) -> None:
        self._lease, self._wiring, self._step_s = lease, wiring, period_s / wiring.substeps
        self._taken = 0  # substeps

    def reset(self, memory: Bytes, random: Random, outputs: Floats) -> None:
        slave, wiring = self._lease.item, self._wiring
        given = zip(wiring.parameters, memory.view(np.float64).tolist(), strict=False)
        slave.start([*given, (wiring.command, wiring.safe)])
        self._send, self._read = slave.setter(wiring.command), slave.getter(wiring.read)
        self._taken = 0
        self._report(memory, outputs)

    def step(self, memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
        command = float(commands[0])
        try:
            self.advance(command)
        except RefusedStepError:
            return Status.FAILED.value
        self._report(memory, outputs)
        return Status.RUNNING.value

    def advance(self, command: float) -> None:
        self._send(command)
        for _ in range(self._wiring.substeps):
            self._lease.item.step(self._taken * self._step_s, self._step_s)
            self._taken += 1

    def _report(self, memory: Bytes, outputs: Floats) -> None:
        values = self._read()
        outputs[:] = values[: len(outputs)]
        if states := values[len(outputs) :]:
            memory.view(np.float64)[-len(states) :] = states


class Fmu(OwnModel):
    def __init__(self, task: TaskFile, folder: Path | None) -> None:
        keys = parse_keys(_Keys, task.plant)
        path = find_code(keys.file, folder)
        description = read_description(path)
        states, signals = keys.states or (), [signal.name for signal in task.signals]
        given = [key for key in task.plant if key not in _Keys.model_fields]
        names = [*dict.fromkeys([*map(start_of, states), *given])]
        self._slots = [*names, *states]
        check_distinct(self._slots)
        for name in keys.variables:
            if name not in (known := [task.command.name, *signals, *self._slots]):
                raise InputError(f"plant.variables: {unknown('name', name, known)}")
        with within(path.name):
            variables = Variables(description, keys.variables)
            self._wiring = wiring = _Wiring(
                command=variables.input(task.command.name),
                safe=task.command.safe,
                parameters=[*map(variables.parameter, names)],
                read=[*map(variables.number, (*signals, *states))],
                substeps=keys.substeps or _usual_substeps(description, task.period_s),
            )
        fields = dict(zip(names, map(_field, wiring.parameters), strict=True))
        super().__init__(task, keys, fields, states, keys.file)
        self.states = {}  # none can be set within an episode
        for signal, variable in zip(task.signals, wiring.read, strict=False):
            self.outputs = {**self.outputs, signal.name: unit_of(variable) or signal.unit}
        self.command_units = (unit_of(wiring.command) or task.command.unit,)
        self.command_range, self.has_drive = bounds_of(wiring.command), is_real(wiring.command)
        self._pool = Pool(lambda: Slave(path, description))
        self._try_a_step(task)

    def new_plant(self, nominal: Mapping[str, Any], period_s: float, steps: int) -> Plant:
        run = _Run(self._pool.lease(), self._wiring, period_s)
        return Plant(run.reset, run.step, self._memory(nominal))

    def slot_of(self, name: str) -> int:
        return self._slots.index(name)

    def _memory(self, nominal: Mapping[str, Any]) -> Bytes:
        return np.array([nominal.get(name, 0.0) for name in self._slots], float).view(np.uint8)

    def _try_a_step(self, task: TaskFile) -> None:
        """Later, a refused step only fails its episode. If the first is, the user must hear why."""
        run = _Run(self._pool.lease(), self._wiring, task.period_s)
        outputs = np.empty(len(task.signals))
        run.reset(self._memory(self.parse(task.plant).nominal), Random(), outputs)
        run.advance(task.command.safe)
        for signal, value in zip(task.signals, outputs, strict=True):
            if not math.isfinite(value):
                raise InputError(f"{self.file}: {signal.name} is {value} at the start")


def model_for(given: Mapping[str, Any], folder: Path | None) -> Fmu:
    return Fmu(TaskFile.parse(given), folder)


def _field(variable: Any) -> tuple[Any, float]:
    low, high = bounds_of(variable)
    bounds = Field(ge=low if low > -math.inf else None, le=high if high < math.inf else None)
    start = {"true": 1, "false": 0}.get(variable.start, variable.start or 0)
    return Annotated[Number, bounds, Field(multiple_of=None if is_real(variable) else 1)], float(
        start
    )


def _usual_substeps(description: Any, period_s: float) -> int:
    """Many FMUs take one Euler step for each call, so calls keep to the step that it suggests."""
    step_s = float(getattr(description.defaultExperiment, "stepSize", None) or 0)
    if not step_s > 0:
        return 1
    return min(max(math.ceil(period_s / step_s - 1e-6), 1), _MAX_SUBSTEPS)
