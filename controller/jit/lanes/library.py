"""What `math`, NumPy and Python's own operators become in lanes, in terms of simpler ones."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from .. import elementary
from .primitives import quotient

_NUMPY_NAMES = {name: "arc" + name[1:] for name in ("asin", "acos", "atan", "atan2")}
_NUMPY_NAMES |= {name: "arc" + name[1:] for name in ("asinh", "acosh", "atanh")}


def whole_power(base: float, exponent: int) -> float:
    """By squaring, in the order that Numba takes."""
    result = 1
    for bit in range(abs(exponent).bit_length()):
        base = base * base if bit else base
        if abs(exponent) >> bit & 1:
            result = result * base
    return 1 / result if exponent < 0 else result


def floor_quotient(dividend: int, divisor: int) -> int:
    whole = quotient(dividend, divisor)
    return whole - (whole * divisor != dividend and (dividend < 0) != (divisor < 0))


def whole_remainder(dividend: int, divisor: int) -> int:
    return dividend - floor_quotient(dividend, divisor) * divisor


def remainder(dividend: float, divisor: float) -> float:
    """It has the divisor's sign."""
    rest = elementary.fmod(dividend, divisor)
    return math.copysign(rest + divisor if rest and (rest < 0) != (divisor < 0) else rest, divisor)


def real_floor_quotient(dividend: float, divisor: float) -> float:
    return np.rint((dividend - remainder(dividend, divisor)) / divisor)


def _is_nan(x: float) -> bool:
    return x != x


def _is_infinite(x: float) -> bool:
    return abs(x) == math.inf


def _is_finite(x: float) -> bool:
    return abs(x) < math.inf


def _radians(x: float) -> float:
    return x * (math.pi / 180)


def _degrees(x: float) -> float:
    return x * (180 / math.pi)


def _logarithm(x: float, base: float | None = None) -> float:
    return elementary.log(x) if base is None else elementary.log(x) / math.log(base)


def _sign(x: float) -> float:
    return 1.0 if x > 0 else -1.0 if x < 0 else x - x


def _heaviside(x: float, at_zero: float) -> float:
    return at_zero if x == 0 else (_sign(x) + 1) / 2


def _minimum(a: float, b: float) -> float:
    return b if b < a or b != b else a


def _maximum(a: float, b: float) -> float:
    return b if b > a or b != b else a


def _clip(a: float, a_min: float | None, a_max: float | None) -> float:
    a = a if a_min is None else _maximum(a, a_min)
    return a if a_max is None else _minimum(a, a_max)


def _round(number: float, ndigits: int | None = None) -> float:
    return int(np.rint(number)) if ndigits is None else _round_to(number, ndigits)


def _round_to(a: float, decimals: int = 0) -> float:
    return np.rint(a * 10.0**decimals) / 10.0**decimals


def _both(a: float, b: float) -> bool:
    return bool(a) & bool(b)


def _either(a: float, b: float) -> bool:
    return bool(a) | bool(b)


def _square(x: float) -> float:
    return x * x


def _power(base: float, exponent: float) -> float:
    return base**exponent


def _interpolate(x: float, xp: Any, fp: Any, left: Any = None, right: Any = None) -> float:
    points = [(1.0 * corner, 1.0 * value) for corner, value in zip(xp, fp, strict=True)]
    (corner, value), slope = points[0], 0.0
    for (start, low), (end, high) in pairwise(points):
        if end > start:
            is_past = x >= start
            corner, value = np.where(is_past, start, corner), np.where(is_past, low, value)
            slope = np.where(is_past, (high - low) / (end - start), slope)
    (first, below), (last, above) = points[0], points[-1]
    within = above if x == last else slope * (x - corner) + value
    below, above = below if left is None else left, above if right is None else right
    return above if x > last else below if x < first else within


def _polynomial(p: Any, x: float) -> float:
    total = 0.0
    for coefficient in p:
        total = total * x + coefficient
    return total


def _cross(a: Any, b: Any) -> Any:
    (a1, a2, a3), (b1, b2, b3) = a, b
    return np.array([a2 * b3 - a3 * b2, a3 * b1 - a1 * b3, a1 * b2 - a2 * b1])


def _norm(x: Any) -> float:
    return math.sqrt(np.sum(np.asarray(x) * np.asarray(x)))


def _solve(a: Any, b: Any) -> Any:
    """Gauss-Jordan elimination, with partial pivoting."""
    rows = [np.array([*row, last]) for row, last in zip(a, b, strict=True)]
    for pivot in range(len(rows)):
        for other in range(pivot + 1, len(rows)):
            if abs(rows[other][pivot]) > abs(rows[pivot][pivot]):
                between, after = rows[pivot + 1 : other], rows[other + 1 :]
                rows = [*rows[:pivot], rows[other], *between, rows[pivot], *after]
        unit = rows[pivot] / rows[pivot][pivot]
        rows = [unit if at == pivot else row - row[pivot] * unit for at, row in enumerate(rows)]
    return np.array([row[-1] for row in rows])


DIVISIONS = {"//": (floor_quotient, real_floor_quotient), "%": (whole_remainder, remainder)}
OF_WHOLE_ARRAYS = min, max, np.interp, np.polyval, np.cross, np.linalg.norm, np.linalg.solve

# These differ from the C library's by a few units in the last place.
APPROXIMATE: dict[Any, Callable[..., Any]] = {
    function: getattr(elementary, name)
    for name in elementary.__all__
    for function in (getattr(math, name, None), getattr(np, _NUMPY_NAMES.get(name, name), None))
    if function
} | {math.log: _logarithm, **dict.fromkeys([pow, math.pow, np.power], _power)}

EXACT: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys([math.isnan, np.isnan], _is_nan),
    **dict.fromkeys([math.isinf, np.isinf], _is_infinite),
    **dict.fromkeys([math.isfinite, np.isfinite], _is_finite),
    **dict.fromkeys([math.radians, np.radians, np.deg2rad], _radians),
    **dict.fromkeys([math.degrees, np.degrees, np.rad2deg], _degrees),
    np.mod: remainder,
    np.sign: _sign,
    np.heaviside: _heaviside,
    np.minimum: _minimum,
    np.maximum: _maximum,
    np.clip: _clip,
    np.square: _square,
    round: _round,
    np.round: _round_to,
    np.logical_and: _both,
    np.logical_or: _either,
    np.polyval: _polynomial,
    np.cross: _cross,
    np.interp: _interpolate,
    np.linalg.norm: _norm,
    np.linalg.solve: _solve,
}
