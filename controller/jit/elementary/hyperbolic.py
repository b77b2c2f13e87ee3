"""The hyperbolic functions and their inverses."""

import math

from ..bits import bits_of, fma, from_bits
from ..kernel import kernel
from .constants import LN2, LOG2_E, ROUNDER
from .exponential import extended_exp
from .logarithmic import extended_log1p
from .polynomial import polynomial

_BIASED = ROUNDER + 1023
# Beyond this asinh x and acosh x are ln x + ln 2, and x^2 may overflow.
_HUGE = 1e150
# r coth r = 1 + r^2 P(r^2) for |r| <= ln 2 / 4, to 9.8e-19.
_COTH = (
    2.1187296875544234e-05,
    -0.0002116339505083235,
    0.0021164020229037044,
    -0.02222222222161268,
    0.33333333333333204,
)
# sinh x = x + x^3 P(x^2) for |x| <= 1, to a relative 9.5e-18.
_SINH = (
    7.758748578075475e-13,
    1.605725977729998e-10,
    2.5052123136593537e-08,
    2.755731915707284e-06,
    0.0001984126984143187,
    0.008333333333333148,
    0.16666666666666669,
)


@kernel
def tanh(x: float) -> float:
    """With |x| = k ln 2 / 2 + r, e^2r is (r coth r + r) / (r coth r - r): one division in all."""
    a = min(abs(x), 20.0)
    rounded = fma(a, 2 * LOG2_E, _BIASED)
    r = fma(rounded - _BIASED, -0.5 * LN2, a)  # tanh flattens faster than ln 2's error grows
    scale = from_bits(bits_of(rounded) << 52)
    z = r * r
    z2 = z * z
    c4, c3, c2, c1, c0 = _COTH
    g = fma(z2, fma(z2, fma(z, c4, c3), fma(z, c2, c1)), fma(z, c0, -r))  # r coth r - r - 1
    # n / (1 + g) = (e^2|x| - 1) / 2
    offset = fma(scale, 0.5, -0.5)
    n = fma(offset, g, fma(scale, r, offset))
    return math.copysign(n / (n + (1.0 + g)), x)


@kernel
def sinh(x: float) -> float:
    """A polynomial below 1, where the two exponentials would cancel."""
    a = abs(x)
    z = a * a
    near = fma(a * z, polynomial(z, _SINH), a)
    half = extended_exp(a, 0.0, -1)
    return math.copysign(near if a < 1.0 else half - 0.25 / half, x)


@kernel
def cosh(x: float) -> float:
    half = extended_exp(abs(x), 0.0, -1)
    return half + 0.25 / half


@kernel
def asinh(x: float) -> float:
    """ln(1 + |x| + x^2 / (1 + sqrt(1 + x^2)))."""
    a = abs(x)
    ratio = 0.0 if a > _HUGE else a / (1.0 + math.sqrt(fma(a, a, 1.0)))
    high = fma(a, ratio, a)
    result = extended_log1p(high, fma(a, ratio, a - high)) + (LN2 if a > _HUGE else 0.0)
    return math.copysign(a if a == math.inf else result, x)


@kernel
def acosh(x: float) -> float:
    """ln(1 + t + sqrt(t^2 + 2 t)), where t = x - 1."""
    t = x - 1.0
    root = 0.0 if x > _HUGE else math.sqrt(fma(t, t, t + t))
    high = root + t
    result = extended_log1p(high, (root - high) + t) + (LN2 if x > _HUGE else 0.0)
    return math.nan if x < 1.0 else result


@kernel
def atanh(x: float) -> float:
    """ln(1 + 2 |x| / (1 - |x|)) / 2."""
    a = abs(x)
    twice = a + a
    reciprocal = 1.0 / (1.0 - a)
    high = twice * reciprocal
    residual = fma(high, a, twice - high) if a < 0.5 else fma(high, a - 1.0, twice)  # exact sums
    return math.copysign(0.5 * extended_log1p(high, residual * reciprocal), x)
