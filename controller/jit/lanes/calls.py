"""What a call or an operator becomes: a constant, an operation, inlined code, or a call in turn."""

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from .. import elementary
from ..kernel import is_kernel, source_of
from ..struct import Struct
from . import library
from .flow import Flow
from .memory import Array, Block, Fields
from .one_at_a_time import call_in_turn
from .primitives import OF_KERNELS, PRIMITIVES, negative
from .values import FLOAT, NoLanesError, Value, common_kind, is_real

_OPERATORS: dict[type, tuple[str, Callable[..., Any]]] = {
    **{ast.Add: ("+", operator.add), ast.Sub: ("-", operator.sub), ast.Mult: ("*", operator.mul)},
    **{ast.Div: ("/", operator.truediv), ast.FloorDiv: ("//", operator.floordiv)},
    **{ast.Mod: ("%", operator.mod), ast.Pow: ("**", operator.pow)},
    **{ast.BitAnd: ("&", operator.and_), ast.BitOr: ("|", operator.or_)},
    **{ast.BitXor: ("^", operator.xor), ast.MatMult: ("@", operator.matmul)},
    **{ast.LShift: ("<<", operator.lshift), ast.RShift: (">>", operator.rshift)},
    **{ast.Lt: ("<", operator.lt), ast.LtE: ("<=", operator.le), ast.Eq: ("==", operator.eq)},
    **{ast.Gt: (">", operator.gt), ast.GtE: (">=", operator.ge), ast.NotEq: ("!=", operator.ne)},
    **{ast.Is: ("is", operator.is_), ast.IsNot: ("is", operator.is_not)},
    **{ast.USub: ("negative", operator.neg), ast.UAdd: ("is", lambda number: number)},
    **{ast.Not: ("not", operator.not_), ast.Invert: ("~", operator.invert)},
}
_COMPARISONS = {"<", "<=", "==", ">", ">=", "!="}
_LARGEST_WHOLE_POWER = 16  # beyond it, squaring loses too many digits
# These only arrange numbers, or add and multiply them, and so take values too.
_ARRANGING = (tuple, list, zip, enumerate, reversed, np.dot, np.array, np.asarray)
_ON_WHOLE_ARRAYS = (sum, np.sum, min, max, np.interp, np.linalg.norm)


@dataclass
class Call:
    function: FunctionType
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
        return [*sequence]

    def operate(self, node: ast.AST, *operands: Any) -> Any:
        (symbol, function), code = _OPERATORS[type(node)], self._code
        if symbol in ("is", "@") or not any(map(_varies, operands)):
            return function(*operands)
        if any(isinstance(operand, np.ndarray) for operand in operands):
            return np.frompyfunc(partial(self.operate, node), len(operands), 1)(*operands)
        match symbol, *operands:
            case _, list() | tuple(), _:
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

    def call(self, function: Any, arguments: Sequence[Any], keys: dict[str, Any] = {}) -> Any:  # noqa: B006
        if function in OF_KERNELS:
            return OF_KERNELS[function](self._code, *arguments)
        if (result := self._structural(function, arguments, keys)) is not NotImplemented:
            return result
        is_known = (
            function in PRIMITIVES or function in library.EXACT or function in library.APPROXIMATE
        )
        if (is_known or _is_pure(function)) and not _varies([*arguments, *keys.values()]):
            return function(*map(_plain, arguments), **keys)
        if function not in _ON_WHOLE_ARRAYS and (is_known or _is_pure(function)):
            if any(isinstance(argument, np.ndarray) for argument in arguments):
                each = np.frompyfunc(
                    lambda *items: self.call(function, items, keys), len(arguments), 1
                )
                return each(*arguments)
        if function in PRIMITIVES and not keys:
            return PRIMITIVES[function](self._code, *arguments)
        is_in_a_kernel = bool(self.stack) and self.stack[-1].is_kernel
        function = library.EXACT.get(function, function)
        function = function if is_in_a_kernel else library.APPROXIMATE.get(function, function)
        if isinstance(source := source_of(function), FunctionType):
            is_ours = source is getattr(function, "py_func", None)
            is_ours = is_ours and source.__module__.startswith("rigloop.")
            return self.inline(Call(source, is_ours), arguments, keys)
        if keys or not (is_in_a_kernel or is_kernel(function)):
            raise NoLanesError(f"the call of {getattr(function, '__name__', 'this object')}")
        return call_in_turn(self.flow, function, [*arguments])

    def _structural(self, function: Any, arguments: Sequence[Any], keys: dict[str, Any]) -> Any:
        """Calls on memory and on sequences."""
        first = arguments[0] if arguments else None
        if function is len:
            return first.shape[0] if isinstance(first, Array) else len(arguments[0])
        if function is range:
            if not any(map(_varies, arguments)):
                return range(*arguments)
            return slice(*(0, *arguments)[-2:]) if len(arguments) < 3 else NotImplemented
        if isinstance(getattr(function, "__self__", None), Block):
            return function(*arguments)
        if getattr(function, "__func__", None) is Struct.at.__func__:
            return Fields(arguments[0], function(arguments[0].bytes))
        if function in (np.zeros, np.ones, np.empty) and len(arguments) == 1 and not keys:
            return np.full(arguments[0], float(function is np.ones), object)
        if function in _ARRANGING:
            result = function(
                *(self.items(x) if isinstance(x, Array) else x for x in arguments), **keys
            )
            return result
        return NotImplemented

    def _power(self, base: Any, exponent: Any) -> Any:
        if not isinstance(exponent, Value):
            if exponent % 1 == 0 and abs(exponent) <= _LARGEST_WHOLE_POWER:
                base = self._code.cast(base, common_kind(base, exponent))
                return self.call(library.whole_power, (base, int(exponent)))
            if exponent == 0.5:
                return self._code.intrinsic("sqrt", base)
        return self.call(elementary.pow, [self._code.cast(x, FLOAT) for x in (base, exponent)])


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
