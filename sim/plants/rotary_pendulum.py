"""Furuta's pendulum: a pole hinged on the tip of an arm, which a DC motor turns about the vertical.

The pole's angle p is zero upright, and a positive voltage raises it and the arm's angle a.
J is the pole's inertia about its hinge, I + m L^2. The pole is slender, and the motor's inductance
is neglected.

(A + m r^2 + J sin^2 p) a'' - m L r cos p p'' + J sin 2p a' p' + m L r sin p p'^2 + b a' = torque
J p'' - m L r cos p a'' - J sin p cos p a'^2 - m g L sin p + c p' = 0
torque = k (voltage - k a') / R
"""

import math

from ...controller.jit import Bytes, Floats, Random, Struct, kernel
from ...controller.jit.elementary import sine_and_cosine
from ...controller.policy import Status
from ...controller.support import NonNegative, Number, Positive
from ..engine import BuiltIn, State

_MAX_STEP_S = 0.01
_MAX_DECAY_IN_A_STEP = 0.5  # time constants; a geared motor's back EMF makes them short
_MAX_SUBSTEPS = 1024


class Parameters(Struct):
    arm_length_m: Positive  # r, from the motor's axis to the pole
    arm_inertia_kg_m2: Positive  # A, about that axis, with the rotor and without the pole
    pole_mass_kg: Positive  # m
    hinge_to_centre_m: Positive  # L
    inertia_per_mass_m2: NonNegative  # I / m, about the pole's centre of mass
    motor_constant_n_m_per_a: Positive  # k, at the arm; also in V s/rad
    resistance_ohm: Positive  # R
    arm_damping_n_m_s: NonNegative  # b
    pole_damping_n_m_s: NonNegative  # c
    gravity_m_s2: Number
    start_arm_rad: Number = 0.0
    start_pole_rad: Number


class RotaryPendulum(Parameters):
    period_s: float
    substeps: int = 1
    step_s: float = 0.0
    arm_rad: float = 0.0
    arm_rate_rad_s: float = 0.0
    pole_rad: float = 0.0
    pole_rate_rad_s: float = 0.0


@kernel
def _inertias(rig: RotaryPendulum) -> tuple[float, float, float]:
    """The mass matrix when upright: the arm's entry, the pole's, and the size of their coupling."""
    mass, radius, length = rig.pole_mass_kg, rig.arm_length_m, rig.hinge_to_centre_m
    arm = rig.arm_inertia_kg_m2 + mass * radius * radius
    return arm, mass * (rig.inertia_per_mass_m2 + length * length), mass * length * radius


@kernel
def _accelerations(
    rig: RotaryPendulum, voltage: float, arm_rate: float, pole: float, pole_rate: float
) -> tuple[float, float]:
    """Of the arm and of the pole: the two equations, solved by Cramer's rule."""
    arm_inertia, pole_inertia, moment = _inertias(rig)
    sine, cosine = sine_and_cosine(pole)
    arm_inertia += pole_inertia * sine * sine
    coupling = moment * cosine
    centrifugal = pole_inertia * sine * cosine * arm_rate
    constant = rig.motor_constant_n_m_per_a
    on_arm = (
        constant / rig.resistance_ohm * (voltage - constant * arm_rate)
        - rig.arm_damping_n_m_s * arm_rate
        - (2 * centrifugal + moment * sine * pole_rate) * pole_rate
    )
    on_pole = (
        rig.pole_mass_kg * rig.gravity_m_s2 * rig.hinge_to_centre_m * sine
        - rig.pole_damping_n_m_s * pole_rate
        + centrifugal * arm_rate
    )
    inverse = 1.0 / (arm_inertia * pole_inertia - coupling * coupling)
    return (pole_inertia * on_arm + coupling * on_pole) * inverse, (
        coupling * on_arm + arm_inertia * on_pole
    ) * inverse


@kernel
def _runge_kutta(rig: RotaryPendulum, voltage: float) -> None:
    """One classic fourth-order step. v and w are rates; a and b, their derivatives."""
    step, half, sixth = rig.step_s, rig.step_s / 2, rig.step_s / 6
    pole, v1, w1 = rig.pole_rad, rig.arm_rate_rad_s, rig.pole_rate_rad_s
    a1, b1 = _accelerations(rig, voltage, v1, pole, w1)
    v2, w2 = v1 + half * a1, w1 + half * b1
    a2, b2 = _accelerations(rig, voltage, v2, pole + half * w1, w2)
    v3, w3 = v1 + half * a2, w1 + half * b2
    a3, b3 = _accelerations(rig, voltage, v3, pole + half * w2, w3)
    v4, w4 = v1 + step * a3, w1 + step * b3
    a4, b4 = _accelerations(rig, voltage, v4, pole + step * w3, w4)
    rig.arm_rad += sixth * (v1 + 2 * (v2 + v3) + v4)
    rig.pole_rad += sixth * (w1 + 2 * (w2 + w3) + w4)
    rig.arm_rate_rad_s += sixth * (a1 + 2 * (a2 + a3) + a4)
    rig.pole_rate_rad_s += sixth * (b1 + 2 * (b2 + b3) + b4)


@kernel
def _fastest_decay_per_s(rig: RotaryPendulum) -> float:
    """An upper bound: the trace of the inverse mass matrix times the damping, when upright."""
    arm, pole, coupling = _inertias(rig)
    constant = rig.motor_constant_n_m_per_a
    on_arm = rig.arm_damping_n_m_s + constant * constant / rig.resistance_ohm
    return (pole * on_arm + arm * rig.pole_damping_n_m_s) / (arm * pole - coupling * coupling)


@kernel
def _report(rig: RotaryPendulum, outputs: Floats) -> None:
    outputs[0] = rig.arm_rad
    outputs[1] = rig.arm_rate_rad_s
    outputs[2] = rig.pole_rad
    outputs[3] = rig.pole_rate_rad_s


@kernel
def reset(memory: Bytes, random: Random, outputs: Floats) -> None:
    """Release the pole from rest."""
    rig = RotaryPendulum.at(memory)
    steps_per_s = max(1 / _MAX_STEP_S, _fastest_decay_per_s(rig) / _MAX_DECAY_IN_A_STEP)
    rig.substeps = max(math.ceil(min(rig.period_s * steps_per_s, _MAX_SUBSTEPS) - 1e-9), 1)
    rig.step_s = rig.period_s / rig.substeps
    rig.arm_rate_rad_s = rig.pole_rate_rad_s = 0.0
    rig.arm_rad, rig.pole_rad = rig.start_arm_rad, rig.start_pole_rad
    _report(rig, outputs)


@kernel
def step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
    voltage = commands[0]
    rig = RotaryPendulum.at(memory)
    for _ in range(rig.substeps):
        _runge_kutta(rig, voltage)
    _report(rig, outputs)
    return Status.RUNNING.value


MODEL = BuiltIn(
    parameters=Parameters,
    state=RotaryPendulum,
    outputs={"arm": "rad", "arm_rate": "rad/s", "pole": "rad", "pole_rate": "rad/s"},
    command_units=("V",),
    reset=reset,
    step=step,
    scenario=("start_arm_rad", "start_pole_rad"),
    end_stops=("arm",),
    states={
        "arm": State("arm_rad"),
        "arm_rate": State("arm_rate_rad_s", rate_of="arm"),
        "pole": State("pole_rad"),
        "pole_rate": State("pole_rate_rad_s", rate_of="pole"),
    },
)
