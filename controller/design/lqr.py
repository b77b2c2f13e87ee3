"""The discrete LQR, for any number of commands, each with a delay of its own."""

from collections.abc import Sequence

import numpy as np
import scipy

COMMAND_WEIGHT = 0.05  # of a full command, where the cost does not price it
# Just below 1, it admits a mode on the unit circle that no command moves, or that nothing shows.
_DISCOUNT = 1 - 1e-7


def riccati(
    A: np.ndarray, B: np.ndarray, Q: np.ndarray, R: np.ndarray, N: np.ndarray | None = None
) -> np.ndarray:
    """The stabilising solution of the discrete Riccati equation. Raises LinAlgError."""
    root = _DISCOUNT**0.5
    try:
        with np.errstate(invalid="raise", over="raise", divide="raise"):
            return scipy.linalg.solve_discrete_are(
                root * A, root * B, (Q + Q.T) / 2, (R + R.T) / 2, s=N
            )
    except (ValueError, FloatingPointError) as error:
        raise np.linalg.LinAlgError(error) from None


def lqr(
    A: np.ndarray,
    B: np.ndarray,
    Q: np.ndarray,
    R: np.ndarray,
    delays: Sequence[int],
    N: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The K and G of u[k] = K x[k] + G (u[k-1], u[k-2], ...), back to the longest delay.

    A step costs x'Qx + 2 x'Nu + u'Ru, and command j reaches x = Ax + Bu after `delays[j]` samples.
    A predictor spans the shortest delay. The rest of the others joins the state, which is exact.
    Raises LinAlgError if no feedback stabilises the plant.
    """
    (size, count), shortest = B.shape, min(delays)
    waiting = [(age, j) for j in range(count) for age in range(1, delays[j] - shortest + 1)]
    total = size + len(waiting)
    columns = {key: index for index, key in enumerate(waiting, size)}
    columns |= {(0, j): total + j for j in range(count)}
    stepping = np.zeros((total, total + count))
    stepping[:size, :size] = A
    for j in range(count):
        stepping[:size, columns[delays[j] - shortest, j]] = B[:, j]
    for age, j in waiting:
        stepping[columns[age, j], columns[age - 1, j]] = 1
    F, H = np.hsplit(stepping, [total])
    cross = np.zeros((total, count))
    cross[:size] = 0 if N is None else N
    P = _DISCOUNT * riccati(F, H, np.pad(Q, (0, len(waiting))), R, cross)
    gains = -np.linalg.solve(R + H.T @ P @ H, H.T @ P @ F + cross.T)

    K, G = gains[:, :size], np.zeros((count, max(delays), count))
    for age, j in waiting:
        G[:, age - 1, j] = gains[:, columns[age, j]]
    for age in range(shortest):
        G[:, np.subtract(delays, shortest) + age, range(count)] = K @ B
        K = K @ A
    return K, G.reshape(count, -1)
