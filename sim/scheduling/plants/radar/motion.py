"""An object falling through the air over a turning Earth, in feet and seconds.

The state is its position p and velocity v in the frame of the radar's face, and a drag factor a.
With q the position from the Earth's centre, n its direction, and k the polar axis:

    v' = -(|v| a / 2) v - GM q / |q|^3 + w^2 (q - (k.q) k) - 2 w k x v
    a' = a (kappa n.v + drag_exponent v.v' / |v|^2)
"""

import math

import numpy as np

from .....controller.jit import Floats, FloatTable, Struct, kernel
from .vectors import Vector, cross, dot, length, plus, scaled, store, vector_at

STATES = 7
DRAG = 6  # the index of a in the state

# WGS 84.
_EQUATOR_FT = 20_925_646.3
_ECCENTRICITY_SQUARED = 0.00669438
_GM = 1.40764418e16  # ft^3/s^2
_SPIN_RAD_S = 7.292115e-5

_TROPOPAUSE_FT = 37_000.0
_HYPERSONIC_MACH = 10.0


class Motion(Struct):
    face: FloatTable = np.zeros((3, 3))  # takes east, north and up into the face's frame
    site: Floats = np.zeros(3)  # from the Earth's centre
    pole: Floats = np.zeros(3)
    # Of the state last linearised.
    rates: Floats = np.zeros(STATES)
    jacobian: FloatTable = np.eye(STATES, k=3) * (np.arange(STATES) < 3)[:, np.newaxis]


@kernel
def from_ground(motion: Motion, east_north_up: Vector) -> Vector:
    return (
        dot(vector_at(motion.face[0], 0), east_north_up),
        dot(vector_at(motion.face[1], 0), east_north_up),
        dot(vector_at(motion.face[2], 0), east_north_up),
    )


@kernel
def place_radar(motion: Motion, latitude: float, azimuth: float, tilt: float) -> None:
    """At sea level. The face's normal is `tilt` from the vertical, towards `azimuth`. Radians."""
    ahead, up = (math.sin(azimuth), math.cos(azimuth), 0.0), (0.0, 0.0, 1.0)
    store(cross(ahead, up), motion.face[0], 0)
    store(plus(scaled(math.cos(tilt), ahead), -math.sin(tilt), up), motion.face[1], 0)
    store(plus(scaled(math.sin(tilt), ahead), math.cos(tilt), up), motion.face[2], 0)
    sine, cosine = math.sin(latitude), math.cos(latitude)
    normal = _EQUATOR_FT / math.sqrt(1 - _ECCENTRICITY_SQUARED * sine * sine)
    short = normal * _ECCENTRICITY_SQUARED * sine  # by which the normal misses the centre
    store(from_ground(motion, (0.0, -short * cosine, normal - short * sine)), motion.site, 0)
    store(from_ground(motion, (0.0, cosine, sine)), motion.pole, 0)


@kernel
def vertical(motion: Motion, state: Floats) -> tuple[Vector, float, float]:
    """The direction from the Earth's centre, the distance from it, and the altitude."""
    position = plus(vector_at(state, 0), 1.0, vector_at(motion.site, 0))
    distance = length(position)
    up = scaled(1 / distance, position)
    flattening = 1 - _ECCENTRICITY_SQUARED * (1 - dot(vector_at(motion.pole, 0), up) ** 2)
    return (
        up,
        distance,
        distance - _EQUATOR_FT * math.sqrt((1 - _ECCENTRICITY_SQUARED) / flattening),
    )


@kernel
def _air(altitude: float, speed: float) -> tuple[float, float, float]:
    """How density and the speed of sound change, each per foot and as a fraction of itself; and the
    power of the Mach number in the drag coefficient."""
    if altitude <= _TROPOPAUSE_FT:
        sound = 1118.0 - 4.09e-3 * altitude
        thinning, cooling = -3.364e-5, -4.09e-3 / sound
    else:
        sound, thinning, cooling = 968.08, -4.781e-5, 0.0
    return thinning, cooling, -0.8683 if speed <= _HYPERSONIC_MACH * sound else -0.1040


@kernel
def linearise(motion: Motion, state: Floats) -> None:
    """Fill `rates` and `jacobian`. The latter holds the air's regime fixed, and takes altitude to
    grow along n."""
    velocity, drag, pole = vector_at(state, 3), state[DRAG], vector_at(motion.pole, 0)
    up, distance, altitude = vertical(motion, state)
    speed, climb = length(velocity), dot(up, velocity)
    pull, spin_squared, braking = _GM / distance**3, _SPIN_RAD_S**2, -speed * drag / 2
    outward = scaled(distance, plus(up, -dot(pole, up), pole))
    acceleration = plus(scaled(braking, velocity), -pull * distance, up)
    acceleration = plus(acceleration, spin_squared, outward)
    acceleration = plus(acceleration, -2 * _SPIN_RAD_S, cross(pole, velocity))
    thinning, cooling, exponent = _air(altitude, speed)
    kappa, per_power = thinning - exponent * cooling, exponent / (speed * speed)
    power = dot(velocity, acceleration)
    growth = kappa * climb + per_power * power
    store(velocity, motion.rates, 0)
    store(acceleration, motion.rates, 3)
    motion.rates[DRAG] = drag * growth

    jacobian = motion.jacobian
    by_position = plus(scaled(kappa / distance, velocity), -kappa * climb / distance, up)
    by_position = plus(by_position, exponent * cooling * cooling * climb, up)
    by_velocity = plus(acceleration, -2 * power / (speed * speed), velocity)
    by_velocity = plus(scaled(kappa, up), per_power, by_velocity)
    for i in range(3):
        axis = (1.0 * (i == 0), 1.0 * (i == 1), 1.0 * (i == 2))
        gravity = plus(scaled(spin_squared - pull, axis), 3 * pull * dot(axis, up), up)
        gravity = plus(gravity, -spin_squared * dot(axis, pole), pole)
        friction = plus(scaled(braking, axis), -drag / (2 * speed) * state[3 + i], velocity)
        friction = plus(friction, 2 * _SPIN_RAD_S, cross(pole, axis))
        store(gravity, jacobian[3 + i], 0)
        store(friction, jacobian[3 + i], 3)
        jacobian[3 + i, DRAG] = -speed * state[3 + i] / 2
        by_position = plus(by_position, per_power * state[3 + i], gravity)
        by_velocity = plus(by_velocity, per_power * state[3 + i], friction)
    store(scaled(drag, by_position), jacobian[DRAG], 0)
    store(scaled(drag, by_velocity), jacobian[DRAG], 3)
    jacobian[DRAG, DRAG] = growth + exponent * braking


@kernel
def advance(motion: Motion, state: Floats, step_s: float) -> None:
    """x += f dt + F f dt^2 / 2. `jacobian` is left as F before the step."""
    linearise(motion, state)
    rates, jacobian = motion.rates, motion.jacobian
    for i in range(STATES):
        bend = 0.0
        for j in range(STATES):
            bend += jacobian[i, j] * rates[j]
        state[i] += step_s * (rates[i] + step_s / 2 * bend)
