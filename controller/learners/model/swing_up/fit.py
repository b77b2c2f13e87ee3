"""What has been identified of a pendulum on a base."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .coordinates import Coordinates
from .equations import COUPLINGS, Coefficient
from .motion import Actuator, Base, Motion

_CERTAIN = 8.0  # standard deviations


@dataclass(frozen=True)
class PendulumFit:
    coordinates: Coordinates
    base: Base | None
    actuator: Actuator
    mean: np.ndarray  # of the coefficients
    covariance: np.ndarray
    episodes: np.ndarray  # the coefficients of each episode's own machine
    # Each of the other signals, less its centre, from the angle's rate, the position and the speed.
    readout: np.ndarray
    motions: Sequence[Motion]

    @classmethod
    def placeholder(cls, coordinates: Coordinates, delay: int) -> Self:
        """A pole on a motor, and a recording of nothing: enough to compile with."""
        interface, mean = coordinates.interface, np.zeros(len(Coefficient))
        mean[[Coefficient.GRAVITY, Coefficient.AXIAL_COUPLING]] = (0.1 / interface.period_s) ** 2
        mean[Coefficient.GAIN] = 1.0
        motion = Motion(coordinates, np.zeros((8, len(interface.signals) + 1)), None, 3)
        readout = np.zeros((len(coordinates.others), 3))
        parts = mean, np.diag(0 * mean), mean[np.newaxis], readout, [motion]
        return cls(coordinates, None, Actuator(delay), *parts)

    @property
    def frequency(self) -> float:
        """Of small swings with the base held, in rad/s."""
        return math.hypot(self.mean[Coefficient.GRAVITY], self.mean[Coefficient.TILT]) ** 0.5

    @property
    def upright(self) -> float:
        """The model's angle there."""
        return math.atan2(-self.mean[Coefficient.TILT], self.mean[Coefficient.GRAVITY])

    @property
    def tilt(self) -> float:
        """Of upright from the task's target, in radians."""
        return self.coordinates.turned(self.upright).tilt

    @property
    def has_gravity(self) -> bool:
        return self._is_certain(Coefficient.GRAVITY, Coefficient.TILT)

    @property
    def is_driven(self) -> bool:
        return self._is_certain(*COUPLINGS) and self._is_certain(Coefficient.GAIN)

    @property
    def window(self) -> int:
        return self.motions[0].window

    @property
    def height(self) -> float:
        """The farthest that the pole has been from hanging, in radians."""
        highest = max(np.cos(motion.angle - self.upright).max() for motion in self.motions)
        return math.acos(-highest)

    def steps_in(self, swings: float) -> int:
        swing_s = math.tau / self.frequency
        return max(round(swings * swing_s / self.coordinates.interface.period_s), 2)

    def _is_certain(self, *coefficients: Coefficient) -> bool:
        """That one of these is not 0."""
        is_certain = np.abs(self.mean) > _CERTAIN * np.sqrt(np.diag(self.covariance))
        return bool(is_certain[[*coefficients]].any())
