"""A steel ball that hangs below an electromagnet."""


def derivatives(gap, speed, current, voltage, mass_kg, pull, resistance_ohm, inductance_h):
    acceleration = 9.81 - pull * (current / gap) ** 2 / mass_kg
    return speed, acceleration, (voltage - resistance_ohm * current) / inductance_h
