"""Logarithms, from x = 2^k m and ln m = 2 atanh s, where s = (m - 1) / (m + 1)."""

import math
import sys

from ..bits import bits_of, fma, from_bits
from ..kernel import kernel
from .constants import LN2, LOG2_E, LOG10_2, LOG10_2_LOW, LOG10_E

_SMALLEST_NORMAL = sys.float_info.min
_FRACTION_MASK = (1 << 52) - 1
_BITS_OF_ONE = 1023 << 52
_BITS_OF_ROOT_HALF = (1022 << 52) + int((math.sqrt(2) - 1) * 2**52)
_BITS_OF_2_TO_52 = (1023 + 52) << 52
# 2 atanh s = 2 s + s^3 P(s^2) for |s| <= 3 - 2 sqrt 2, to a relative 1.4e-18.
_LOG = (
    0.14795471213656544,
    0.15314099196840425,
    0.1818356239243827,
    0.2222219861099683,
    0.2857142874201378,
    0.3999999999941638,
    0.6666666666666734,
)


@kernel
def exponent_and_mantissa(x: float) -> tuple[float, float]:
    """k and m of x = 2^k m, with m in [sqrt 1/2, sqrt 2).

    Where x is not positive and finite, m is still in that range and k is the logarithm.
    """
    is_subnormal = x < _SMALLEST_NORMAL
    # The sum carries into the exponent where the mantissa reaches sqrt 2.
    bits = bits_of(x * 2.0**54 if is_subnormal else x) + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    m = from_bits((bits & _FRACTION_MASK) + _BITS_OF_ROOT_HALF)
    biased = from_bits(((bits >> 52) & 0xFFF) | _BITS_OF_2_TO_52)
    k = biased - (2.0**52 + 1023 + 54 if is_subnormal else 2.0**52 + 1023)
    k = k if x < math.inf else x
    k = math.nan if x < 0.0 else k
    return -math.inf if x == 0.0 else k, m


@kernel
def _log_terms(x: float) -> tuple[float, float, float, float]:
    """k, f, s and w of ln x = k ln 2 + f + s w. As f = m - 1 is exact, s's error counts little."""
    k, m = exponent_and_mantissa(x)
    f = m - 1.0
    s = f / (m + 1.0)
    z = s * s
    z2 = z * z
    c6, c5, c4, c3, c2, c1, c0 = _LOG
    low = fma(z2, fma(z, c2, c1), fma(z, c0, -f))  # 2 s = f - s f
    high = fma(z2, fma(z, c6, c5), fma(z, c4, c3))
    return k, f, s, fma(z2 * z2, high, low)


@kernel
def log(x: float) -> float:
    k, f, s, w = _log_terms(x)
    return fma(s, w, fma(k, LN2, f))


@kernel
def log2(x: float) -> float:
    k, f, s, w = _log_terms(x)
    return k + fma(f, LOG2_E, s * LOG2_E * w)


@kernel
def log10(x: float) -> float:
    k, f, s, w = _log_terms(x)
    return fma(k, LOG10_2, fma(f, LOG10_E, fma(s * LOG10_E, w, k * LOG10_2_LOW)))


@kernel
def extended_log1p(high: float, low: float) -> float:
    """ln u for u = 1 + high, with a first-order correction for `low` and the rounding of u."""
    u = 1.0 + high
    k, f, s, w = _log_terms(u)
    correction = (high - (u - 1.0) + low) / u
    correction = correction if math.isfinite(k) else 0.0
    return fma(k, LN2, f + fma(s, w, correction))


@kernel
def log1p(x: float) -> float:
    return math.copysign(extended_log1p(x, 0.0), x)
