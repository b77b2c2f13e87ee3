def rates(position, velocity, force, mass_kg, stiffness=4.0):
    return velocity, (force - stiffness * position - 0.3 * velocity) / mass_kg
