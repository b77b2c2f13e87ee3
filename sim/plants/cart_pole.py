"""A pole hinged on a driven cart. The angle is zero upright; a positive force raises x and angle.

(M + m) x'' + b x' + f tanh(x' / 0.01) - m L angle'' cos(angle) + m L angle'^2 sin(angle) = force
(I + m L^2) angle'' - m L x'' cos(angle) - m g L sin(angle) = 0
"""

import math

from ...controller.jit import Bytes, Floats, Random, Struct, kernel
from ...controller.jit.elementary import sine_and_cosine, tanh
from ...controller.policy import Status
from ...controller.support import NonNegative, Number, Positive
from ..engine import BuiltIn, State

_MAX_STEP_S = 0.02
_MAX_STEP_WITH_FRICTION_S = 0.005
_SLIP_M_S = 0.01  # over which dry friction builds up


class Parameters(Struct):
    cart_mass_kg: Positive  # M
    pole_mass_kg: Positive  # m
    hinge_to_centre_m: Positive  # L
    inertia_per_mass_m2: NonNegative  # I / m, about the pole's centre of mass
    damping_n_s_per_m: NonNegative  # b
    friction_n: NonNegative = 0.0  # f
    gravity_m_s2: Number
    start_angle_rad: Number


class CartPole(Parameters):
    period_s: float
    substeps: int = 1
    step_s: float = 0.0
    position_m: float = 0.0
    velocity_m_s: float = 0.0
    angle_rad: float = 0.0
    angular_velocity_rad_s: float = 0.0


@kernel
def _accelerations(
    rig: CartPole, force_n: float, velocity: float, angle: float, spin: float
) -> tuple[float, float]:
    """Of the cart and of the pole: the two equations, solved by Cramer's rule."""
    mass = rig.cart_mass_kg + rig.pole_mass_kg
    moment = rig.pole_mass_kg * rig.hinge_to_centre_m
    inertia = rig.pole_mass_kg * rig.inertia_per_mass_m2 + moment * rig.hinge_to_centre_m
    sine, cosine = sine_and_cosine(angle)
    coupling = moment * cosine
    push = force_n - rig.damping_n_s_per_m * velocity - moment * spin * spin * sine
    if rig.friction_n:
        push -= rig.friction_n * tanh(velocity * (1 / _SLIP_M_S))
    torque = moment * rig.gravity_m_s2 * sine
    inverse = 1.0 / (mass * inertia - coupling * coupling)
    return (inertia * push + coupling * torque) * inverse, (
        coupling * push + mass * torque
    ) * inverse


@kernel
def _runge_kutta(rig: CartPole, force_n: float) -> None:
    """One classic fourth-order step. v and w are velocities; a and b, their derivatives."""
    step, half, sixth = rig.step_s, rig.step_s / 2, rig.step_s / 6
    angle, v1, w1 = rig.angle_rad, rig.velocity_m_s, rig.angular_velocity_rad_s
    a1, b1 = _accelerations(rig, force_n, v1, angle, w1)
    v2, w2 = v1 + half * a1, w1 + half * b1
    a2, b2 = _accelerations(rig, force_n, v2, angle + half * w1, w2)
    v3, w3 = v1 + half * a2, w1 + half * b2
    a3, b3 = _accelerations(rig, force_n, v3, angle + half * w2, w3)
    v4, w4 = v1 + step * a3, w1 + step * b3
    a4, b4 = _accelerations(rig, force_n, v4, angle + step * w3, w4)
    rig.position_m += sixth * (v1 + 2 * (v2 + v3) + v4)
    rig.angle_rad += sixth * (w1 + 2 * (w2 + w3) + w4)
    rig.velocity_m_s += sixth * (a1 + 2 * (a2 + a3) + a4)
    rig.angular_velocity_rad_s += sixth * (b1 + 2 * (b2 + b3) + b4)


@kernel
def _report(rig: CartPole, outputs: Floats) -> None:
    outputs[0] = rig.position_m
    outputs[1] = rig.velocity_m_s
    outputs[2] = rig.angle_rad
    outputs[3] = rig.angular_velocity_rad_s


@kernel
def reset(memory: Bytes, random: Random, outputs: Floats) -> None:
    """Release the pole from rest."""
    rig = CartPole.at(memory)
    longest_s = _MAX_STEP_WITH_FRICTION_S if rig.friction_n else _MAX_STEP_S
    rig.substeps = max(math.ceil(rig.period_s / longest_s - 1e-9), 1)
    rig.step_s = rig.period_s / rig.substeps
    rig.position_m = rig.velocity_m_s = rig.angular_velocity_rad_s = 0.0
    rig.angle_rad = rig.start_angle_rad
    _report(rig, outputs)


@kernel
def step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
    force_n = commands[0]
    rig = CartPole.at(memory)
    for _ in range(rig.substeps):
        _runge_kutta(rig, force_n)
    _report(rig, outputs)
    return Status.RUNNING.value


MODEL = BuiltIn(
    parameters=Parameters,
    state=CartPole,
    outputs={"position": "m", "velocity": "m/s", "angle": "rad", "angular_velocity": "rad/s"},
    command_units=("N",),
    reset=reset,
    step=step,
    scenario=("start_angle_rad",),
    end_stops=("position",),
    states={
        "position": State("position_m"),
        "velocity": State("velocity_m_s", rate_of="position"),
        "angle": State("angle_rad"),
        "angular_velocity": State("angular_velocity_rad_s", rate_of="angle"),
    },
)
