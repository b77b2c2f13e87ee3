"""The check of a recovery: after a stop at a limit, small commands may bring the machine back.

Only the signals that have limits must stand still first. A free pole can swing for minutes, and it
rocks its cart meanwhile, so a standstill is judged on the envelope: two windows in a row have the
same ends, and those are close together.
"""

import math
from collections import deque
from collections.abc import Sequence

from ...controller import Signal
from ...controller.interface import VISIBLE_FRACTION
from .channel import Channel, Window, short_way
from .ready import dwell_samples
from .settings import GuardSettings
from .stop import Reason, Stop

RECOVERY_FRACTION = 0.25  # of the way from the safe value to the farther end of a command
_WINDOW_S = 2.0  # a period of a pendulum that is 1 m long
_WINDOWS_TO_ARRIVE = 5
_WIDEST_SWAY = 0.25  # of the room between the limits
_MIDDLE = 0.5  # likewise; there it has arrived


class Travel:
    """A signal with limits. Its offsets are from their middle."""

    def __init__(self, position: int, channel: Channel, signal: Signal, samples: int) -> None:
        self.position, self.channel = position, channel
        low, high = channel.allowed
        self._middle, self._limit = (low + high) / 2, (high - low) / 2
        self._span = high - low
        self._range = (-math.inf, math.inf)
        if not channel.wrap:
            self._range = signal.range[0] - self._middle, signal.range[1] - self._middle
        self._samples = samples
        self.offsets: deque[float] = deque(maxlen=2 * samples)

    def offset(self, value: float) -> float:
        return short_way(value - self._middle, self.channel.wrap or 0.0)

    def doubt(self) -> str:
        """What keeps it from being brought back."""
        offsets, name = [*self.offsets], self.channel.name
        older, newer = offsets[: self._samples], offsets[self._samples :]
        if len(newer) < self._samples:
            return f"{name} to stand still"
        drift = max(abs(min(newer) - min(older)), abs(max(newer) - max(older)))
        sway = max(newer) - min(newer)
        if drift > VISIBLE_FRACTION * self._span or sway > _WIDEST_SWAY * self._span:
            return f"{name} to stand still"
        if min(newer) < self._range[0] or max(newer) > self._range[1]:
            return f"{name} to be moved back into its range"
        return ""

    def corridor(self) -> Window:
        """Its limits, or as far as it has swayed beyond one, but never out of its range."""
        visible = VISIBLE_FRACTION * self._span
        low = min(min(self.offsets) - visible, -self._limit)
        high = max(max(self.offsets) + visible, self._limit)
        return max(low, self._range[0]), min(high, self._range[1])

    def has_arrived(self, value: float) -> bool:
        """A ready window that is only the limits leaves a controller no room."""
        channel = self.channel
        is_ready = channel.ready != channel.allowed and channel.is_within(channel.ready, value)
        return is_ready or abs(self.offset(value)) <= _MIDDLE * self._limit


class RecoveryCheck:
    """It overrides the limits and ready windows of the policy's measurements, and nothing else."""

    _corridors: list[tuple[Travel, Window]]  # `begin` sets these
    _periods: int

    def __init__(self, settings: GuardSettings) -> None:
        self.is_offered = False  # its caller has a controller at hand for it
        self.waiting_for = ""
        interface = settings.interface
        samples = dwell_samples(interface.period_s, _WINDOW_S)
        self._is_allowed = settings.armed and bool(settings.recovery_reach)
        self._travels: list[Travel] = []
        self._others: list[tuple[int, Channel, Window]] = []  # each with its window to begin in
        for position, channel in enumerate(settings.channels):
            if position >= settings.policy_signals or channel.is_discrete:
                self._others.append((position, channel, channel.ready))
            elif channel.has_limits:
                signal = interface.signals[position]
                self._travels.append(Travel(position, channel, signal, samples))
            else:
                self._others.append((position, channel, channel.allowed))
        self._reach, self._commands = settings.recovery_reach, interface.commands
        self._most_periods = _WINDOWS_TO_ARRIVE * samples
        self._longest_s = self._most_periods * interface.period_s

    def restart(self) -> None:
        for travel in self._travels:
            travel.offsets.clear()

    def is_needed(self, values: Sequence[float]) -> bool:
        """Whether it is at hand, and a signal is too near its limit to go live without it."""
        is_clear = all(travel.has_arrived(values[travel.position]) for travel in self._travels)
        return self._is_allowed and self.is_offered and not is_clear

    def may_begin(self, values: Sequence[float]) -> bool:
        """Of each sample after a fall."""
        for travel in self._travels:
            travel.offsets.append(travel.offset(values[travel.position]))
        if not (self._is_allowed and self.is_offered):
            self.waiting_for = ""
            return False
        doubts = [
            channel.describe_ready_window()
            for position, channel, window in self._others
            if not channel.is_within(window, values[position])
        ]
        doubts += filter(None, map(Travel.doubt, self._travels))
        self.waiting_for = doubts[0] if doubts else ""
        return not doubts

    def begin(self) -> None:
        self._corridors = [(travel, travel.corridor()) for travel in self._travels]
        self._periods = 0

    def narrowed(self, spans: Sequence[tuple[float, float, str]]) -> list[tuple[float, float, str]]:
        """The ends and the name of each command."""
        narrowed = []
        for index, (low, high, name) in enumerate(spans):
            safe, reach = self._commands[index].safe, self._reach[index]
            narrowed.append((max(low, safe - reach), min(high, safe + reach), name))
        return narrowed

    def require_no_worse(self, values: Sequence[float]) -> None:
        """Of each frame, in place of the check of the limits."""
        for position, channel, _ in self._others:
            if not channel.is_within(channel.allowed, values[position]):
                raise Stop(Reason.LIMIT, channel.describe_breach(values[position]), channel.name)
        for travel, (low, high) in self._corridors:
            value, name = values[travel.position], travel.channel.name
            if not low <= travel.offset(value) <= high:
                detail = f"{name} went farther out, to {value:g}, while it was being brought back"
                raise Stop(Reason.LIMIT, detail, name)

    def has_arrived(self, values: Sequence[float], periods: int) -> bool:
        """Raises Stop once it has taken too long."""
        self._periods += periods
        for travel in self._travels:
            if not travel.has_arrived(values[travel.position]):
                if self._periods < self._most_periods:
                    return False
                name = travel.channel.name
                detail = f"{name} could not be brought back gently in {self._longest_s:g} s"
                raise Stop(Reason.LIMIT, detail, name)
        return True
