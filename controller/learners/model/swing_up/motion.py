"""One recorded episode as the rows of a regression for a pendulum's equations.

Both sides of an equation pass the same window. That is its weak form: no encoder is differenced
twice by itself.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ....jit import source_of
from .coordinates import Coordinates
from .equations import OF_THE_BASE, OF_THE_POLE, Coefficient, right_hand_sides

_LEAST_INERTIA = 0.2  # of the base with the pole free, over that with it held
_SHARPNESS = 30  # of a speed's sign, in its standard deviations


class Actuator(NamedTuple):
    """e[k] = lag e[k-1] + (1 - lag) (u[k - delay], less the dead band)."""

    delay: int = 0
    lag: float = 0.0
    dead_band: float = 0.0

    def acting(self, commands: np.ndarray) -> np.ndarray:
        beyond = np.sign(commands) * (np.abs(commands) - self.dead_band).clip(0)
        length = 1 + (math.ceil(math.log(1e-4, self.lag)) if self.lag else 0)
        response = np.pad((1 - self.lag) * self.lag ** np.arange(length), (self.delay, 0))
        return np.convolve(beyond, response)[: len(commands)]


class Base(NamedTuple):
    signal: int  # its index among the others
    is_a_speed: bool


class Motion:
    """At each sample but the first and the last.

    Rows have a column for each of an equation's coefficients, and then its acceleration.
    """

    def __init__(
        self, coordinates: Coordinates, recording: np.ndarray, base: Base | None, window: int
    ) -> None:
        self.recording, self.window = recording, window
        self._stride = max(window // 3, 1)
        self.inliers = np.ones(len(range(window, len(recording) - 1, self._stride)), bool)  # rows
        h, self._has_base = coordinates.interface.period_s, base is not None
        angles, offsets = coordinates.angles(recording), coordinates.offsets(recording)
        self.commands, self.offsets = coordinates.commands(recording), offsets[:, 1:-1]
        self.angle, rate = angles[1:-1], _slopes(angles, window) / h
        self._pole_acceleration = np.diff(angles, 2) / h**2
        position = speed = self._acceleration = np.zeros(len(rate))
        if base and base.is_a_speed:
            speeds = offsets[base.signal]
            speed, self._acceleration = speeds[1:-1], (speeds[2:] - speeds[:-2]) / (2 * h)
        elif base:
            positions = offsets[base.signal]
            position, speed = positions[1:-1], _slopes(positions, window) / h
            self._acceleration = np.diff(positions, 2) / h**2
        self.states = np.column_stack([self.angle, rate, position, speed])
        signs = [np.tanh(_SHARPNESS * item / (item.std() + 1e-30)) for item in (rate, speed)]
        units = np.eye(len(Coefficient))[..., np.newaxis]
        # Each part of the equations for a unit of each coefficient, with no command.
        self._parts = source_of(right_hand_sides)(
            units, np.sin(self.angle), np.cos(self.angle), rate, position, speed, 0, *signs
        )

    @property
    def accelerations(self) -> np.ndarray:
        return np.array([self._pole_acceleration, self._acceleration])

    def pole_rows(self, actuator: Actuator) -> np.ndarray:
        torque, coupling, *_ = self._parts
        base = self._acceleration if self._has_base else self._acting(actuator)
        terms = (torque + coupling * base)[OF_THE_POLE]
        return self.rows(np.vstack([terms, self._pole_acceleration]))

    def base_rows(self, w: np.ndarray, actuator: Actuator) -> np.ndarray:
        """For a Gauss-Newton step from w, on the acceleration that both equations predict.

        With measured accelerations as regressors, the pole's equation could pass for the base's.
        """
        *_, forces, reactions, inertias = self._parts
        forces = forces.copy()
        forces[Coefficient.GAIN] = self._acting(actuator)
        torque, coupling, reaction = w @ self._parts[0], w @ self._parts[1], w @ reactions
        inertia = (1 - w @ inertias - reaction * coupling).clip(_LEAST_INERTIA)
        base = (w @ forces + reaction * torque) / inertia
        slopes = (forces + reactions * (torque + coupling * base) + inertias * base) / inertia
        return self.rows(np.vstack([slopes[OF_THE_BASE], self._acceleration - base + w @ slopes]))

    def rows(self, columns: np.ndarray) -> np.ndarray:
        """Filtered by a Hann window, at steps that leave little overlap."""
        window = np.hanning(self.window + 2)[1:-1]
        windows = sliding_window_view(columns, self.window, axis=-1)
        filtered = windows[:, :: self._stride] @ (window / window.sum())
        return filtered.T[self.inliers]

    def _acting(self, actuator: Actuator) -> np.ndarray:
        """Half of each of the steps before and after a sample."""
        acting = actuator.acting(self.commands)
        return (acting[:-2] + acting[1:-1]) / 2


def _slopes(values: np.ndarray, window: int) -> np.ndarray:
    """Savitzky and Golay's, of a cubic, for each sample but the first and the last."""
    half = max(window // 2, 2)
    weights = np.linalg.pinv(np.vander(np.arange(-half, half + 1.0), 4, increasing=True))[1]
    return np.correlate(np.pad(values, half - 1, "reflect", reflect_type="odd"), weights)
