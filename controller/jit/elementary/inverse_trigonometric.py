"""The inverse sine, cosine and tangent."""

import math

from ..bits import bits_of, fma
from ..kernel import kernel
from .constants import HALF_PI, HALF_PI_LOW
from .polynomial import polynomial

# asin s = s + s^3 P(s^2) for |s| <= 1/2, to a relative 1.7e-17.
_ASIN = (
    0.03191203478800294,
    -0.016223902646121717,
    0.01952803767727456,
    0.006528059848731707,
    0.012169191799138742,
    0.013885238527619739,
    0.017359704448747508,
    0.022371758071738964,
    0.030381959136045952,
    0.04464285682835241,
    0.07500000000336979,
    0.16666666666665408,
)
# atan t = t + t^3 P(t^2) for |t| <= 0.6, to a relative 3.4e-18.
_ATAN = (
    0.0036982596675493896,
    -0.013943660812611197,
    0.02715842968873804,
    -0.038247838627077396,
    0.04605547607969177,
    -0.05228790269512522,
    0.05876817633335077,
    -0.06666020530084099,
    0.0769225415040617,
    -0.09090906046727347,
    0.11111110998613137,
    -0.1428571428324161,
    0.19999999999972465,
    -0.33333333333333226,
)


@kernel
def _turned_arcsine(a: float, quarter_turns: float, factor: float) -> float:
    """quarter_turns pi / 2 + factor asin s, where s is a up to 1/2, then sqrt((1 - a) / 2).

    The latter is half of acos a.
    """
    z = a * a if a <= 0.5 else fma(a, -0.5, 0.5)
    root = math.sqrt(z)
    s = factor * (a if a <= 0.5 else root)
    head = fma(quarter_turns, HALF_PI, s)
    tail = fma(quarter_turns, HALF_PI_LOW, fma(quarter_turns, HALF_PI, -head) + s)
    return head + fma(s * z, polynomial(z, _ASIN), tail)


@kernel
def asin(x: float) -> float:
    a = abs(x)
    return math.copysign(_turned_arcsine(a, 0.0 if a <= 0.5 else 1.0, 1.0 if a <= 0.5 else -2.0), x)


@kernel
def acos(x: float) -> float:
    a = abs(x)
    sign = math.copysign(1.0, x)
    return _turned_arcsine(a, 1.0 if a <= 0.5 else 1.0 - sign, -sign if a <= 0.5 else sign + sign)


@kernel
def atan2(y: float, x: float) -> float:
    """A polynomial in the tangent of the angle from the nearest axis or diagonal."""
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    is_left = bits_of(x) < 0
    lesser, greater = run if is_steep else rise, rise if is_steep else run
    gap = 0.0 if rise == run else greater - lesser
    is_diagonal = lesser >= 1.5 * gap and lesser > 0.0  # their ratio is 0.6 or more
    scale = 0.5 if greater > 1.0 else 1.0  # or their sum might overflow
    numerator = -scale * gap if is_diagonal else lesser
    t = numerator / (fma(scale, lesser, scale * greater) if is_diagonal else greater)
    t = 0.0 if rise == run else t  # 0 / 0 and inf / inf
    t = -t if is_steep != is_left else t
    z = t * t
    axis = 1.0 if is_steep else (2.0 if is_left else 0.0)
    quarter_turns = (1.5 if is_left else 0.5) if is_diagonal else axis
    angle = t + fma(t * z, polynomial(z, _ATAN), quarter_turns * HALF_PI_LOW)
    return math.copysign(fma(quarter_turns, HALF_PI, angle), y)


@kernel
def atan(x: float) -> float:
    return atan2(x, 1.0)
