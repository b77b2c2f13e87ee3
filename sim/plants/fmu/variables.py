"""Finding a task's signals, commands and parameters among an FMU's variables."""

import math
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from ....controller import InputError
from ....controller.support import unknown
from .._own import START

_LISTED = 30  # names in a message; an FMU may have thousands


class Variables:
    """`renamed` has the FMU's name for each of the task's that differs. Raises InputError."""

    def __init__(self, description: Any, renamed: Mapping[str, str]) -> None:
        self._renamed = renamed
        self._numbers = {
            named.name: variable
            for variable in description.modelVariables
            if variable.type not in ("String", "Binary", "Clock") and not variable.dimensions
            for named in (variable, *variable.aliases)
        }

    def number(self, name: str) -> Any:
        return self._find(name, "variable", lambda variable: True)

    def input(self, name: str) -> Any:
        return self._find(name, "input", lambda variable: variable.causality == "input")

    def parameter(self, name: str) -> Any:
        """Or another input, which then is constant; or start_NAME, for a variable's start value."""
        is_start = name.startswith(START) and name not in self._numbers
        usual = name.removeprefix(START) if is_start else name
        return self._find(name, "parameter or start value", _is_settable, usual)

    def _find(self, name: str, what: str, suits: Callable[[Any], bool], usual: str = "") -> Any:
        theirs = self._renamed.get(name) or self._renamed.get(usual or name, usual or name)
        suitable = {key: variable for key, variable in self._numbers.items() if suits(variable)}
        if theirs in suitable:
            return suitable[theirs]
        if theirs in self._numbers or not suitable:
            listed = ", ".join(islice(suitable, _LISTED)) or "none"
            problem = f"{theirs!r} is no {what}; it has: {listed}"
        else:
            problem = str(unknown(what, theirs, suitable, _LISTED))
        hint = f'To name another, write variables.{name} = "ITS.NAME" under [plant].'
        raise InputError(problem if name in self._renamed else f"{problem}\n{hint}")


def is_real(variable: Any) -> bool:
    return variable.type in ("Real", "Float64", "Float32")


def unit_of(variable: Any) -> str:
    """Empty if it states none."""
    unit = _declared(variable, "unit") or ""
    return "" if unit == "1" else unit


def bounds_of(variable: Any) -> tuple[float, float]:
    if variable.type == "Boolean":
        return 0.0, 1.0
    low, high = _declared(variable, "min"), _declared(variable, "max")
    least, most = -math.inf, math.inf
    if "Int" in variable.type:  # FMPy would wrap a value that does not fit, without a word
        held = np.iinfo("int32" if variable.type == "Integer" else variable.type.lower())
        least, most = held.min, held.max
    return float(least if low is None else low), float(most if high is None else high)


def _declared(variable: Any, key: str) -> Any:
    own = getattr(variable, key)
    return getattr(variable.declaredType, key, None) if own is None else own


def _is_settable(variable: Any) -> bool:
    """Before an episode, and so that the value is not then computed anew."""
    is_given = variable.causality in ("parameter", "input") or variable.initial == "exact"
    return is_given and variable.variability != "constant"
