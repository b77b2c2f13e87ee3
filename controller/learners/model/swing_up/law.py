"""The law: energy pumping after Åström and Furuta, which hands over to state feedback.

Its values are in normalised units, in which the pole's energy is rate² / 2 + cos - 1.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....interface import TOP_COUNT, Interface
from ....policy.blocks import Delay, Difference, Rate, Switch
from .coordinates import Coordinates
from .diagram import OFFSET, Diagram, Gain, Gains
from .normalised import Normalised

MAX_TILT = math.pi / 8  # of upright from the target
_FARTHEST = math.pi + MAX_TILT
_RADIAN = (TOP_COUNT + 1) / math.tau
_ONE, _TWO, _FOUR, _SIXTEEN = TOP_COUNT, 2**14, 2**13, 2**11  # units of values within ± that
_SIGN_GAIN = 50  # of the request, for the dead band's compensation
_MOTION = "rate_cosine", "rate", "sine", "sine_cosine", "position", "speed"


class Law(NamedTuple):
    """The gains of the sums of these names. One that is left out is 0."""

    excursion: Gains = {}  # where the base is heading, as a fraction of its room
    deficit: Gains = {}  # of energy, within ±1
    direction: Gains = {}  # in which a push adds energy, within ±1
    swing: Gains = {}  # `pump` is the product of those two
    balance: Gains = {}
    nearness: Gains = {}  # it balances once this is above 0, and until it is below -1
    pole_filter: Gain = 0.8  # the observers' gains, from 0 to 1
    base_filter: Gain = 0.8

    def diagram(self, machine: Normalised, interface: Interface | None = None) -> Diagram:
        """Its blocks depend on the task alone, so that one compiled loop serves every fit."""
        coordinates = machine.fit.coordinates
        diagram, command = (
            Diagram(interface or coordinates.interface),
            coordinates.interface.command,
        )
        reach = machine.sign * coordinates.reach / command.counts.step
        safe = command.exact_count(command.safe)

        def add(name: str, unit: int, *inputs: str) -> None:
            given = getattr(self, name)
            diagram.sum(name, unit, {key: given.get(key, 0.0) for key in (OFFSET, *inputs)})

        _sense_others(diagram, coordinates)
        sense_pole = _sense_angle if len(coordinates.pole) == 1 else _sense_cosine_and_sine
        sense_pole(diagram, coordinates, machine.fit.tilt)
        names = machine.last_commands
        diagram.add(Difference, names[0], reach, of=command.name, minus=safe)
        for name, before in zip(names[1:], names, strict=False):
            diagram.add(Delay, name, reach, of=diagram[before], start=0)
        _observe(diagram, machine, self.pole_filter, self.base_filter)

        diagram.product("rate_cosine", "rate", "cosine")
        diagram.product("rate_squared", "rate", "rate")
        diagram.product("centripetal", "rate_squared", "sine")
        add("excursion", _TWO, "position", "speed")
        diagram.product("excursion_2", "excursion", "excursion")
        diagram.product("excursion_3", "excursion_2", "excursion")
        add("deficit", _ONE, "rate_squared", "cosine")
        add("direction", _ONE, *_MOTION)
        diagram.product("pump", "deficit", "direction")
        add("swing", _FOUR, "pump", *_MOTION, "centripetal", "excursion_3")
        add("balance", _FOUR, "sine", "rate", "position", "speed", "acting", *names[:-1])
        diagram.product("effort", "balance", "balance")
        add("nearness", _SIXTEEN, "cosine", "effort", "excursion_2")
        on, low, high = (diagram[name] for name in ("nearness", "swing", "balance"))
        diagram.add(Switch, "request", _FOUR, on=on, rise=0, fall=-_SIXTEEN, low=low, high=high)
        diagram.sum("sign", _ONE, {"request": _SIGN_GAIN})
        rest, dead_band = (safe + command.half_gap_counts) / reach, machine.fit.actuator.dead_band
        diagram.command(reach, {OFFSET: rest, "request": 1.0, "sign": dead_band})
        return diagram


def _sense_others(diagram: Diagram, coordinates: Coordinates) -> None:
    """Each one's offset from its centre, and its change."""
    for number, signal in enumerate(coordinates.others):
        centre = signal.counts.nearest(signal.reduced(coordinates.centres[number]))
        unit = 1 / signal.counts.step
        diagram.add(Difference, f"offset_{number}", unit, of=signal.name, minus=centre)
        diagram.add(Rate, f"change_{number}", unit, of=signal.name)


