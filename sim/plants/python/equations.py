"""A user's functions, joined into a plant's `reset` and `step` and compiled."""

import inspect
import math
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, get_args

import jinja2
import numba
import numpy as np
from numba.core import types

from ....controller.jit import Bytes, Floats, as_floats, compiled, normal
from ....controller.policy import Status
from ...engine import Reset, Step
from ...task import TaskFile
from .._own import start_of
from .source import Source, error_in

RESERVED = ("period_s", "time_s", "substeps", "is_silenced", "is_busy")


class Equations:
    """The plant's memory is one float for each name in `slots`. Raises InputError."""

    def __init__(
        self,
        source: Source,
        task: TaskFile,
        states: Sequence[str],
        parameters: Sequence[str],
        dynamics: FunctionType,
        sensors: Mapping[str, FunctionType],
        has_derivatives: bool,
    ) -> None:
        self.states, self.dynamics, self.has_derivatives = states, dynamics, has_derivatives
        self._source, self._functions = source, [dynamics, *sensors.values()]
        self._outputs = [signal.name for signal in task.signals]
        taken = [name for function in self._functions for name in _arguments(function)]
        known = [*RESERVED, *task.command_names, *states, *parameters]
        names = dict.fromkeys([*known, *taken])
        self.slots = slots = {name: slot for slot, name in enumerate(names)}
        natives = [source.compiled(function) for function in self._functions]
        results = [native.nopython_signatures[0].return_type for native in natives]
        for function, result in zip(self._functions, results, strict=True):
            self._check_result(function, result)
        numbered = {name: number for number, name in enumerate(sensors, 1)}
        text = _template().render(
            slots=slots,
            commands=[slots[name] for name in task.command_names],
            states=[slots[state] for state in states],
            starts=[slots[start_of(state)] for state in states],
            noises=[slots[name] for name in names if is_noise(name, known)],
            functions=[{"slots": [*map(slots.get, _arguments(f))]} for f in self._functions],
            outputs=[(slots.get(name), numbered.get(name)) for name in self._outputs],
            has_derivatives=has_derivatives,
            is_single=_is_number(results[0]),
        )
        self._code = compile(text, "<python plant>", "exec")
        self._safe = tuple(command.safe for command in task.commands)
        plant = self._joined(natives)
        self.reset: Reset = _native(plant["reset"], Reset)
        self.step: Step = _native(plant["step"], Step)

    def numbers(self, values: Mapping[str, float]) -> Floats:
        return np.array([values.get(name, 0.0) for name in self.slots], float)

    def replay(self, memory: Bytes) -> None:
        """Take the step that is due, in plain Python. Raises InputError for what goes wrong."""
        plant = self._joined([*map(self._watched, self._functions)])
        with np.errstate(all="ignore"):
            plant["replay"](memory.copy(), np.empty(len(self._outputs)))

    def _joined(self, functions: Sequence[Callable[..., Any]]) -> dict[str, Any]:
        names = {f"function{number}": function for number, function in enumerate(functions)}
        names |= {"rint": np.rint, "normal": normal, "as_floats": as_floats}
        names |= {"RUNNING": Status.RUNNING.value, "safe_commands": self._safe}
        exec(self._code, names)
        return names

    def _watched(self, function: FunctionType) -> Callable[..., Any]:
        def call(*values: float) -> Any:
            pairs = zip(_arguments(function), values, strict=True)
            when = f"It had {', '.join(f'{name} = {value:.6g}' for name, value in pairs)}."
            names, numbers = self._results_of(function), [*map(np.float64, values)]
            try:
                result = function(*numbers)
                if not np.isfinite(result).all():  # only then, since an infinity may be meant
                    with np.errstate(all="raise", under="ignore"):
                        function(*numbers)
            except Exception as error:
                raise self._source.fault(error, when) from None
            self._check_size(function, np.size(result))
            for name, value in zip(names, np.ravel(result), strict=True):
                if not math.isfinite(value):
                    raise error_in(function, f"returned {value} for {name}", when)
            return result

        return call

    def _results_of(self, function: FunctionType) -> Sequence[str]:
        return self.states if function is self.dynamics else [function.__name__]

    def _check_size(self, function: FunctionType, size: int) -> None:
        if size != len(names := self._results_of(function)):
            raise error_in(
                function,
                f"returns {size} value(s), but must return {len(names)}: {', '.join(names)}",
            )

    def _check_result(self, function: FunctionType, result: Any) -> None:
        """The size of a list or an array is known only once it runs."""
        is_row = isinstance(result, types.List) or getattr(result, "ndim", 0) == 1
        items: Any = (
            result if isinstance(result, types.BaseTuple) else [result.dtype if is_row else result]
        )
        if not all(map(_is_number, items)) or not (function is self.dynamics or _is_number(result)):
            names = ", ".join(self._results_of(function))
            raise error_in(function, f"returns {result}, but must return a number for: {names}")
        if not is_row:
            self._check_size(function, len(items))


def is_noise(name: str, parameters: Container[str]) -> bool:
    return name.partition("_")[0] == "noise" and name not in parameters


def _arguments(function: FunctionType) -> list[str]:
    return [*inspect.signature(function).parameters]


def _is_number(kind: Any) -> bool:
    """`np.where` makes an array without dimensions of one."""
    kind = kind.dtype if getattr(kind, "ndim", None) == 0 else kind
    return isinstance(kind, types.Float | types.Integer | types.Boolean)


def _native(function: Any, kind: Any) -> Any:
    arguments, result = get_args(kind)
    function.__annotations__ = dict(enumerate([*arguments, result]))
    return compiled(numba.njit(error_model="numpy", nogil=True)(function))


@cache
def _template() -> jinja2.Template:
    text = (Path(__file__).with_name("templates") / "plant.py.j2").read_text(encoding="utf-8")
    return jinja2.Template(text, trim_blocks=True, undefined=jinja2.StrictUndefined)
