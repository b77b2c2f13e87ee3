def derivatives(lean, lean_rate, spin, amps, moment):
    body = (moment * lean - 0.025 * amps) / 0.0065
    return lean_rate, body, 0.025 * amps / 0.00057 - body
