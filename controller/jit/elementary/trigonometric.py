"""The sine, cosine and tangent."""

import math

from ..bits import bits_of, fma, from_bits
from ..hints import rarely
from ..kernel import kernel
from .constants import HALF_PI, HALF_PI_LOW, HALF_PI_LOWEST, ROUNDER

# Up to here, the rounding of x * 2 / pi leaves |r| within the polynomials' interval.
_LARGEST_ANGLE = 1e12
# sin r = r + r^3 P(r^2) for |r| <= 0.7855, to a relative 1.1e-17.
_SINE = (
    1.5896188670320806e-10,
    -2.505074706947034e-08,
    2.755731361710907e-06,
    -0.0001984126982957768,
    0.008333333333322104,
    -0.1666666666666663,
)
# cos r = 1 - r^2 / 2 + r^4 P(r^2) for |r| <= 0.7855, to a relative 1.1e-18.
_COSINE = (
    -1.135850803090791e-11,
    2.087570030514137e-09,
    -2.7557314175449797e-07,
    2.4801587288838758e-05,
    -0.0013888888888873036,
    0.041666666666666595,
)


@kernel
def sine_and_cosine(x: float) -> tuple[float, float]:
    """Cody-Waite reduction to x = k pi / 2 + r, then a choice of two polynomials by quadrant."""
    r, z, quadrant, is_far = x, x * x, 0, abs(x) > math.pi / 4
    if rarely(is_far):  # a controller mostly keeps its angles small
        rounded = fma(x, 2 / math.pi, ROUNDER)
        k, quadrant = rounded - ROUNDER, bits_of(rounded)
        r = fma(k, -HALF_PI_LOW, fma(k, -HALF_PI, x))
        z = r * r
        r = fma(k, -HALF_PI_LOWEST, r)  # too small to matter to z, which need not wait
    z2 = z * z

    s5, s4, s3, s2, s1, s0 = _SINE
    p = fma(z2, fma(z2, fma(z, s5, s4), fma(z, s3, s2)), fma(z, s1, s0))
    sine = fma(fma(z, r, 0.0), p, r)  # adding 0.0 keeps sin(-0.0) negative, as p < 0
    c5, c4, c3, c2, c1, c0 = _COSINE
    q = fma(z2, fma(z2, fma(z, c5, c4), fma(z, c3, c2)), fma(z, c1, c0))
    cosine = fma(z2, q, fma(z, -0.5, 1.0))

    if rarely(is_far):
        sine, cosine = (cosine, sine) if quadrant & 1 else (sine, cosine)
        sine = from_bits(bits_of(sine) ^ ((quadrant & 2) << 62))
        cosine = from_bits(bits_of(cosine) ^ (((quadrant + 1) & 2) << 62))
        if rarely(abs(x) > _LARGEST_ANGLE):
            sine, cosine = math.sin(x), math.cos(x)
    return sine, cosine


@kernel
def sin(x: float) -> float:
    sine, _ = sine_and_cosine(x)
    return sine


@kernel
def cos(x: float) -> float:
    _, cosine = sine_and_cosine(x)
    return cosine


@kernel
def tan(x: float) -> float:
    sine, cosine = sine_and_cosine(x)
    return sine / cosine
