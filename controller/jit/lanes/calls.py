"""What a call or an operator becomes: a constant, an operation, inlined code, or a call in turn."""

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from .. import elementary
from ..kernel import is_kernel, source_of
from ..struct import Struct
from . import library
from .flow import Flow
from .library import APPROXIMATE, EXACT
from .memory import Array, Block, Fields
from .one_at_a_time import call_in_turn
from .primitives import OF_KERNELS, PRIMITIVES, negative
from .values import BOOL, FLOAT, NoLanesError, Value, common_kind, is_real

_OPERATORS: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", operator.pow),
    ast.BitAnd: ("&", operator.and_),
    ast.BitOr: ("|", operator.or_),
    ast.BitXor: ("^", operator.xor),
    ast.LShift: ("<<", operator.lshift),
    ast.RShift: (">>", operator.rshift),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
    ast.GtE: (">=", operator.ge),
    ast.Gt: (">", operator.gt),
    ast.USub: ("negative", operator.neg),
    ast.Not: ("not", operator.not_),
    ast.Invert: ("~", operator.invert),
    # These work on values as they stand.
    ast.MatMult: ("", operator.matmul),
    ast.Is: ("", operator.is_),
    ast.IsNot: ("", operator.is_not),
    ast.UAdd: ("", lambda number: number),
}
_COMPARISONS = {"<", "<=", "==", ">", ">=", "!="}
_LARGEST_WHOLE_POWER = 16  # beyond it, squaring loses too many digits
# These only arrange numbers, or add and multiply them, and so take values too.
_ARRANGING = range, tuple, list, zip, enumerate, reversed, sum, np.sum, np.dot, np.array, np.asarray
_OF_WHOLE_ARRAYS = min, max, np.interp, np.linalg.norm, np.linalg.solve
_FILLED: dict[Any, float] = {np.zeros: 0.0, np.empty: 0.0, np.ones: 1.0}


class Count(NamedTuple):
    """A range whose ends are not both constants."""

    start: Any
    stop: Any


@dataclass
class Call:
    function: Any  # a plain one
    is_kernel: bool  # Numba compiles it too, so the C library must stay its `math`
    line: int = 0


