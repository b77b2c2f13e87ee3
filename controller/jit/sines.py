"""The sine and cosine of the small angles that a controller keeps."""

import math

from .hints import rarely
from .kernel import kernel


@kernel
def sine_and_cosine(angle: float) -> tuple[float, float]:
    """Near zero, their series agree with libm but for rounding, and are several times as fast."""
    if rarely(abs(angle) > 0.25):
        return math.sin(angle), math.cos(angle)
    square = angle * angle
    fourth = square * square
    sine = 1 - square * (1 / 6) + fourth * (1 / 120 - square * (1 / 5040))
    cosine = 1 - square * (1 / 2) + fourth * (1 / 24 - square * (1 / 720))
    sine += fourth * fourth * (1 / 362880 - square * (1 / 39916800))
    cosine += fourth * fourth * (1 / 40320 - square * (1 / 3628800) + fourth * (1 / 479001600))
    return angle * sine, cosine
