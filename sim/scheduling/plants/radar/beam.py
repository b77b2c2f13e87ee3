"""What a pulse measures, how well, and how wide the track's errors are against the beam."""

import math

from .....controller.jit import Floats, FloatTable, kernel
from .....controller.jit.elementary import acos, asin, atan2, cos, exp
from .vectors import Vector, cross, dot, length, scaled, store, vector_at

# Of range in ft^2 and of the two angles: at a received energy of 1, and at best.
_VARIANCES = (4e4, 4.9e-5, 4.9e-5)
_FLOORS = (400.0, 1e-6, 1e-6)
_SIGNAL_TO_NOISE = 18.0526  # at a received energy of 1, where it detects 0.8 of the pulses
_FALSE_ALARM_CHANCE = 1e-6
_SURE_ENERGY = 4.0  # beyond it, fewer than one pulse in 1e11 is missed
_POISSON_TERMS = 60


@kernel
def sight(position: Vector) -> Vector:
    """Range, the angle above the face, and the angle around its normal."""
    distance = length(position)
    return distance, asin(position[2] / distance), atan2(position[0], position[1])


@kernel
def sight_jacobian(position: Vector, jacobian: FloatTable) -> None:
    """Fills the first three columns."""
    x, y, z = position
    distance, across = length(position), math.sqrt(x * x + y * y)
    tip = z / (distance * distance * across)
    store(scaled(1 / distance, position), jacobian[0], 0)
    store((-x * tip, -y * tip, across / (distance * distance)), jacobian[1], 0)
    store(scaled(1 / (across * across), (y, -x, 0.0)), jacobian[2], 0)


@kernel
def noise_variances(position: Vector, received: float, variances: Floats) -> None:
    spreading = length(position) / position[2]  # the beam widens away from the normal
    variances[0] = max(_VARIANCES[0] / received, _FLOORS[0])
    variances[1] = max(_VARIANCES[1] * spreading / received, _FLOORS[1])
    variances[2] = max(_VARIANCES[2] / received, _FLOORS[2])


@kernel
def detection_chance(received: float) -> float:
    """Marcum's Q function for a steady target, as the chance that a Poisson count whose mean is
    the signal-to-noise ratio reaches one whose mean is the threshold."""
    if received > _SURE_ENERGY:
        return 1.0
    signal, threshold = _SIGNAL_TO_NOISE * received, -math.log(_FALSE_ALARM_CHANCE)
    signal_term, threshold_term = exp(-signal), _FALSE_ALARM_CHANCE
    signal_below = missed = 0.0
    for count in range(1, _POISSON_TERMS):
        signal_below += signal_term
        signal_term *= signal * (1 / count)
        threshold_term *= threshold / count
        missed += threshold_term * signal_below
    return 1 - missed


@kernel
def _times(covariance: FloatTable, vector: Vector) -> Vector:
    """By the position's block of the covariance."""
    return (
        dot(vector_at(covariance[0], 0), vector),
        dot(vector_at(covariance[1], 0), vector),
        dot(vector_at(covariance[2], 0), vector),
    )


@kernel
def pointing_error(position: Vector, covariance: FloatTable) -> float:
    """The largest standard deviation across the line of sight, as an angle at the face."""
    distance = length(position)
    first = (position[1], -position[0], 0.0)
    first = scaled(1 / length(first), first)
    second = scaled(1 / distance, cross(position, first))
    pushed = _times(covariance, first)
    a, b, c = dot(first, pushed), dot(second, pushed), dot(second, _times(covariance, second))
    largest = (a + c) / 2 + math.sqrt(((a - c) / 2) ** 2 + b * b)
    return math.sqrt(largest) * position[2] / (distance * distance)


@kernel
def position_error(covariance: FloatTable) -> float:
    """The largest standard deviation of the position, by the trigonometric root of the cubic."""
    mean = (covariance[0, 0] + covariance[1, 1] + covariance[2, 2]) / 3
    first = (covariance[0, 0] - mean, covariance[0, 1], covariance[0, 2])
    second = (covariance[1, 0], covariance[1, 1] - mean, covariance[1, 2])
    third = (covariance[2, 0], covariance[2, 1], covariance[2, 2] - mean)
    spread = math.sqrt((dot(first, first) + dot(second, second) + dot(third, third)) / 6)
    if spread == 0:
        return math.sqrt(mean)
    cosine = min(max(dot(first, cross(second, third)) / (2 * spread**3), -1.0), 1.0)
    return math.sqrt(mean + 2 * spread * cos(acos(cosine) / 3))