class Calls(ABC):
    def __init__(self, flow: Flow) -> None:
        self.flow, self._code = flow, flow.code
        self.stack: list[Call] = []

    @abstractmethod
    def inline(self, call: Call, arguments: Sequence[Any], keys: Mapping[str, Any]) -> Any: ...

    def items(self, sequence: Any) -> list[Any]:
        if isinstance(sequence, Array):
            return [*map(sequence.get, range(sequence.shape[0]))]
        if isinstance(sequence, Count):
            raise NoLanesError("a range that is no constant")
        return [*sequence]

    def operate(self, node: ast.AST, *operands: Any) -> Any:
        (symbol, function), code = _OPERATORS[type(node)], self._code
        if not symbol or not any(map(_varies, operands)):
            return function(*operands)
        if _has_an_array(operands):
            return _for_each(partial(self.operate, node), operands)
        match symbol, *operands:
            case "+" | "*", list() | tuple(), _:
                return function(*operands)
            case "not", value:
                return code.negated(value)
            case "negative", value:
                return negative(code, value)
            case "~", value:
                return code.arithmetic("^", value, True if value.kind is BOOL else -1)
            case "**", base, exponent:
                return self._power(base, exponent)
            case "//" | "%", _, _:
                of_reals = library.real_floor_quotient if symbol == "//" else library.remainder
                of_whole = library.floor_quotient if symbol == "//" else library.whole_remainder
                return self.call(
                    of_reals if is_real(common_kind(*operands)) else of_whole, operands
                )
        return (code.compare if symbol in _COMPARISONS else code.arithmetic)(symbol, *operands)

    def call(self, function: Any, arguments: Sequence[Any], **keys: Any) -> Any:
        if function in OF_KERNELS:
            return OF_KERNELS[function](self._code, *arguments)
        if (result := self._arranged(function, arguments, keys)) is not NotImplemented:
            return result
        is_known = any(function in table for table in (PRIMITIVES, EXACT, APPROXIMATE))
        if (is_known or _is_pure(function)) and not _varies([*arguments, *keys.values()]):
            return function(*map(_plain, arguments), **keys)
        if is_known and function not in _OF_WHOLE_ARRAYS and _has_an_array(arguments):
            return _for_each(lambda *numbers: self.call(function, numbers, **keys), arguments)
        if function in PRIMITIVES:
            return PRIMITIVES[function](self._code, *arguments, **keys)
        function = EXACT.get(function, function)
        function = function if self._is_in_a_kernel else APPROXIMATE.get(function, function)
        if isinstance(source := source_of(function), FunctionType):
            is_ours = source is getattr(function, "py_func", None)
            is_ours = is_ours and source.__module__.startswith("rigloop.")
            inline = partial(self.inline, Call(source, is_ours), arguments, keys)
            is_shared = function is elementary.sine_and_cosine  # by a sine and a cosine
            return self.flow.once((function, *arguments), inline) if is_shared else inline()
        if keys or not (self._is_in_a_kernel or is_kernel(function)):
            raise NoLanesError(f"the call of {getattr(function, '__name__', 'this object')}")
        return call_in_turn(self.flow, function, [*arguments])

    @property
    def _is_in_a_kernel(self) -> bool:
        return bool(self.stack) and self.stack[-1].is_kernel

    def _arranged(self, function: Any, arguments: Sequence[Any], keys: dict[str, Any]) -> Any:
        """Calls on memory and on sequences."""
        owner = getattr(function, "__self__", None)
        if function is len:
            return arguments[0].shape[0] if isinstance(arguments[0], Array) else len(arguments[0])
        if function is range and _varies(arguments):
            return Count(*(0, *arguments)[-2:]) if len(arguments) < 3 else NotImplemented
        if isinstance(owner, Block):
            return function(*arguments)
        if isinstance(owner, type) and issubclass(owner, Struct):
            return Fields(arguments[0], owner.at(arguments[0].bytes))
        if function in (*_FILLED, np.array) and keys.get("dtype") in (float, np.float64):
            keys = {name: value for name, value in keys.items() if name != "dtype"}
        if function in _FILLED and len(arguments) == 1 and not keys:
            return np.full(arguments[0], _FILLED[function], object)
        if function in _ARRANGING:
            given: Any = (self.items(x) if isinstance(x, Array) else x for x in arguments)
            return function(*given, **keys)
        return NotImplemented

    def _power(self, base: Any, exponent: Any) -> Any:
        is_constant = not isinstance(exponent, Value)
        if is_constant and exponent % 1 == 0 and abs(exponent) <= _LARGEST_WHOLE_POWER:
            base = self._code.cast(base, common_kind(base, exponent))
            return self.call(library.whole_power, (base, int(exponent)))
        if is_constant and exponent == 0.5:
            return self._code.intrinsic("sqrt", base)
        operands = [self._code.cast(number, FLOAT) for number in (base, exponent)]
        return self.call(operator.pow if self._is_in_a_kernel else elementary.pow, operands)


def _has_an_array(operands: Sequence[Any]) -> bool:
    return any(isinstance(operand, np.ndarray) for operand in operands)


def _for_each(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """Element by element, as NumPy broadcasts them."""
    return np.frompyfunc(function, len(operands), 1)(*operands)


def _varies(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return item.dtype == object and any(map(_varies, item.flat))
    return any(map(_varies, item)) if isinstance(item, list | tuple) else isinstance(item, Value)


def _plain(item: Any) -> Any:
    return item.astype(float) if isinstance(item, np.ndarray) and item.dtype == object else item


def _is_pure(function: Any) -> bool:
    """Whether a call with constants may be made now, once and for all."""
    is_of_a_whole_number = isinstance(getattr(function, "__self__", None), int)
    module = getattr(function, "__module__", None)
    return (
        isinstance(function, np.ufunc) or module in ("math", "numpy.linalg") or is_of_a_whole_number
    )
