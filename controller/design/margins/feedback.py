"""A closed linear loop, with a break point at each of the plant's inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from ...jit import Floats, FloatTable

_PER_DECADE, _EVEN_POINTS = 100, 1000
_AROUND_A_POLE = np.geomspace(1e-6, 0.03, 19)  # relative offsets, to each side of its frequency


@dataclass(frozen=True)
class FeedbackLoop:
    """x = A x + B d, and the commands are u = C x. The plant gets u + d.

    So an observer in the controller is still fed u, as it is when a drive's gain is wrong.
    Frequencies are in radians a sample.
    """

    A: FloatTable
    B: FloatTable
    C: FloatTable
    drift: float  # a mode that grows by no more than this in a sample counts as one that stays

    def is_stable(self, command: int = 0, gain: float = 1.0) -> bool:
        """With this factor on one command's drive."""
        poles = np.linalg.eigvals(self._with_gain(command, gain))
        return bool(np.abs(poles).max() <= 1 + self.drift)

    def response(self, command: int, frequencies: Floats) -> np.ndarray:
        """L of one command, with the other loops closed. The critical point is -1."""
        T, B, C = self._triangular
        z = np.exp(1j * frequencies)
        x = np.zeros((len(T), len(z)), complex)
        with np.errstate(all="ignore"):
            for row in reversed(range(len(T))):
                x[row] = (B[row, command] + T[row, row + 1 :] @ x[row + 1 :]) / (z - T[row, row])
            closed = C[command] @ x
            return -closed / (1 + closed)

    def frequencies(self, command: int) -> Floats:
        """A grid up to the Nyquist frequency, which is dense near each resonance of the loop.

        The poles at a gain of 0 are those of L, and at a high gain they are near its zeros.
        """
        lowest = self.drift / 10
        poles = np.hstack([np.linalg.eigvals(self._with_gain(command, k)) for k in (0, 1, 1e4)])
        angles = np.angle(poles)
        resonances = angles[np.abs(np.abs(poles) - 1) < 0.05 * angles]
        grid = np.hstack(
            [
                np.geomspace(lowest, np.pi, round(_PER_DECADE * np.log10(np.pi / lowest))),
                np.linspace(0, np.pi, _EVEN_POINTS),  # a delay turns the phase evenly
                np.outer(resonances, 1 + np.append(-_AROUND_A_POLE, _AROUND_A_POLE)).ravel(),
            ]
        )
        return np.unique(grid.clip(lowest, np.pi))

    def _with_gain(self, command: int, gain: float) -> np.ndarray:
        return self.A + (gain - 1) * np.outer(self.B[:, command], self.C[command])

    @cached_property
    def _triangular(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The complex Schur form, in which each frequency takes one back substitution."""
        T, basis = scipy.linalg.schur(self.A, output="complex")[:2]
        return T, basis.conj().T @ self.B, self.C @ basis
