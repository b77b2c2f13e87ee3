"""The newest value of each signal, and when it came."""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple, Self

from ...controller import Signal
from ...controller.signals import describe_breach

Frame = tuple[float | None, ...]  # None for a value that this frame does not carry


def float32(value: float) -> float:
    return array("f", (value,))[0]


class Channel(NamedTuple):
    """What the guard knows of one value from the rig."""

    name: str
    unit: str
    allowed: tuple[float, float]
    ready: tuple[float, float]
    timeout_s: float | None = None  # of its own, if it comes less often than each period
    is_discrete: bool = False  # a state, such as a gear, and not a measurement
    is_constant: bool = False  # the rig file gives it, and it is part of every frame

    @classmethod
    def of(cls, signal: Signal, timeout_s: float | None = None) -> Self:
        windows = signal.allowed, signal.ready_window
        return cls(signal.name, signal.unit, *windows, timeout_s, signal.categories is not None)

    @classmethod
    def watched(cls, name: str, window: tuple[float, float], timeout_s: float | None) -> Self:
        window = float32(window[0]), float32(window[1])
        return cls(name, "", window, window, timeout_s, is_discrete=window[0] == window[1])

    def wish(self) -> str:
        low, high = self.ready
        window = f"{low:g}" if low == high else f"within {low:g} to {high:g} {self.unit}"
        return f"{self.name} to be {window}".rstrip()

    def breach(self, value: float) -> str:
        return describe_breach(self.name, self.unit, self.allowed, value)


class Readings:
    """A frame may carry only some values. A sample is whole once each awaited one is renewed.

    The parts of one sample come within `longest_gap_s` of each other.
    """

    def __init__(
        self,
        channels: Sequence[Channel],
        timeout_s: float,
        awaits_discrete: bool = True,
        longest_gap_s: float = math.inf,
    ) -> None:
        self.values: Sequence[float] = [math.nan] * len(channels)
        self.fresh_until_s = -math.inf
        self.last_to_come = ""
        self._channels = channels
        self._timeouts_s = [channel.timeout_s or timeout_s for channel in channels]
        self._shortest_timeout_s = min(self._timeouts_s)
        self._times_s = [-math.inf] * len(channels)
        regular = {
            index for index, item in enumerate(channels) if not (item.timeout_s or item.is_constant)
        }
        self._measured = frozenset(index for index in regular if not channels[index].is_discrete)
        self._awaited = frozenset(regular) if awaits_discrete else self._measured
        self._missing = self._awaited
        self._longest_gap_s = longest_gap_s

    def take(self, frame: Sequence[float | None], now_s: float) -> bool:
        """True if this frame makes a sample whole."""
        if None not in frame:
            self.values = frame  # pyright: ignore[reportAttributeAccessIssue]
            self._times_s = [now_s] * len(frame)
            self.fresh_until_s = now_s + self._shortest_timeout_s
            self._missing = self._awaited
            return True
        if now_s - self.newest_s > self._longest_gap_s:
            self._missing = self._awaited
        renewed = {index: value for index, value in enumerate(frame) if value is not None}
        self.values = [renewed.get(index, value) for index, value in enumerate(self.values)]
        for index in renewed:
            self._times_s[index] = now_s
        self.fresh_until_s = min(map(sum, zip(self._times_s, self._timeouts_s, strict=True)))
        if missing := self._missing.difference(renewed):
            self._missing = missing
            return False
        if self._missing:
            self.last_to_come = self._channels[min(self._missing)].name
        self._missing = self._awaited
        return True

    def postpone(self, by_s: float) -> None:
        self._times_s = [time_s + by_s for time_s in self._times_s]
        self.fresh_until_s += by_s

    @property
    def has_a_rate(self) -> bool:
        """If nothing is awaited, any frame makes a sample."""
        return bool(self._awaited)

    def stop_awaiting_states(self) -> bool:
        """If only discrete values keep a begun sample from being whole. The next `take` ends it."""
        if self._missing == self._awaited or self._missing & self._measured:
            return False
        self._awaited, self._missing = self._measured, frozenset()
        return True

    def stale(self, now_s: float) -> dict[str, float]:
        """The values that are too old, each with its timeout."""
        ages = zip(self._channels, self._times_s, self._timeouts_s, strict=True)
        return {item.name: limit_s for item, time_s, limit_s in ages if now_s > time_s + limit_s}

    @property
    def oldest_s(self) -> float:
        return min(self._times_s)

    @property
    def newest_s(self) -> float:
        return max(self._times_s)