def _sense_angle(diagram: Diagram, coordinates: Coordinates, tilt: float) -> None:
    """The sine and the cosine of the lean from upright, and its `turn` in the last step."""
    (signal,) = coordinates.pole
    target = signal.counts.nearest(signal.reduced(coordinates.target / coordinates.radians))
    diagram.add(Difference, "error", _RADIAN, of=signal.name, minus=target)
    diagram.add(Rate, "turn", _RADIAN, of=signal.name)
    diagram.sum("lean", _ONE / _FARTHEST, {"error": 1.0, OFFSET: -tilt})
    # Polynomials take half the cycles of two tables.
    diagram.product("lean_2", "lean", "lean")
    diagram.product("lean_4", "lean_2", "lean_2")
    diagram.product("lean_6", "lean_4", "lean_2")
    diagram.sum("cosine", _ONE, _even_polynomial(np.cos))
    diagram.sum("sinc", _ONE, _even_polynomial(lambda lean: np.sin(lean) / lean))
    diagram.product("sine", "sinc", "lean")


def _even_polynomial(function: Callable[[np.ndarray], np.ndarray]) -> Gains:
    """Least squares for a function that is 1 at 0. The cosine is within 0.002 over a turn."""
    leans, powers = np.pi * np.sin(np.linspace(0.05, np.pi / 2, 32)), (2, 4, 6)
    gains = np.linalg.lstsq(np.power.outer(leans, powers), function(leans) - 1, rcond=None)[0]
    return {OFFSET: 1.0} | {
        f"lean_{power}": gain for power, gain in zip(powers, gains, strict=True)
    }


def _sense_cosine_and_sine(diagram: Diagram, coordinates: Coordinates, tilt: float) -> None:
    for name, signal in zip("xy", coordinates.pole, strict=True):
        zero = signal.counts.nearest(0)
        diagram.add(Difference, name, 1 / signal.counts.step, of=signal.name, minus=zero)
    cosine, sine = math.cos(coordinates.target + tilt), math.sin(coordinates.target + tilt)
    diagram.sum("sine", _ONE, {"x": -sine, "y": cosine})
    diagram.sum("cosine", _ONE, {"x": cosine, "y": sine})
    for name, other in ("sine", "cosine"), ("cosine", "sine"):
        diagram.add(Rate, f"{name}_change", _ONE, of=diagram[name])
        diagram.product(f"{name}_turn", f"{name}_change", other)
    diagram.sum("turn", _TWO, {"sine_turn": 1.0, "cosine_turn": -1.0})


def _observe(diagram: Diagram, machine: Normalised, pole_filter: Gain, base_filter: Gain) -> None:
    """Reduced-order observers: the model predicts each rate, and the signals correct it."""
    (delay, lag, _), names = machine.fit.actuator, machine.last_commands
    arriving = {name: (1 - lag) * (age == delay) for age, name in enumerate(names)}
    diagram.sum("acting", _TWO, {"acting": lag} | arriving)
    diagram.product("sine_cosine", "sine", "cosine")
    diagram.sum("position", _TWO / machine.room, _readings(machine, 2, "offset"))

    def observer(name: str, gain: Gain, readings: Gains, changes: Gains, slopes: Gains) -> Gains:
        is_read = any(readings.values())
        ahead = machine.step * (1 - gain / (1 if is_read else 2))  # a change is half a step old
        gains = {key: ahead * slope for key, slope in slopes.items()}
        gains |= {key: gain * value for key, value in readings.items()}
        gains |= {
            key: gain * value / machine.step * (not is_read) for key, value in changes.items()
        }
        return gains | {name: gains[name] + 1 - gain}

    (pole, base), axial, pivot = machine.upright[[1, 3]], machine.axial, machine.pivot
    slopes = {"speed": base[3], "acting": base[4]}
    slopes |= {"sine": axial * base[0], "sine_cosine": pivot * base[0]}
    readings, changes = _readings(machine, 3, "offset"), _readings(machine, 2, "change")
    gains = observer("speed", base_filter, readings, changes, slopes)
    fastest = 4 * min(max(machine.room, 0.5), 4) if machine.has_position else 2 * machine.room
    diagram.sum("speed", _ONE / fastest, gains if machine.fit.base else dict.fromkeys(gains, 0.0))
    diagram.sum("acceleration", _FOUR / max(machine.authority, 1), slopes)
    diagram.product("acceleration_cosine", "acceleration", "cosine")
    slopes = {"rate": pole[1], "sine": 1.0, "acceleration": axial, "acceleration_cosine": pivot}
    readings = _readings(machine, 1, "offset")
    diagram.sum("rate", _FOUR, observer("rate", pole_filter, readings, {"turn": 1.0}, slopes))


def _readings(machine: Normalised, state: int, kind: str) -> dict[str, float]:
    """The gain from each other signal to this state: 0, but for the first that shows it."""
    column = machine.fit.readout[:, state - 1] * machine.scales[state]
    first = next(iter(np.flatnonzero(column)), None)
    return {f"{kind}_{at}": 1 / gain if at == first else 0.0 for at, gain in enumerate(column)}
