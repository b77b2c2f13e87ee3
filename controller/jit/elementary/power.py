"""A float to the power of a float."""

import math

import numpy as np

from ..bits import fma
from ..kernel import kernel
from .constants import LN2, LN2_LOW
from .exponential import extended_exp
from .logarithmic import exponent_and_mantissa
from .polynomial import polynomial

_TWO_THIRDS = 2 / 3
_TWO_THIRDS_LOW = 2.0**-53 / 3
# 2 atanh s = 2 s + 2 s^3 / 3 + s^5 P(s^2) for |s| <= 3 - 2 sqrt 2, to a relative 1.0e-20.
_LOG = (
    0.11988471243931281,
    0.11674886175946904,
    0.13336313941095432,
    0.15384556965660662,
    0.18181818868855554,
    0.2222222221754903,
    0.28571428571445057,
    0.3999999999999998,
)


@kernel
def _extended_log(x: float) -> tuple[float, float]:
    """ln x in double-double arithmetic, to about 64 bits: the exponential loses up to 10."""
    k, m = exponent_and_mantissa(x)
    f = m - 1.0
    reciprocal = 1.0 / (m + 1.0)
    s = f * reciprocal
    s_low = fma(-s, f, fma(-2.0, s, f)) * reciprocal  # the residual of s (2 + f) = f
    z = s * s
    cube = s * z
    cube_low = fma(s, fma(s, s, -z), fma(s, z, -cube))

    # Each sum's rounding error is recovered, as in Fast2Sum.
    series = fma(cube, _TWO_THIRDS, s + s)
    low = fma(cube, _TWO_THIRDS, (s + s) - series)
    low = fma(cube_low, _TWO_THIRDS, fma(cube, _TWO_THIRDS_LOW, low))
    low = fma(s_low + s_low, fma(z, z, z) + 1.0, low)  # the derivative is 2 / (1 - s^2)
    whole = k * LN2
    low += fma(k, LN2_LOW, fma(k, LN2, -whole))
    head = whole + series
    low = fma(cube * z, polynomial(z, _LOG), low + ((whole - head) + series))
    high = head + low
    return high if math.isfinite(k) else k, (head - high) + low


@kernel
def pow(x: float, y: float) -> float:
    """e^(y ln |x|), with C99's special cases."""
    high, low = _extended_log(abs(x))
    product = y * high
    result = extended_exp(product, fma(y, low, fma(y, high, -product)), 0)
    result = 1.0 if y == 0.0 or abs(x) == 1.0 else result
    is_whole = np.trunc(y) == y
    is_odd = is_whole and np.trunc(0.5 * y) != 0.5 * y
    result = math.copysign(result, x) if is_odd else result
    return math.nan if -math.inf < x and x < 0.0 and not is_whole else result
