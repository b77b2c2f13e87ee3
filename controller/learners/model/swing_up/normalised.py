"""A fitted pendulum in the units that make all such machines alike.

Time is in 1 / frequency, the base in the distance that leans the pole by a radian, and the command
in its reach. Then angle'' = sin + (axial + pivot cos) base'', with axial + pivot = 1, and base'' is
about `authority` times the command.
"""

import math

import numpy as np
import scipy

from ....design import lqr
from ....jit import compiled
from .equations import COUPLINGS, STATES, Coefficient, accelerations
from .fit import PendulumFit

_LEAN_WEIGHT = 10.0  # beside that of the base's whole room
_NO_BASE = 1e3  # its room


class Normalised:
    def __init__(self, fit: PendulumFit, max_delay: int) -> None:
        self.fit, w = fit, fit.mean
        self.step = fit.frequency * fit.coordinates.interface.period_s
        coupling = w[COUPLINGS].sum()
        self.axial, self.pivot = w[COUPLINGS] / coupling
        self.scales = np.array([1, fit.frequency, 1 / coupling, fit.frequency / coupling])
        self.sign = math.copysign(1, w[Coefficient.GAIN] * coupling)  # of the command
        self.has_position = bool(fit.base and not fit.base.is_a_speed)
        self.room = _NO_BASE  # of the base's position, or else of its speed
        if fit.base:
            scale = self.scales[2 + fit.base.is_a_speed]
            self.room = float(fit.coordinates.rooms[fit.base.signal] / abs(scale))
        self.last_commands = [f"command_{age}" for age in range(1, max_delay + 2)]
        self.upright = self._linearised()  # [A B]
        self.authority = float(self.upright[3, STATES])
        self.friction = abs(w[Coefficient.FRICTION] / w[Coefficient.GAIN])  # as a command

    def state_feedback(self, price: float) -> dict[str, float]:
        """The LQR about upright, at this price of the command. Raises LinAlgError."""
        delay, lag, _ = self.fit.actuator
        held = scipy.linalg.expm(self.step * np.pad(self.upright, ((0, 1), (0, 0))))
        # What acts is lag * acting + (1 - lag) * command, and `acting` is a state.
        A, B = held * [1, 1, 1, 1, lag], held[:, STATES:] * (1 - lag)
        names = np.array(["sine", "rate", "position", "speed", "acting"])
        is_known = np.array([True, True, self.has_position, bool(self.fit.base), True])
        base = np.array([self.has_position, not self.has_position]) / self.room**2
        Q = np.diag(np.array([_LEAN_WEIGHT, 0, *base, 0])[is_known])
        K, G = lqr(A[is_known][:, is_known], B[is_known], Q, np.array([[price]]), [delay])
        gains = dict(zip(names[is_known].tolist(), K[0].tolist(), strict=True))
        return gains | dict(zip(self.last_commands, G[0].tolist(), strict=False))

    def _linearised(self) -> np.ndarray:
        """Without dry friction."""
        w, delta = self.fit.mean.copy(), 1e-6
        w[[Coefficient.POLE_FRICTION, Coefficient.FRICTION]] = 0
        points = np.vstack([np.zeros(STATES + 1), delta * np.diag([*self.scales, self.sign])])
        points = np.column_stack([points, np.ones(len(points))])  # any step will do
        points[:, 0] += self.fit.upright
        found = np.array([compiled(accelerations)(w, *point) for point in points.tolist()])
        matrix = np.eye(STATES, STATES + 1, 1)
        slopes = (found[1:] - found[0]) / delta
        matrix[[1, 3]] = (slopes / self.fit.frequency / self.scales[[1, 3]]).T
        return matrix
