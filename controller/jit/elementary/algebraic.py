"""The hypotenuse, the cube root and the remainder."""

import math

import numpy as np

from ..bits import bits_of, fma, from_bits
from ..hints import rarely
from ..kernel import kernel
from .constants import ROUNDER
from .logarithmic import exponent_and_mantissa
from .polynomial import polynomial

_BIASED = ROUNDER + 1023
_CBRT_2 = 2 ** (1 / 3)
# cbrt m = P(m) for m in [sqrt 1/2, sqrt 2], to a relative 1.2e-6.
_CBRT = (
    0.026954971832740107,
    -0.17955707382710048,
    0.5109662285660542,
    -0.8360700622816256,
    1.0560151890756455,
    0.42168975989620144,
)


@kernel
def hypot(x: float, y: float) -> float:
    """Scaled by a power of two where a square would overflow or underflow."""
    a, b = abs(x), abs(y)
    greater = max(a, b)
    is_huge, is_tiny = greater > 2.0**500, greater < 2.0**-500
    scale = 2.0**-600 if is_huge else (2.0**600 if is_tiny else 1.0)
    inverse = 2.0**600 if is_huge else (2.0**-600 if is_tiny else 1.0)
    u, v = a * scale, b * scale
    result = math.sqrt(fma(u, u, v * v)) * inverse
    return math.inf if a == math.inf or b == math.inf else result  # even beside NaN


@kernel
def cbrt(x: float) -> float:
    """With |x| = 8^q y, a polynomial estimate of cbrt y and one step of Halley's method."""
    k, m = exponent_and_mantissa(abs(x))
    rounded = fma(k, 1 / 3, _BIASED)
    rest = fma(rounded - _BIASED, -3.0, k)  # -1, 0 or 1
    y = m * from_bits(bits_of(rest + _BIASED) << 52)
    t = polynomial(m, _CBRT) * (_CBRT_2 if rest > 0.0 else (1 / _CBRT_2 if rest < 0.0 else 1.0))
    square = t * t
    residual = fma(fma(t, t, -square), t, fma(square, t, -y))
    root = fma(-t, residual / fma(square, t + t, y), t) * from_bits(bits_of(rounded) << 52)
    return math.copysign(root, x) if math.isfinite(k) else x


@kernel
def fmod(x: float, y: float) -> float:
    """Exact: the rounded quotient is at most one too great, and the remainder is a float64."""
    a, b = abs(x), abs(y)
    quotient = np.trunc(a / b)
    rest = fma(-quotient, b, a)
    rest = rest + b if rest < 0.0 else rest
    result = x if a < b else math.copysign(rest, x)
    if rarely(quotient >= 2.0**53):
        result = np.fmod(x, y)
    return result
