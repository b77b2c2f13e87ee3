"""The checks of single values: limits while live, and interlocks before."""

import math
from collections.abc import Sequence

from ...controller.interface import describe_breach
from .readings import Frame
from .settings import GuardSettings
from .stop import Reason, Stop


class LimitCheck:
    def __init__(self, settings: GuardSettings) -> None:
        self._channels = settings.judged_channels
        self._windows = [(*channel.allowed, channel) for channel in self._channels]
        self._is_armed = settings.armed
        self._survivable = self._channels[
            : len(settings.interface.signals) * settings.survives_falls
        ]

    def holds(self, values: Sequence[float]) -> bool:
        for (low, high, channel), value in zip(self._windows, values):  # noqa: B905 (for speed)
            if not (low <= value <= high or channel.is_within(channel.allowed, value)):
                return False
        return True

    def breaches(self, values: Sequence[float]) -> list[Stop]:
        return [
            Stop(Reason.LIMIT, channel.describe_breach(value), channel.name)
            for channel, value in zip(self._channels, values, strict=False)
            if not channel.is_within(channel.allowed, value)
        ]

    def require_only_a_fall(self, values: Sequence[float], is_live: bool) -> None:
        """A machine that has fallen may go anywhere. One that is live falls just past a limit."""
        fallen = {
            channel.name
            for channel, value in zip(self._survivable, values, strict=False)
            if (channel.is_within(channel.plausible, value) if is_live else math.isfinite(value))
        }
        for breach in self.breaches(values):
            if self._is_armed and breach.signal not in fallen:
                raise breach


class InterlockCheck:
    """Watched values and states, such as a brake or a gear, must hold from their first reading.

    Were the guard to wait for one, then releasing a brake would engage the controller.
    """

    def __init__(self, settings: GuardSettings) -> None:
        self._channels = [
            (index, channel)
            for index, channel in enumerate(settings.channels)
            if settings.armed or settings.is_to_be_armed
            if channel.is_discrete or index >= settings.policy_signals
            if channel.before_arm != "any"
        ]

    def require(self, frame: Frame, has_fallen: bool) -> None:
        """A fall may take a watched travel past its limits, but it explains no change of state."""
        for index, channel in self._channels:
            if has_fallen and not channel.is_discrete:
                continue
            value, window = frame[index], channel.ready if channel.is_discrete else channel.allowed
            if value is None or value in [*channel.before_arm]:
                continue
            if not channel.is_within(window, value):
                breach = describe_breach(channel.name, channel.unit, window, value)
                detail = f"{breach}; it is never waited for, so put it right and arm again"
                raise Stop(Reason.NOT_READY, detail, channel.name)
