"""Exponentials, by Cody-Waite reduction to x = k ln 2 + r and one polynomial in r."""

from ..bits import bits_of, fma, from_bits
from ..kernel import kernel
from .constants import LN2, LN2_LOW, LOG2_E, ROUNDER

# 2^k can be out of range where the result is not, so it is two factors, with a bias each.
_TWICE_BIASED = ROUNDER + 2 * 1023
_HALVED_AND_BIASED = ROUNDER + 1022
# e^r = 1 + r + r^2 P(r) for |r| <= ln 2 / 2, to 3.1e-17 relative to e^r - 1.
_EXP = (
    2.5053830315659655e-08,
    2.7626023495021444e-07,
    2.7557407337304147e-06,
    2.480150530812709e-05,
    0.0001984126971925773,
    0.0013888888931538168,
    0.008333333333389436,
    0.041666666666576826,
    0.1666666666666659,
    0.5000000000000006,
)


@kernel
def _second_order(r: float) -> float:
    """(e^r - 1 - r) / r^2, by Estrin's scheme."""
    c9, c8, c7, c6, c5, c4, c3, c2, c1, c0 = _EXP
    r2 = r * r
    r4 = r2 * r2
    low = fma(r2, fma(r, c3, c2), fma(r, c1, c0))
    middle = fma(r2, fma(r, c7, c6), fma(r, c5, c4))
    return fma(r4, fma(r4, fma(r, c9, c8), middle), low)


@kernel
def exp(x: float) -> float:
    x = min(max(x, -746.0), 710.0)
    rounded = fma(x, LOG2_E, _TWICE_BIASED)
    k = rounded - _TWICE_BIASED
    r = fma(k, -LN2_LOW, fma(k, -LN2, x))
    exponents = bits_of(rounded)
    half = exponents >> 1
    first, second = from_bits(half << 52), from_bits((exponents - half) << 52)
    return fma(r * r * first, _second_order(r), fma(r, first, first)) * second


@kernel
def expm1(x: float) -> float:
    """2^k (e^r - 1) + (2^k - 1), worked at half size since 2^1024 overflows."""
    clamped = min(max(x, -40.0), 710.0)
    rounded = fma(clamped, LOG2_E, _HALVED_AND_BIASED)
    k = rounded - _HALVED_AND_BIASED
    exact = fma(k, -LN2, clamped)
    low = k * -LN2_LOW
    r = exact + low
    scale = from_bits(bits_of(rounded) << 52)
    half = fma(scale, fma(r * r, _second_order(r), low), fma(scale, exact, scale - 0.5))
    return x if abs(x) < 2.0**-54 else half + half


@kernel
def extended_exp(high: float, low: float, doublings: int) -> float:
    """e^(high + low) 2^doublings, rounded nearly once. `low` is a few ulp of `high` at most."""
    low = low if abs(high) < 750.0 else 0.0
    high = min(max(high, -750.0), 750.0)
    rounded = fma(high, LOG2_E, _TWICE_BIASED)
    k = rounded - _TWICE_BIASED
    exact = fma(k, -LN2, high)
    low = fma(k, -LN2_LOW, low)
    r = exact + low
    head = 1.0 + exact
    tail = fma(r * r, _second_order(r), (1.0 - head) + exact + low)
    exponents = bits_of(rounded) + doublings
    half = exponents >> 1
    return (head + tail) * from_bits(half << 52) * from_bits((exponents - half) << 52)


@kernel
def exp2(x: float) -> float:
    high = x * LN2
    return extended_exp(high, fma(x, LN2_LOW, fma(x, LN2, -high)), 0)
