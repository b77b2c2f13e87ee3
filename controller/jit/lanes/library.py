"""What `math`, NumPy and Python's own operators become in lanes, in terms of simpler ones."""

import math
from collections.abc import Callable, Sequence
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


def _clip(a: float, a_min: float, a_max: float) -> float:
    return _minimum(_maximum(a, a_min), a_max)


def _square(x: float) -> float:
    return x * x


def _power(base: float, exponent: float) -> float:
    return base**exponent


def _interpolate(x: float, xp: Sequence[float], fp: Sequence[float]) -> float:
    corner, value, slope = xp[0], fp[0], 0.0
    for index in range(len(xp) - 1):
        if xp[index + 1] > xp[index] and x >= xp[index]:
            corner, value = xp[index], fp[index]
            slope = (fp[index + 1] - value) / (xp[index + 1] - corner)
    return fp[-1] if x >= xp[-1] else fp[0] if x < xp[0] else slope * (x - corner) + value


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
    np.interp: _interpolate,
    np.linalg.norm: _norm,
    np.linalg.solve: _solve,
}
