"""Measures the pace at which a rig's samples come."""

from collections import deque
from typing import NamedTuple


class Pace(NamedTuple):
    period_s: float
    missed_share: float  # of samples that came together with a newer one


class SampleClock:
    """The window is long enough that a late sample or two stay within the guard's tolerance."""

    def __init__(self, period_s: float) -> None:
        self.window_s = max(1.0, 50 * period_s)
        self.shortest_window_s = max(0.5, 10 * period_s)
        self._arrivals: deque[tuple[float, int]] = deque()  # when, and how many samples by then

    def note(self, samples: int, now_s: float) -> None:
        self._arrivals.append((now_s, samples + (self._arrivals[-1][1] if self._arrivals else 0)))
        while len(self._arrivals) > 2 and now_s - self._arrivals[1][0] >= self.window_s:
            self._arrivals.popleft()

    def restart(self) -> None:
        self._arrivals.clear()

    @property
    def pace(self) -> Pace | None:
        """None until enough time has passed to tell."""
        (first_s, first_count), (last_s, last_count) = self._arrivals[0], self._arrivals[-1]
        if last_s - first_s < self.shortest_window_s:
            return None
        samples = last_count - first_count
        return Pace((last_s - first_s) / samples, 1 - (len(self._arrivals) - 1) / samples)
