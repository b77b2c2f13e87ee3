"""The check for silence: each value must be renewed within its timeout."""

from ...controller import InputError
from .readings import Readings
from .settings import GuardSettings
from .stop import Reason, Stop

TIMEOUT_PERIODS = 5
_LOCK_STEP_TIMEOUT_S = 5.0  # no plant time passes in lock-step, so waiting is harmless
_START_UP_S = 10.0  # boards reboot when their port is opened
_STREAMING_AFTER = 3  # arrivals in a row; fewer may be a board's last words before it reboots


def timeout_or_default(timeout_s: float | None, period_s: float, lock_step: bool) -> float:
    if timeout_s is None:
        return max(TIMEOUT_PERIODS * period_s, _LOCK_STEP_TIMEOUT_S * lock_step)
    if not 0 < timeout_s <= 86400:
        raise InputError(f"the timeout must be above 0 and at most a day, not {timeout_s:g} s")
    return timeout_s


class FreshnessCheck:
    def __init__(self, settings: GuardSettings, readings: Readings, now_s: float) -> None:
        self._readings = readings
        self._timeout_s = timeout_s = settings.timeout_s
        own_timeouts_s = [channel.timeout_s for channel in settings.channels if channel.timeout_s]
        self._start_up_s = max(_START_UP_S, timeout_s, *own_timeouts_s)
        self._started_by_s = now_s + self._start_up_s
        self._last_look_s = self._last_arrival_s = now_s
        self._arrivals_in_a_row = 0

    def look(self, now_s: float, emptied_s: float, is_starting: bool) -> float:
        """When what is read now came. After a stall, it may be as old as the port's last read."""
        if is_starting:
            self._require_a_start(now_s)
        elif now_s > self._readings.fresh_until_s:
            raise self.silence(now_s)
        self._last_look_s = now_s
        return emptied_s if now_s - emptied_s > self._timeout_s / 4 else now_s

    def follows_a_silence(self, now_s: float) -> bool:
        """Of an arrival during start-up, when silence is no fault."""
        return now_s - self._last_arrival_s > self._timeout_s

    def is_streaming_after_arrival(self, now_s: float) -> bool:
        before = 0 if self.follows_a_silence(now_s) else self._arrivals_in_a_row
        self._arrivals_in_a_row = before + 1
        self._last_arrival_s = now_s
        return self._arrivals_in_a_row >= _STREAMING_AFTER and not self._readings.stale(now_s)

    def _require_a_start(self, now_s: float) -> None:
        """Until the stream is steady, values may be missing or old."""
        if now_s > self._started_by_s and (stale := self._readings.stale(now_s)):
            lagging = self._some_of(stale)
            is_fitful = self._arrivals_in_a_row and not lagging
            what = "steady stream of samples" if is_fitful else f"valid {lagging or 'sample'}"
            detail = f"no {what} came in the first {self._start_up_s:g} s"
            raise Stop(Reason.SILENCE, detail, lagging)

    def silence(self, now_s: float) -> Stop:
        """Its cause, once a value is stale."""
        stale = self._readings.stale(now_s)
        lagging, stalled_s = self._some_of(stale), now_s - self._last_look_s
        if stalled_s > self._timeout_s / 2:
            return Stop(Reason.SILENCE, f"this host stalled for {stalled_s:.2g} s", lagging)
        detail = f"no valid {lagging or 'sample'} came for {min(stale.values()):g} s"
        return Stop(Reason.SILENCE, detail, lagging)

    def _some_of(self, stale: dict[str, float]) -> str:
        """Their names, unless every value is stale."""
        return " or ".join(stale) if len(stale) < len(self._readings.values) else ""
