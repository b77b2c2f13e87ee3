"""The recursion x[k + 1] = A x[k] + w[k], over thousands of steps."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from ..jit import FloatTable, kernel

_STACKED = 32


@kernel
def propagate(A: FloatTable, states: FloatTable) -> None:
    """In place. The rows are x[0], and then w[k], which becomes x[k + 1]."""
    for step in range(1, len(states)):
        for row in range(len(A)):
            total = 0.0
            for column in range(len(A)):
                total += A[row, column] * states[step - 1, column]
            states[step, row] += total


def impulse_response(A: np.ndarray, B: np.ndarray, steps: int) -> Iterator[np.ndarray]:
    """A^k B for each k below `steps`, a power of two from 32, in stacks of 32."""
    stack = np.array([*accumulate(range(1, _STACKED), lambda x, _: A @ x, initial=B)])
    power = np.linalg.matrix_power(A, _STACKED)
    for _ in range(steps // _STACKED):
        yield stack
        stack = power @ stack
