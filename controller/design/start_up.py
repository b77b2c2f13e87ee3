"""The gains of a Kalman filter before its steady state, in a few stages.

High at first, they find a load or an offset in a moment, which a quiet steady filter does slowly.
"""

from functools import cache

import numpy as np

MAX_STEPS = 2**14


def stage_starts(steps: int) -> list[int]:
    """1, 2, 3, 4, 6, 8, 12 and so on. The last is where the steady state begins."""
    series = sorted({first << power for first in (1, 3) for power in range(14)})
    steps = min(max(steps, 2), MAX_STEPS)
    return [*(start for start in series if start < steps), steps]


def transient_gains(
    A: np.ndarray,
    C: np.ndarray,
    V: np.ndarray,
    steady: np.ndarray,
    first: np.ndarray,
    starts: list[int],
) -> np.ndarray:
    """For the middle of each stage, the gain less the steady one.

    `steady` and `first` are the covariances of the prediction: P, and that of step 1. With
    F = A - A L C and D = first - P, that of step 1 + n is P + F^n D (I + G_n D)^-1 F^n', where G_n
    sums F^i' C' (C P C' + V)^-1 C F^i for i below n.
    """
    eye, weighted = np.eye(len(A)), np.linalg.solve(C @ steady @ C.T + V, C)
    gain, excess = steady @ weighted.T, first - steady

    @cache
    def after(steps: int) -> tuple[np.ndarray, np.ndarray]:
        if steps < 2:
            return (A - A @ gain @ C, C.T @ weighted) if steps else (eye, 0 * eye)
        (F, G), (power, gramian) = after(steps // 2), after(steps - steps // 2)
        return power @ F, G + F.T @ gramian @ F

    middles = (np.add(starts[:-1], starts[1:]) - 1) // 2
    F, G = np.array([after(step - 1) for step in middles.tolist()]).swapaxes(0, 1)
    P = steady + F @ excess @ np.linalg.solve(eye + G @ excess, F.swapaxes(1, 2))
    return np.linalg.solve(C @ P @ C.T + V, C @ P.swapaxes(1, 2)).swapaxes(1, 2) - gain
