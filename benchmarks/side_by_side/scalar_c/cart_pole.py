"""The built-in cart-pole as a plain Python plant, with the same short cuts."""

import math

STATES = ["position", "velocity", "angle", "angular_velocity"]


def substeps(period_s, has_friction):
    return math.ceil(period_s / (0.005 if has_friction else 0.02) - 1e-9)


def derivatives(
    velocity,
    angle,
    angular_velocity,
    force,
    cart_mass_kg,
    pole_mass_kg,
    hinge_to_centre_m,
    inertia_per_mass_m2,
    damping_n_s_per_m,
    friction_n,
    gravity_m_s2,
):
    mass, moment = cart_mass_kg + pole_mass_kg, pole_mass_kg * hinge_to_centre_m
    inertia = pole_mass_kg * inertia_per_mass_m2 + moment * hinge_to_centre_m
    sine, coupling = math.sin(angle), moment * math.cos(angle)
    push = force - damping_n_s_per_m * velocity - moment * angular_velocity**2 * sine
    if friction_n:  # tanh, through the faster exp
        push -= friction_n * (1 - 2 / (math.exp(velocity * 200) + 1))
    torque, inverse = moment * gravity_m_s2 * sine, 1 / (mass * inertia - coupling**2)
    return (
        velocity,
        (inertia * push + coupling * torque) * inverse,
        angular_velocity,
        (coupling * push + mass * torque) * inverse,
    )
