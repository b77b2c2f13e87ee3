"""A linear plant from its matrices: x' = A x + B u, and the signals are C x + D u."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Final

import numpy as np
import scipy

from ...controller import InputError
from ...controller.jit import Bytes, Floats, FloatTable, Random, Struct, kernel, slot_within
from ...controller.kalman import dot
from ...controller.policy import Status
from ...controller.support import Flag, unknown, within
from ..engine import Matrix, Plant, check_shape
from ..task import TaskFile
from ._effects import EffectKeys, EffectNames, dry_friction, effect_parts, lag_weights
from ._own import Names, OwnModel, check_distinct, parse_keys, start_of

_MAX_GROWTH = 1e3  # of an unstable mode in one period; beyond it, a 16-bit signal is of no use


class _Keys(EffectKeys):
    model: str
    A: Matrix
    B: Matrix
    C: Matrix | None = None
    D: Matrix | None = None
    states: Names | None = None
    discrete: Flag = False


class Added(Struct):
    """The effects on one command."""

    has_lag: Final[int]
    speed: int  # the index of the state that its friction acts against; -1 without friction
    numbers: Floats  # those of EffectNames, then the start of the lag's state


class System(Struct):
    now: Floats  # the state, then the commands
    start: Floats
    ahead: Floats
    stepping: FloatTable  # [A B], over one part of a period
    output: FloatTable  # [C D]
    added: Sequence[Added]  # for each command, or empty
    parts: Final[int]
    part_s: float


@kernel
def _multiply(matrix: FloatTable, vector: Floats, product: Floats) -> None:
    for row in range(len(matrix)):
        product[row] = dot(matrix[row], vector)


@kernel
def _move_to(system: System, state: Floats) -> None:
    for index in range(len(state)):
        system.now[index] = state[index]


@kernel
def _acting(system: System, added: Added, command: float) -> float:
    """Over the next part of a period."""
    numbers = added.numbers
    if added.has_lag:
        mean, left = lag_weights(numbers[0], system.part_s)
        error = numbers[1] - command
        numbers[1] = command + left * error
        command += mean * error
    speed = 0.0
    for index in range(len(system.start)):
        if added.speed == index:
            speed = system.now[index]
    return command - dry_friction(numbers[2], speed, numbers[3])


@kernel
def reset(memory: Bytes, random: Random, outputs: Floats) -> None:
    system = System.at(memory)
    for index in range(len(system.start), len(system.now)):
        system.now[index] = 0.0
    for added in system.added:
        added.numbers[1] = added.numbers[4]
    _move_to(system, system.start)
    _multiply(system.output, system.now, outputs)


@kernel
def step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
    system = System.at(memory)
    for index in range(len(commands)):
        system.now[len(system.start) + index] = commands[index]
    for _ in range(system.parts):
        for index, added in enumerate(system.added):
            system.now[len(system.start) + index] = _acting(system, added, commands[index])
        _multiply(system.stepping, system.now, system.ahead)
        _move_to(system, system.ahead)
    _multiply(system.output, system.now, outputs)
    return Status.RUNNING.value


class Linear(OwnModel):
    def __init__(self, task: TaskFile) -> None:
        keys, signals = parse_keys(_Keys, task.plant), [signal.name for signal in task.signals]
        self._stepping_over = cache(partial(_stepping, keys, len(task.commands)))
        with within("plant"):
            self._stepping_over(task.period_s)
            states = _state_names(keys, signals)
            self._output = _output(keys, states, signals, len(task.commands))
        check_distinct(every := [*states, *keys.lag_states])
        super().__init__(task, keys, dict(keys.effect_fields(task, states)), every)
        self.effect_parts = effect_parts(not keys.discrete)
        self._keys, self._own_states = keys, states
        self._added = {
            command: [*(names := EffectNames.of(command)), start_of(names.lagged)]
            for command in (task.command_names if keys.has_effects else ())
        }
        system = self._system({}, task.period_s)
        arrays = [(system.now, states), (system.start, map(start_of, states))]
        arrays += zip((item.numbers for item in system.added), self._added.values(), strict=True)
        self._slots = {
            name: slot_within(system.memory, array) + index
            for array, names in reversed(arrays)  # its own names go before those of absent effects
            for index, name in enumerate(names)
        }

    def new_plant(self, nominal: Mapping[str, Any], period_s: float, steps: int) -> Plant:
        return Plant(reset, step, self._system(nominal, period_s).memory, System)

    def slot_of(self, name: str) -> int:
        return self._slots[name]

    def _system(self, nominal: Mapping[str, Any], period_s: float) -> System:
        keys, states = self._keys, self._own_states
        start = np.array([nominal.get(start_of(state), 0.0) for state in states])
        parts, speeds = keys.parts(not keys.discrete), keys.added_friction
        added = [
            Added(
                has_lag=command in keys.added_lag,
                speed=states.index(speeds[command]) if command in speeds else -1,
                numbers=np.array([nominal.get(name, 1.0) for name in names]),
            )
            for command, names in self._added.items()
        ]
        return System(
            now=np.pad(start, (0, len(self.command_units))),
            start=start,
            ahead=start,
            stepping=self._stepping_over(period_s / parts),
            output=self._output,
            added=added,
            parts=parts,
            part_s=period_s / parts,
        )


def model_for(given: Mapping[str, Any], folder: Path | None) -> Linear:
    return Linear(TaskFile.parse(given))


def _per_command(name: str, matrix: Matrix, rows: int, commands: int, because: str) -> np.ndarray:
    """For one command, a plain list will do."""
    if len(matrix) == commands == 1:
        matrix = tuple(zip(*matrix, strict=True))
    check_shape(name, matrix, rows, commands, f"{because}, and a column for each command")
    return np.array(matrix)


def _stepping(keys: _Keys, commands: int, period_s: float) -> FloatTable:
    """Zero-order hold: [A B] over one period, from the exponential of [[A B], [0 0]]."""
    size = len(keys.A)
    check_shape("A", keys.A, size, size, "a row and a column for each state")
    stepping = np.hstack(
        [keys.A, _per_command("B", keys.B, size, commands, "a row for each state")]
    )
    if not keys.discrete:
        with np.errstate(all="ignore"):
            square = np.pad(stepping, ((0, commands), (0, 0)))
            stepping = scipy.linalg.expm(square * period_s)[:size]
    is_finite = np.isfinite(stepping).all()
    if not is_finite or np.abs(np.linalg.eigvals(stepping[:, :size])).max() > _MAX_GROWTH:
        raise InputError(
            f"period_s is too coarse: the state grows more than {_MAX_GROWTH:g} times in one period"
        )
    return stepping.astype(float)


def _state_names(keys: _Keys, signals: list[str]) -> list[str]:
    size = len(keys.A)
    if keys.states is None and keys.C is not None:
        return [f"x{number}" for number in range(1, size + 1)]
    if keys.states is None and len(signals) != size:
        raise InputError(
            f"A has {size} states, and the task {len(signals)} signal(s); give C, with a row for "
            "each signal, or the names of the states"
        )
    if keys.states and len(keys.states) != size:
        raise InputError(f"states has {len(keys.states)} names, but A has {size} rows")
    return list(keys.states or signals)


def _output(keys: _Keys, states: list[str], signals: list[str], commands: int) -> FloatTable:
    if keys.C is None:
        for signal in signals:
            if signal not in states:
                raise InputError(
                    f"without C, a signal is a state: {unknown('state', signal, states)}"
                )
        rows = np.eye(len(states))[[*map(states.index, signals)]]
    else:
        because = "a row for each signal, and a column for each state"
        check_shape("C", keys.C, len(signals), len(states), because)
        rows = np.array(keys.C)
    if keys.D is None or keys.D == ((0,),):
        return np.pad(rows, ((0, 0), (0, commands)))
    return np.hstack(
        [rows, _per_command("D", keys.D, len(signals), commands, "a row for each signal")]
    )
