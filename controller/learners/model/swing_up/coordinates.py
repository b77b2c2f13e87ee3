"""Which signals give the pole's angle and the base's motion, and what the others repeat."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ....interface import Cost, Interface, Signal, Term, free_angles
from ..signals import linear_signals, unrolled

_ON_THE_CIRCLE = 0.05  # the RMS of cos² + sin² - 1


@dataclass(frozen=True)
class Coordinates:
    """The angle is one signal that wraps, or a cosine and a sine, as Gymnasium has it."""

    interface: Interface
    cost: Cost
    pole: tuple[Signal, ...]
    target: float  # in radians
    tilt: float = 0.0  # of upright from there, as far as that is known

    @classmethod
    def candidates(cls, interface: Interface, cost: Cost) -> list["Coordinates"]:
        """By the task alone. Without a cost, the target is not known yet."""
        if cost.terms:
            angles = free_angles(interface, cost)
            return [cls(interface, cost, (s,), at * _radians(s)) for s, at in angles]
        if interface.references or len(interface.commands) > 1:
            return []
        units = [item for item in interface.signals if np.allclose(item.range, (-1, 1), atol=0.1)]
        pairs = combinations(units, 2) if len(units) < 4 else ()  # or else it has two joints
        return [cls(interface, cost, pair, 0.0) for pair in pairs]

    @property
    def name(self) -> str:
        return " and ".join(signal.name for signal in self.pole)

    @property
    def origin(self) -> float:
        """Of the model's angle, in radians."""
        return self.target + self.tilt

    @property
    def others(self) -> list[Signal]:
        return [signal for signal in linear_signals(self.interface) if signal not in self.pole]

    @property
    def radians(self) -> float:
        """In a unit of the signal that wraps."""
        return _radians(self.pole[0])

    @property
    def centres(self) -> np.ndarray:
        """Of the others: where the cost wants each, or else the middle of its span."""
        targets = {term.of: term.target for term in self.cost.terms if not term.minus}
        spans = {signal.name: self.interface.span(signal.name) for signal in self.others}
        return np.array([targets.get(name, sum(span) / 2) for name, span in spans.items()])

    @property
    def rooms(self) -> np.ndarray:
        """From each centre to its nearer limit."""
        spans = np.reshape([self.interface.span(signal.name) for signal in self.others], (-1, 2))
        rooms = np.abs(spans - self.centres[:, np.newaxis]).min(axis=1)
        return np.maximum(rooms, 0.05 * np.ptp(spans, axis=1))

    @property
    def reach(self) -> float:
        """From the command's safe value to its farther end."""
        command = self.interface.command
        return max(abs(end - command.safe) for end in command.span)

    def holds_for(self, traces: Sequence[np.ndarray]) -> bool:
        if len(self.pole) == 1:
            return True
        squares = np.square(np.vstack(traces)[:, self.columns(self.pole)]).sum(axis=1)
        return bool(np.square(squares - 1).mean() < _ON_THE_CIRCLE**2)

    def turned(self, radians: float) -> "Coordinates":
        return replace(self, tilt=math.remainder(self.tilt + radians, math.tau))

    def columns(self, signals: Sequence[Signal]) -> list[int]:
        return [self.interface.index(signal.name) for signal in signals]

    def angles(self, samples: np.ndarray) -> np.ndarray:
        """In radians from the origin, going on past the seam."""
        first, *sine = samples[:, self.columns(self.pole)].T
        angles = np.arctan2(sine[0], first) if sine else first * self.radians
        return np.unwrap((angles - self.origin + np.pi) % math.tau - np.pi)

    def offsets(self, samples: np.ndarray) -> np.ndarray:
        """Of the others from their centres, a row for each."""
        values = samples[:, self.columns(self.others)] - self.centres
        return np.reshape([*map(unrolled, self.others, values.T)], (-1, len(samples)))

    def commands(self, trace: np.ndarray) -> np.ndarray:
        """As fractions of the reach."""
        return (trace[:, -1] - self.interface.command.safe) / self.reach

    def angle_terms(self, angle: float) -> list[Term]:
        """They price the pole's distance from this angle, in about radians."""
        at = self.origin + angle
        if len(self.pole) == 1:
            return [Term(of=self.name, target=at / self.radians, scale=1 / self.radians)]
        pairs = zip(self.pole, (math.cos(at), math.sin(at)), strict=True)
        terms = [Term(of=signal.name, target=value) for signal, value in pairs]
        return sorted(terms, key=lambda term: -abs(term.target))


def _radians(signal: Signal) -> float:
    return math.tau / (signal.wrap or math.tau)
