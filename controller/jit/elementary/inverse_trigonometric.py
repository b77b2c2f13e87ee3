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
# atan t = t + t^3 P(t^2) for |t| <= 1, to a relative 4.1e-17.
_ATAN = (
    1.3226891190291136e-05,
    -0.00015217898629742095,
    0.0008314054784954243,
    -0.0028851552416404493,
    0.00719696330396572,
    -0.013901210492570142,
    0.021985545009064713,
    -0.02990442294444737,
    0.03664226830934442,
    -0.04219196590758229,
    0.04722328991423708,
    -0.0525352056663495,
    0.05880528272418026,
    -0.06666404135727146,
    0.07692279849040505,
    -0.09090907003844709,
    0.11111111007075508,
    -0.14285714282576822,
    0.1999999999995149,
    -0.3333333333333307,
)


@kernel
def _turned_arcsine(a: float, quarter_turns: float, factor: float) -> float:
    """quarter_turns pi / 2 + factor asin s, where s is a up to 1/2, then sqrt((1 - a) / 2).

    The latter is half of acos a.
    """
    z = a * a if a <= 0.5 else fma(a, -0.5, 0.5)
    root = math.sqrt(z)
    s = factor * (a if a <= 0.5 else root)
    tail = fma(s * z, polynomial(z, _ASIN), quarter_turns * HALF_PI_LOW)
    return fma(quarter_turns, HALF_PI, s) + tail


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
    """A polynomial in the lesser side over the greater, reflected into its octant."""
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    is_left = bits_of(x) < 0
    t = (run if is_steep else rise) / (rise if is_steep else run)
    t = (0.0 if rise == 0.0 else 1.0) if rise == run else t  # 0 / 0 and inf / inf
    t = -t if is_steep != is_left else t
    z = t * t
    quarter_turns = 1.0 if is_steep else (2.0 if is_left else 0.0)
    angle = t + fma(t * z, polynomial(z, _ATAN), quarter_turns * HALF_PI_LOW)
    return math.copysign(fma(quarter_turns, HALF_PI, angle), y)


@kernel
def atan(x: float) -> float:
    return atan2(x, 1.0)
