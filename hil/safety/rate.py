"""The check of the sample rate: samples must come at the policy's period, and evenly."""

import math
from collections import deque

from .readings import Readings
from .settings import GuardSettings
from .stop import Reason, Stop

PERIOD_TOLERANCE = 0.1
MAX_MISSED_FRACTION = 0.25  # within the clock's window
MISSED_HINT = "the host is too busy, or the adapter holds bytes back: set its latency timer to 1 ms"


def time_to_measure_s(period_s: float) -> float:
    return max(0.5, 10 * period_s)


def time_to_judge_s(period_s: float) -> float:
    """By then, any unevenness while the rig booted has left the measurement."""
    return 4 * time_to_measure_s(period_s)


class SampleClock:
    """A moving mean of the period, long enough that a late sample or two stay within tolerance."""

    def __init__(self, period_s: float) -> None:
        self.period_s: float | None = None  # until enough time has passed to tell
        self.missed_fraction = 0.0  # of samples that came together with a newer one
        self._window_s = max(1.0, 50 * period_s)
        self._shortest_window_s = time_to_measure_s(period_s)
        self._samples = 0
        self._arrivals: deque[tuple[float, int]] = deque()  # when, and how many samples by then

    def note(self, samples: int, now_s: float) -> None:
        arrivals = self._arrivals
        while len(arrivals) > 1 and now_s - arrivals[1][0] >= self._window_s:
            arrivals.popleft()
        self._samples += samples
        arrivals.append((now_s, self._samples))
        first_s, samples_before = arrivals[0]
        if now_s - first_s >= self._shortest_window_s:
            samples = self._samples - samples_before
            self.period_s = (now_s - first_s) / samples
            self.missed_fraction = 1 - (len(arrivals) - 1) / samples


class RateCheck:
    """On a bus, signals may come faster than the task's rate, and the host keeps the deadlines."""

    def __init__(self, settings: GuardSettings, readings: Readings) -> None:
        self._readings = readings
        self._period_s = period_s = settings.interface.period_s
        self._is_broadcast = settings.is_broadcast
        self._is_on = settings.judges_rate and not settings.lock_step
        self._samples, self._deadlines = SampleClock(period_s), SampleClock(period_s)
        self._first_s = self._last_s = -math.inf  # of the samples that are measured
        self.unnoted: list[tuple[int, float]] = []  # arrivals while a command was waiting

    def note_samples(self, count: int, now_s: float, may_reboot: bool) -> None:
        self._catch_up()
        if may_reboot and now_s - self._last_s > time_to_measure_s(self._period_s):
            self._first_s, self._samples = now_s, SampleClock(self._period_s)
        self._last_s = now_s
        self._samples.note(count, now_s)

    def note_deadlines(self, count: int, now_s: float) -> None:
        self._deadlines.note(count, now_s)

    def require_steady(self) -> None:
        self._catch_up()
        if (
            self._is_on
            and self._samples.period_s
            and (fault := self._fault(self._samples.period_s))
        ):
            raise fault

    def doubt(self) -> str:
        """What there is still to wait for. Raises Stop once waiting cannot mend it."""
        if not self._is_on:
            return ""
        if self._samples.period_s is None:
            return "the sample rate to be measured"
        if not (fault := self._fault(self._samples.period_s)):
            return ""
        if self._last_s - self._first_s >= time_to_judge_s(self._period_s):
            raise fault
        return f"a steady sample rate; so far {fault.detail}"

    def _catch_up(self) -> None:
        for count, time_s in self.unnoted:
            self._samples.note(count, time_s)
        self.unnoted.clear()

    def _fault(self, period_s: float) -> Stop | None:
        wanted_s, is_broadcast = self._period_s, self._is_broadcast
        is_slow = period_s > (1 + PERIOD_TOLERANCE) * wanted_s and self._readings.has_a_rate
        is_fast = period_s < (1 - PERIOD_TOLERANCE) * wanted_s and not is_broadcast
        if is_slow or is_fast:
            slowest = self._readings.last_to_come if is_broadcast else ""
            what = f"the rate of {slowest}" if slowest else "the rig's sample rate"
            detail = (
                f"{what} is {1 / period_s:.3g} Hz, and the policy's is {1 / wanted_s:.4g} Hz "
                f"(a period of {wanted_s:g} s)"
            )
            return Stop(Reason.SAMPLE_RATE, detail, slowest)
        missed = (self._deadlines if is_broadcast else self._samples).missed_fraction
        if missed > MAX_MISSED_FRACTION:
            detail = f"{missed:.0%} of the samples come too late to answer: {MISSED_HINT}"
            return Stop(Reason.SAMPLE_RATE, detail)
        return None
