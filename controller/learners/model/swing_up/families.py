"""The laws that are searched. Each takes a row of numbers for each candidate, and is a sound first
guess where they are 0. A number's useful size is about 1."""

import math

import numpy as np

from .diagram import OFFSET, Gain, Gains
from .law import Law
from .normalised import Normalised

BALANCING, SWINGING, HOMING = 7, 20, 7  # how many numbers each takes
_PRICES = np.geomspace(0.03, 300, 9)  # of the command, in the LQR


class Families:
    def __init__(self, machine: Normalised) -> None:
        """Raises LinAlgError."""
        self._machine = machine
        self._regulators = [machine.state_feedback(price) for price in _PRICES.tolist()]
        # A swing of the base at the pole's frequency must fit in its room.
        fitting = machine.room * (0.3 if machine.has_position else 0.4)
        damped = math.hypot(1, machine.upright[3, 3])
        self._push = min(fitting * damped / machine.authority + machine.friction, 1.0)
        self._filter = math.log(min(6 * machine.step, 2))

    def balancing(self, points: np.ndarray) -> Law:
        """An LQR with factors on its gains, which is always in control."""
        price, *factors, pole_filter, base_filter = points.T
        place, first = (len(_PRICES) - 1) / 2 + 1.5 * price, self._regulators[0]
        gains = {
            key: np.interp(place, range(len(_PRICES)), [item[key] for item in self._regulators])
            for key in first
        }
        for key, factor in zip(("sine", "rate", "position", "speed"), factors, strict=True):
            gains[key] = gains.get(key, 0.0) * np.exp(0.15 * factor)
        pole, base = (np.tanh(np.exp(self._filter + 0.5 * x)) for x in (pole_filter, base_filter))
        return Law(balance=gains, nearness={OFFSET: 1.0}, pole_filter=pole, base_filter=base)

    def swinging(self, points: np.ndarray, balancing: Law, energy: float = 0.0) -> Law:
        """Towards this energy."""
        machine, x = self._machine, iter(points.T)
        steepness, wanted = 2 * np.exp(0.6 * next(x)), energy + 0.02 + 0.08 * next(x)
        deficit = {OFFSET: 1 + wanted, "rate_squared": -0.5, "cosine": -1.0}
        per_position, per_speed = self._per_state
        direction = self._along(1.0, 0.3 * next(x), 0.2 * next(x))
        direction |= {"position": 0.3 * per_position * next(x), "speed": 0.3 * per_speed * next(x)}
        # Hanging still is an equilibrium of any odd law. This offset leaves it, friction or not.
        kick = (0.25 + machine.friction / self._push) * np.exp(0.4 * next(x))
        direction = _times(4 * np.exp(0.5 * next(x)), direction) | {OFFSET: kick}
        swing = self._centring(0.35 * np.exp(0.4 * next(x)), 0.8 * np.exp(0.4 * next(x)))
        swing["pump"] = self._push * np.exp(0.35 * next(x))
        for key in "rate_cosine", "rate", "sine", "sine_cosine", "centripetal":
            swing[key] = swing.get(key, 0.0) + 0.12 * self._push * next(x)
        lean = 1 - np.cos(np.minimum(0.45 * np.exp(0.3 * next(x)), 1.2))
        effort, hold = 1.3 * np.exp(0.4 * next(x)), np.exp(0.6 * next(x) - 0.3)
        nearness = {OFFSET: 1 - 1 / lean, "cosine": 1 / lean, "effort": -1 / effort**2}
        # The offset must fit its 16 bits.
        nearness = _times(np.minimum(hold, 15 * lean), nearness)
        swing["speed"] = swing["speed"] + 0.1 * per_speed * self._push * next(x)
        return balancing._replace(
            deficit=_times(np.minimum(steepness, 1e3), deficit),
            direction=direction,
            swing=swing,
            nearness=nearness,
        )

    def homing(self, points: np.ndarray, filters: Law) -> Law:
        """It lets the pole fall, and takes energy out of it while it is low."""
        x = iter(points.T)
        direction = _times(3 * np.exp(0.6 * next(x)), self._along(1.0, 0.3 * next(x), 0.0))
        swing = self._centring(0.4 * np.exp(0.4 * next(x)), 0.8 * np.exp(0.4 * next(x)))
        swing["pump"] = self._push * np.exp(0.35 * next(x))
        swing["sine"] = swing["sine"] + 0.15 * self._push * next(x)
        deficit = {OFFSET: np.clip(0.4 * next(x) - 0.5, -1, 0), "cosine": 1.0}
        return filters._replace(
            deficit=deficit, direction=direction, swing=swing, balance={}, nearness={}
        )

    def recovery(self, filters: Law, push: float, duration_s: float) -> Law:
        """A speed loop, which takes the base across its room in about this time."""
        machine = self._machine
        speed = machine.room / (duration_s * machine.fit.frequency)
        late = machine.step * (machine.fit.actuator.delay + 1.5) / (1 - machine.fit.actuator.lag)
        damping = min(push / speed, 0.4 / (late * machine.authority))
        drag = -machine.upright[3, 3] / machine.authority
        return filters._replace(
            deficit={OFFSET: 1.0},
            direction={"position": -8 / machine.room},
            swing={"pump": (damping + drag) * speed + machine.friction, "speed": -damping},
            balance={},
            nearness={},
        )

    @property
    def _per_state(self) -> tuple[float, float]:
        """1 over a usual position of the base, and over a usual speed."""
        machine = self._machine
        per_room = 1 / machine.room if machine.fit.base else 0.0
        return per_room * machine.has_position, per_room

    def _along(self, gain: float, lead: Gain, shift: Gain) -> dict[str, Gain]:
        """The power that a push gives the pole; `lead` advances its phase."""
        axial, pivot = self._machine.axial, self._machine.pivot
        return {
            "rate": gain * axial + shift * pivot,
            "rate_cosine": gain * pivot + shift * axial,
            "sine": lead * axial,
            "sine_cosine": lead * pivot,
        }

    def _centring(self, frequency: Gain, damping_ratio: Gain) -> dict[str, Gain]:
        """A PD for the base, which also cancels the pole's pull on it."""
        machine = self._machine
        pull, _, _, drag, authority = machine.upright[3]
        has_base, has_position = bool(machine.fit.base), machine.has_position
        damping = 2 * damping_ratio * frequency if has_position else 0.5 * frequency
        gains = {
            "position": -(frequency**2) * has_position,
            "speed": -(damping + max(drag, -2.0)) * has_base,
            "sine": -pull * machine.axial,
            "sine_cosine": -pull * machine.pivot,
        }
        return _times(1 / authority, gains)


def _times(factor: Gain, gains: Gains) -> dict[str, Gain]:
    return {key: factor * gain for key, gain in gains.items()}
