def derivatives(left, right, pump_a, pump_b, leak):
    across = 0.03 * (left - right)
    return 6e-4 * pump_a - leak * left - across, 5e-3 * pump_b - leak * right + across
