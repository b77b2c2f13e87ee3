"""What a call or an operator becomes: a constant, an operation, inlined code, or a call in turn."""

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from .. import elementary
from ..kernel import is_kernel, source_of
from ..struct import Struct
from . import library
from .flow import Flow
from .library import APPROXIMATE, EXACT
from .memory import Block, Fields
from .one_at_a_time import call_in_turn
from .primitives import OF_KERNELS, PRIMITIVES, negative
from .sequences import arranged, for_each, has_an_array, plain, varies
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


@dataclass(eq=False)
class UserFunction:
    """A user's function, with the globals and attributes as it first found them."""

    function: FunctionType
    constants: dict[tuple[int, str], Any] = field(default_factory=dict)


@dataclass
class Call:
    function: Any  # a plain one
    is_kernel: bool  # Numba compiles it too, so the C library must stay its `math`
    within: UserFunction | None  # the user's function that it is, or that called it
    line: int = 0

    def look_up(self, owner: Any, name: str, get: Callable[[Any, str], Any]) -> Any:
        """A global or an attribute. Its owner is kept too, so that no other gets its id."""
        if self.within is None or isinstance(owner, np.ndarray):
            return get(owner, name)
        if (key := (id(owner), name)) not in self.within.constants:
            value = get(owner, name)
            is_mutable = isinstance(value, np.ndarray | list | dict)
            self.within.constants[key] = deepcopy(value) if is_mutable else value, owner
        return self.within.constants[key][0]


class Calls(ABC):
    def __init__(self, flow: Flow) -> None:
        self.flow, self._code = flow, flow.code
        self.stack: list[Call] = []

    @abstractmethod
    def inline(self, call: Call, arguments: Sequence[Any], keys: Mapping[str, Any]) -> Any: ...

    def operate(self, node: ast.AST, *operands: Any) -> Any:
        (symbol, function), code = _OPERATORS[type(node)], self._code
        if not symbol or not any(map(varies, operands)):
            return function(*operands)
        if has_an_array(operands):
            return for_each(partial(self.operate, node), operands)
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
                is_of_reals = is_real(common_kind(*operands))
                return self.call(library.DIVISIONS[symbol][is_of_reals], operands)
        return (code.compare if symbol in _COMPARISONS else code.arithmetic)(symbol, *operands)

    def call(self, function: Any, arguments: Sequence[Any], **keys: Any) -> Any:
        owner = getattr(function, "__self__", None)
        if isinstance(function, UserFunction):
            return self.inline(Call(function.function, False, function), arguments, keys)
        if isinstance(owner, Block):
            return function(*arguments)
        if isinstance(owner, type) and issubclass(owner, Struct):
            return Fields(arguments[0], owner.at(arguments[0].bytes))
        if function in OF_KERNELS:
            return OF_KERNELS[function](self._code, *arguments)
        if (result := arranged(self._code, function, arguments, keys)) is not NotImplemented:
            return result
        if isinstance(function, np.ufunc) and (keys or len(arguments) != function.nin):
            raise NoLanesError(f"this form of {function.__name__}")
        is_known = any(function in table for table in (PRIMITIVES, EXACT, APPROXIMATE))
        if (is_known or _is_pure(function)) and not varies([*arguments, *keys.values()]):
            return function(*map(plain, arguments), **keys)
        if is_known and function not in library.OF_WHOLE_ARRAYS and has_an_array(arguments):
            return for_each(lambda *numbers: self.call(function, numbers, **keys), arguments)
        if function in PRIMITIVES:
            return PRIMITIVES[function](self._code, *arguments, **keys)
        function = EXACT.get(function, function)
        function = function if self._is_in_a_kernel else APPROXIMATE.get(function, function)
        return self._inlined(function, arguments, keys)

    def _inlined(self, function: Any, arguments: Sequence[Any], keys: dict[str, Any]) -> Any:
        """Or else called in turn, if it is a kernel's own call, or has been compiled for that."""
        if isinstance(source := source_of(function), FunctionType):
            is_ours = source is getattr(function, "py_func", None)
            is_ours = is_ours and source.__module__.startswith("rigloop.")
            call = Call(source, is_ours, self.stack[-1].within if self.stack else None)
            inline = partial(self.inline, call, arguments, keys)
            is_shared = function is elementary.sine_and_cosine  # by a sine and a cosine
            return self.flow.once((function, *arguments), inline) if is_shared else inline()
        if keys or not (self._is_in_a_kernel or is_kernel(function)):
            raise NoLanesError(f"the call of {getattr(function, '__name__', 'this object')}")
        return call_in_turn(self.flow, function, [*arguments])

    @property
    def _is_in_a_kernel(self) -> bool:
        return bool(self.stack) and self.stack[-1].is_kernel

    def _power(self, base: Any, exponent: Any) -> Any:
        is_constant = not isinstance(exponent, Value)
        if is_constant and exponent % 1 == 0 and abs(exponent) <= _LARGEST_WHOLE_POWER:
            kind = common_kind(base, exponent) if self._is_in_a_kernel else FLOAT
            base = self._code.cast(base, kind)
            return self.call(library.whole_power, (base, int(exponent)))
        if is_constant and exponent == 0.5:
            return self._code.intrinsic("sqrt", base)
        operands = [self._code.cast(number, FLOAT) for number in (base, exponent)]
        return self.call(operator.pow if self._is_in_a_kernel else elementary.pow, operands)


def _is_pure(function: Any) -> bool:
    """Whether a call with constants may be made now, once and for all."""
    module = getattr(function, "__module__", None)
    return isinstance(function, np.ufunc) or module in ("math", "numpy.linalg")
