"""The equations of Gymnasium's CartPole-v1: Barto, Sutton and Anderson's, by Euler's method."""

import math

CART_KG, POLE_KG, HALF_LENGTH_M, FORCE_N, GRAVITY = 1.0, 0.1, 0.5, 10.0, 9.8


def step(x, v, angle, spin, action, period_s):
    mass, moment = CART_KG + POLE_KG, POLE_KG * HALF_LENGTH_M
    sine, cosine = math.sin(angle), math.cos(angle)
    push = (FORCE_N * (2 * action - 1) + moment * spin**2 * sine) / mass
    turn = (GRAVITY * sine - cosine * push) / (HALF_LENGTH_M * (4 / 3 - POLE_KG * cosine**2 / mass))
    acceleration = push - moment * turn * cosine / mass
    return (
        x + period_s * v,
        v + period_s * acceleration,
        angle + period_s * spin,
        spin + period_s * turn,
    )
