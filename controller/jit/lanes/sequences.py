"""Tuples, lists and NumPy arrays of a constant shape, whose elements may be values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .memory import Array
from .values import FLOAT, Code, NoLanesError, Value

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


def arranged(code: Code, function: Any, arguments: Sequence[Any], keys: dict[str, Any]) -> Any:
    """The result of a call that makes, measures or arranges a sequence; or NotImplemented."""
    if function is len:
        return arguments[0].shape[0] if isinstance(arguments[0], Array) else len(arguments[0])
    if function is range and varies(arguments):
        return Count(*(0, *arguments)[-2:]) if len(arguments) < 3 else NotImplemented
    if function is np.array or function in _FILLED:
        return _new_array(code, function, *arguments, **keys)
    is_a_method = isinstance(getattr(function, "__self__", None), np.ndarray | int)
    if function in _ARRANGING or (is_a_method and function.__name__ in _METHODS):
        return function(*arguments, **keys)
    if function in _ITERATING:  # as a list, since both sides of a branch may go through it
        given: Any = (items(it) if isinstance(it, Array | Count) else it for it in arguments)
        return [*function(*given, **keys)]
    return NotImplemented


def items(sequence: Any) -> list[Any]:
    if isinstance(sequence, Array):
        return [*map(sequence.get, range(sequence.shape[0]))]
    if isinstance(sequence, Count):
        raise NoLanesError("this use of a range that is no constant")
    return [*sequence]


def has_an_array(operands: Sequence[Any]) -> bool:
    return any(type(operand) is np.ndarray for operand in operands)


def for_each(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """Element by element, as NumPy broadcasts them."""
    return np.frompyfunc(function, len(operands), 1)(*operands)


def varies(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return item.dtype == object and any(map(varies, item.flat))
    return any(map(varies, item)) if isinstance(item, list | tuple) else isinstance(item, Value)


def plain(constant: Any) -> Any:
    """As NumPy's functions take it."""
    holds_objects = isinstance(constant, np.ndarray) and constant.dtype == object
    return constant.astype(float) if holds_objects else constant


def _new_array(code: Code, function: Any, contents: Any, dtype: Any = None) -> np.ndarray:
    if function in _FILLED:
        return np.full(contents, _FILLED[function], dtype)
    if not varies(contents):
        return np.array(contents, dtype)
    if np.dtype(dtype) != float:
        raise NoLanesError("an array of whole numbers")
    array = np.array(contents, object)
    return for_each(partial(code.cast, kind=FLOAT), [array]) if dtype else array
