"""Lagrange's equations for a pendulum on a driven base, which are linear in their coefficients.

The base is a cart, a rotary arm or a reaction wheel. If none is measured, its acceleration is just
the command. The angle is in radians from about upright, and the base in its signal's unit.
"""

from enum import IntEnum

import numpy as np

from ....jit import Floats, kernel
from ....jit.elementary import sine_and_cosine


class Coefficient(IntEnum):
    # Of the pole's equation
    GRAVITY = 0
    TILT = 1  # upright is not quite at 0
    AXIAL_COUPLING = 2  # the base turns about the pole's own axis: a wheel, or a motor
    PIVOT_COUPLING = 3  # the base carries the pivot
    CENTRIFUGAL = 4
    POLE_DAMPING = 5
    POLE_FRICTION = 6
    # Of the base's
    GAIN = 7
    DAMPING = 8
    FRICTION = 9
    SPRING = 10
    LOAD = 11
    AXIAL_REACTION = 12
    PIVOT_REACTION = 13
    ARM_INERTIA = 14  # that the pole adds as it leans


OF_THE_POLE, OF_THE_BASE = np.split(np.arange(len(Coefficient)), [Coefficient.GAIN])
COUPLINGS = [Coefficient.AXIAL_COUPLING, Coefficient.PIVOT_COUPLING]
STATES = 4  # the angle, its rate, the base's position and its speed


@kernel
def right_hand_sides(
    w: Floats,
    sine: float,
    cosine: float,
    rate: float,
    position: float,
    speed: float,
    command: float,
    turning: float,
    moving: float,
) -> tuple[float, float, float, float, float]:
    """angle'' = torque + coupling speed', and speed' = force + reaction angle'' + inertia speed'.

    `turning` and `moving` are the signs of the rate and the speed. Interpreted, it takes arrays.
    """
    gravity, tilt, axial, pivot, centrifugal = w[0], w[1], w[2], w[3], w[4]
    torque = (gravity + centrifugal * cosine * speed * speed) * sine + tilt * cosine
    torque = torque + w[5] * rate + w[6] * turning
    force = w[7] * command + w[8] * speed + w[9] * moving + w[10] * position + w[11]
    axial_reaction, pivot_reaction, arm = w[12], w[13], w[14]
    force = force + (2 * arm * cosine * speed - pivot_reaction * rate) * sine * rate
    reaction = axial_reaction + pivot_reaction * cosine
    return torque, axial + pivot * cosine, force, reaction, arm * sine * sine


@kernel
def _sign(speed: float, friction: float, step_s: float) -> float:
    """Friction can stop a movement within a step, but not turn it round."""
    return speed / max(abs(speed), abs(friction) * step_s + 1e-30)


@kernel
def accelerations(
    w: Floats, angle: float, rate: float, position: float, speed: float, command: float, h: float
) -> tuple[float, float]:
    """Of the pole and of the base, for an integrator whose step is h."""
    sine, cosine = sine_and_cosine(angle)
    turning, moving = _sign(rate, w[6], h), _sign(speed, w[9], h)
    torque, coupling, force, reaction, inertia = right_hand_sides(
        w, sine, cosine, rate, position, speed, command, turning, moving
    )
    base = (force + reaction * torque) / (1 - inertia - reaction * coupling)
    return torque + coupling * base, base


@kernel
def advance(w: Floats, state: Floats, command: float, period_s: float, substeps: int) -> None:
    """By the midpoint rule."""
    h = period_s / substeps
    for _ in range(substeps):
        angle, rate, position, speed = state[0], state[1], state[2], state[3]
        pole, base = accelerations(w, angle, rate, position, speed, command, h)
        middle_rate, middle_speed = rate + h / 2 * pole, speed + h / 2 * base
        pole, base = accelerations(
            w, angle + h / 2 * rate, middle_rate, position + h / 2 * speed, middle_speed, command, h
        )
        state[0], state[1] = angle + h * middle_rate, rate + h * pole
        state[2], state[3] = position + h * middle_speed, speed + h * base
