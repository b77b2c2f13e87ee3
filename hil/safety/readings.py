"""The newest value of each signal, and when it came."""

import math
from collections.abc import Sequence
from operator import add
from typing import Self

from .channel import Channel
from .settings import GuardSettings

Frame = tuple[float | None, ...]  # None for a value that this frame does not carry
_LONGEST_GAP = 0.6  # periods, between the parts of one sample of a stream


class Readings:
    """A frame may carry only some values. A sample is whole once each awaited one is renewed.

    The parts of one sample come within `longest_gap_s` of each other.
    """

    def __init__(
        self,
        channels: Sequence[Channel],
        timeout_s: float,
        awaits_discrete: bool,
        longest_gap_s: float,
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

    @classmethod
    def of(cls, settings: GuardSettings) -> Self:
        is_a_stream = not (settings.lock_step or settings.is_broadcast)
        longest_gap_s = _LONGEST_GAP * settings.interface.period_s if is_a_stream else math.inf
        return cls(
            settings.channels, settings.timeout_s, not settings.host_keeps_time, longest_gap_s
        )

    def take(self, frame: Frame, now_s: float) -> bool:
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
        self.fresh_until_s = min(map(add, self._times_s, self._timeouts_s))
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
