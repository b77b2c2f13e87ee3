"""What a call or an operator becomes: a constant, an operation, inlined code, or a call in turn."""

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from types import FunctionType
from typing import Any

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
from .values import FLOAT, NoLanesError, Value, common_kind, is_real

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
_ARRANGING = range, tuple, list, sum, np.sum, np.prod, np.dot, np.asarray, np.diag, np.eye
_ITERATING = zip, enumerate, reversed, pairwise
_METHODS = {"sum", "dot", "copy", "flatten", "ravel", "reshape", "transpose", "bit_length"}
_FILLED: dict[Any, float] = {np.zeros: 0.0, np.empty: 0.0, np.ones: 1.0}


@dataclass
class Count:
    """A range whose ends are not both constants."""

    start: Any
    stop: Any


@dataclass(eq=False)
class Settled:
    """A user's function, with the globals and attributes as it first found them."""

    function: FunctionType
    values: dict[tuple[int, str], Any] = field(default_factory=dict)


@dataclass
class Call:
    function: Any  # a plain one
    is_kernel: bool  # Numba compiles it too, so the C library must stay its `math`
    within: Settled | None  # the user's function that it is, or that called it
    line: int = 0

    def settled(self, owner: Any, name: str, get: Callable[[Any, str], Any]) -> Any:
        if self.within is None or isinstance(owner, np.ndarray):
            return get(owner, name)
        if (key := (id(owner), name)) not in self.within.values:
            value = get(owner, name)
            is_mutable = isinstance(value, np.ndarray | list | dict)
            self.within.values[key] = deepcopy(value) if is_mutable else value, owner
        return self.within.values[key][0]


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
            raise NoLanesError("this use of a range that is no constant")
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
                return code.arithmetic("^", value, -1)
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
        if isinstance(function, Settled):
            return self.inline(Call(function.function, False, function), arguments, keys)
        if isinstance(function, np.ufunc) and (keys or len(arguments) != function.nin):
            raise NoLanesError(f"this form of {function.__name__}")
        if function in OF_KERNELS:
            return OF_KERNELS[function](self._code, *arguments)
        if (result := self._arranged(function, arguments, keys)) is not NotImplemented:
            return result
        is_known = any(function in table for table in (PRIMITIVES, EXACT, APPROXIMATE))
        if (is_known or _is_pure(function)) and not _varies([*arguments, *keys.values()]):
            return function(*map(_plain, arguments), **keys)
        if is_known and function not in library.OF_WHOLE_ARRAYS and _has_an_array(arguments):
            return _for_each(lambda *numbers: self.call(function, numbers, **keys), arguments)
        if function in PRIMITIVES:
            return PRIMITIVES[function](self._code, *arguments, **keys)
        function = EXACT.get(function, function)
        function = function if self._is_in_a_kernel else APPROXIMATE.get(function, function)
        if isinstance(source := source_of(function), FunctionType):
            is_ours = source is getattr(function, "py_func", None)
            is_ours = is_ours and source.__module__.startswith("rigloop.")
            inline = partial(
                self.inline,
                Call(source, is_ours, self.stack[-1].within if self.stack else None),
                arguments,
                keys,
            )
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
        if isinstance(owner, np.ndarray | int) and function.__name__ in _METHODS:
            return function(*arguments, **keys)
        if function is np.array or function in _FILLED:
            return self._new_array(function, *arguments, **keys)
        if function in _ARRANGING or function in _ITERATING:
            given: Any = (self.items(x) if isinstance(x, Array | Count) else x for x in arguments)
            result = function(*given, **keys)
            return (
                [*result] if function in _ITERATING else result
            )  # both branches may go through it
        return NotImplemented

    def _new_array(self, function: Any, contents: Any, dtype: Any = None) -> np.ndarray:
        if not _varies(contents):
            return (
                np.full(contents, _FILLED[function], dtype)
                if function in _FILLED
                else np.array(contents, dtype)
            )
        if function in _FILLED or np.dtype(dtype) != float:
            raise NoLanesError(f"this form of {function.__name__}")
        array = np.array(contents, object)
        return _for_each(partial(self._code.cast, kind=FLOAT), [array]) if dtype else array

    def _power(self, base: Any, exponent: Any) -> Any:
        is_constant = not isinstance(exponent, Value)
        if is_constant and exponent % 1 == 0 and abs(exponent) <= _LARGEST_WHOLE_POWER:
            base = self._code.cast(
                base, common_kind(base, exponent) if self._is_in_a_kernel else FLOAT
            )
            return self.call(library.whole_power, (base, int(exponent)))
        if is_constant and exponent == 0.5:
            return self._code.intrinsic("sqrt", base)
        operands = [self._code.cast(number, FLOAT) for number in (base, exponent)]
        return self.call(operator.pow if self._is_in_a_kernel else elementary.pow, operands)


def _has_an_array(operands: Sequence[Any]) -> bool:
    return any(type(operand) is np.ndarray for operand in operands)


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
    module = getattr(function, "__module__", None)
    return isinstance(function, np.ufunc) or module in ("math", "numpy.linalg")
