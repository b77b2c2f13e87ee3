"""The laws that are searched. Each takes a row of numbers for each candidate, and is a sound first
guess where they are 0. A number's useful size is about 1.

The first guess of the swing is about the mean of the optima for 16 simulated machines.
"""

import math

import numpy as np

from .diagram import OFFSET, Gain, Gains
from .law import Law
from .normalised import Normalised

BALANCING, SWINGING, HOMING = 8, 23, 7  # how many numbers each takes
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
        self._filter = math.log(min(4 * machine.step, 2))

    def balancing(self, points: np.ndarray) -> Law:
        """An LQR with factors on its gains, which is always in control."""
        price, *factors, smoothing, pole_filter, base_filter = points.T
        place, first = (len(_PRICES) - 1) / 2 + 1.5 * price, self._regulators[0]
        gains = {
            key: np.interp(place, range(len(_PRICES)), [item[key] for item in self._regulators])
            for key in first
        }
        for key, factor in zip(("sine", "rate", "position", "speed"), factors, strict=True):
            gains[key] = gains.get(key, 0.0) * np.exp(0.15 * factor)
        last, kept = self._machine.last_commands[0], 0.15 * smoothing  # a low-pass filter
        gains = _times(1 - kept, gains)
        gains[last] = gains.get(last, 0.0) + kept
        pole, base = (np.tanh(np.exp(self._filter + 0.5 * x)) for x in (pole_filter, base_filter))
        return Law(balance=gains, nearness={OFFSET: 1.0}, pole_filter=pole, base_filter=base)

    def swinging(self, points: np.ndarray, balancing: Law, energy: float = 0.0) -> Law:
        """Towards this energy. The first number scales all that pumps."""
        machine, x = self._machine, iter(points.T)
        push = 1.2 * self._push * np.exp(0.25 * next(x))
        steepness, wanted = 1.9 * np.exp(0.4 * next(x)), energy + 0.14 + 0.07 * next(x)
        deficit = {OFFSET: 1 + wanted, "rate_squared": -0.5, "cosine": -1.0}
        per_position, per_speed = self._per_state
        direction = self._along(1.0, 0.35 + 0.25 * next(x), 0.1 + 0.15 * next(x))
        direction["position"] = per_position * (0.2 * next(x) - 0.35)
        direction["speed"] = per_speed * 0.3 * next(x)
        # Hanging still is an equilibrium of any odd law. This offset leaves it, friction or not.
        kick = (0.25 + machine.friction / self._push) * np.exp(0.4 * next(x))
        direction = _times(8 * np.exp(0.5 * next(x)), direction) | {OFFSET: kick}
        swing = self._centring(0.52 * np.exp(0.25 * next(x)), 0.45 + 0.15 * next(x))
        more = self._along(0.35 + 0.2 * next(x), 0.1 + 0.15 * next(x), 0.1 * next(x) - 0.1)
        more |= {"pump": 1.8 * np.exp(0.3 * next(x)), "centripetal": 0.2 + 0.15 * next(x)}
        more["sine"] = more["sine"] + machine.pivot * (0.35 + 0.15 * next(x))
        swing |= {key: swing.get(key, 0.0) + push * gain for key, gain in more.items()}
        lean = 1 - np.cos(np.minimum(0.85 * np.exp(0.2 * next(x)), 1.4))
        effort, hold = 2 * np.exp(0.35 * next(x)), 1.5 * np.exp(0.6 * next(x))
        nearness = {OFFSET: 1 - 1 / lean, "cosine": 1 / lean, "effort": -1 / effort**2}
        # Near a limit it lets the pole go, and brakes.
        ahead = np.exp(0.4 * next(x) * machine.has_position)
        nearness["excursion_2"] = -1.5 * np.exp(0.6 * next(x))
        swing["excursion_3"] = -1.4 * self._push * np.exp(0.6 * next(x))
        return balancing._replace(
            excursion={"position": per_position, "speed": ahead * per_speed},
            deficit=_times(steepness, deficit),
            direction=direction,
            swing=swing,
            nearness=_times(hold, nearness),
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
        """A speed loop, which takes the base across its room in about this time. Or a brake."""
        machine = self._machine
        if not machine.has_position:
            brake = {"speed": -4 * (push + machine.friction) / machine.room}
            return Law(swing=brake, base_filter=filters.base_filter)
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
