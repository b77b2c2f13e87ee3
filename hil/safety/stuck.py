"""The check for a signal that no longer answers the command.

A steady signal under a steady command is a machine at rest, and one that a controller holds against
a changing load hardly moves either. So it is the command that is judged, while the signal stands
still: it must not push on (`Push`), nor swing to and fro (`Swings`).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

from ...controller import Interface
from ...controller.interface import StepResponse
from .arming import Waiver
from .movement import Movement
from .settings import GuardSettings, Measured
from .stop import Reason, Stop

_TIME_MARGIN, _LEAST_PATIENCE_S, _LEAST_PATIENCE_SAMPLES = 1.5, 0.5, 5
# Of the command's span:
_AT_AN_END, _HELD_THERE = 0.05, 0.25
_STICTION = 0.1  # that a real machine may have beyond its task's
# A coarse or noisy sensor may hide a balance of forces, so it gets up to this many impulses.
_MOST_IMPULSES, _IMPULSES_PER_GRAIN = 3.5, 16
_SWING_IMPULSES = 1.5  # since a machine moves less under an oscillation than under a step
_MOST_SWINGS, _SWINGS_MEMORY = 5, 40  # the memory is in time constants


class StuckLimits(NamedTuple):
    """Times are in samples."""

    visible: float  # in the signal's unit
    patience: float  # for dead time
    lag: float  # of the command's mean
    dead_band: float
    impulse: float
    low: float
    high: float
    safe: float

    @classmethod
    def of(cls, signal: Measured, response: StepResponse, interface: Interface) -> Self:
        command, dt_s = interface.command, interface.period_s
        patience_s = max(_TIME_MARGIN * response.time_s, _LEAST_PATIENCE_S)
        return cls(
            signal.visible,
            max((patience_s + (signal.channel.timeout_s or 0.0)) / dt_s, _LEAST_PATIENCE_SAMPLES),
            max(response.time_s / dt_s / 2, 1.0),
            response.dead_band,
            response.impulse / dt_s,
            *command.span,
            command.safe,
        )


class Push:
    """A CUSUM of the command's excess over the level at which the signal last moved.

    At an end of its range, all of the excess counts: a controller stays there only while it is
    getting no answer. Elsewhere it counts only while the signal is frozen, and beyond the
    controller's reaction to the last change, which may have been just what a new load needed.
    """

    def __init__(self, limits: StuckLimits) -> None:
        self.total = 0.0
        self.samples = 0  # since the total was last 0
        self._limits, self._span = limits, limits.high - limits.low
        self._mean = self._level = limits.safe
        self._reaction = limits.safe, limits.safe
        self._was_fast = self._has_begun = False

    def restart(self, was_fast: bool, was_faint: bool) -> None:
        # One freak of noise must not make full command the level of rest, which would blind this.
        self._level = (self._level + self._mean) / 2 if was_faint and self.samples else self._mean
        self.total, self._was_fast = 0.0, was_fast

    def add(self, command: float, has_changed: bool) -> None:
        limits = self._limits
        if has_changed or not self._has_begun:
            self._reaction = min(command, self._mean), max(command, self._mean)
            self._has_begun = self._has_begun or command != limits.safe
        self._mean += (command - self._mean) / limits.lag
        if self._is_saturated(command):
            # A signal that stopped dead was at no level of rest.
            from_safe = command - limits.safe if self._was_fast and not has_changed else 0.0
            self.total += max(command - self._level, from_safe, key=abs)
        elif has_changed:
            self.total /= 4
        else:
            (low, high), stiction = self._reaction, _STICTION * self._span
            self.total += command - min(max(command, low - stiction), high + stiction)
        self.total = math.copysign(max(abs(self.total) - limits.dead_band, 0.0), self.total)
        self.samples = self.samples + 1 if self.total else 0

    def _is_saturated(self, command: float) -> bool:
        room = min(self._limits.high - command, command - self._limits.low)
        is_held = abs(command - self._mean) < _HELD_THERE * self._span
        return room < _AT_AN_END * self._span and is_held


class Swings:
    """Counts reversals of the command, filtered so that each should have moved the signal."""

    def __init__(self, limits: StuckLimits) -> None:
        self.count = 0.0
        self._dead_band = limits.dead_band
        self._gain = min(limits.dead_band / limits.impulse / _SWING_IMPULSES, 1.0)
        self._filtered = self._extreme = limits.safe
        self._direction = 0.0

    def add(self, command: float) -> None:
        self._filtered += (command - self._filtered) * self._gain
        self.count *= 1 - self._gain / _SWINGS_MEMORY
        beyond = self._filtered - self._extreme
        if beyond * self._direction > 0:
            self._extreme = self._filtered
        elif abs(beyond) > self._dead_band:
            self._extreme, self._direction = self._filtered, beyond
            self.count += 1


class Answer:
    """Whether one signal answers, from its first `value` on."""

    def __init__(self, limits: StuckLimits, value: float) -> None:
        self.movement = Movement(value, limits.visible, limits.lag)
        self._limits, self._push, self._swings = limits, Push(limits), Swings(limits)
        self._swinging_samples = 0

    def is_overdue(self, value: float, command: float) -> bool:
        """`command` was sent in answer to `value`."""
        movement, push, swings, limits = self.movement, self._push, self._swings, self._limits
        if has_moved := movement.has_moved_to(value):
            push.restart(movement.is_fast, movement.is_faint)
        if has_moved or movement.is_wobbling:
            swings.count = 0.0
        push.add(command, movement.has_changed)
        swings.add(command)
        self._swinging_samples = self._swinging_samples + 1 if swings.count else 0
        if push.samples > limits.patience:
            impulses = 1 + _IMPULSES_PER_GRAIN * movement.grain / limits.visible
            if abs(push.total) > min(impulses, _MOST_IMPULSES) * limits.impulse:
                return True
        return swings.count > _MOST_SWINGS and self._swinging_samples > limits.patience


class StuckCheck:
    def __init__(self, settings: GuardSettings) -> None:
        is_on = settings.armed and Waiver.STUCK not in settings.waived
        self._limits = [
            (signal, StuckLimits.of(signal, signal.dynamics.response, settings.interface))
            for signal in settings.measured
            if is_on and signal.dynamics.response
        ]
        self._answers: list[tuple[Measured, Answer]] = []

    @property
    def still_samples(self) -> int:
        """Of the signal that has stood still for longest."""
        return max((answer.movement.still_samples for _, answer in self._answers), default=0)

    def restart(self, values: Sequence[float]) -> None:
        """At the first of the samples that lead up to going live, which show the noise."""
        self._answers = [
            (signal, Answer(limits, values[signal.position])) for signal, limits in self._limits
        ]

    def require_an_answer(self, values: Sequence[float], command: float) -> None:
        for (position, channel, _, _), answer in self._answers:
            if answer.is_overdue(values[position], command):
                stays = f"{channel.name} stays at {values[position]:.4g} {channel.unit}".rstrip()
                detail = f"the signals do not answer the command: {stays}"
                raise Stop(Reason.STUCK, detail, channel.name)
