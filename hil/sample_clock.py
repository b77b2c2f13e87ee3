"""Measures a rig's mean sample period."""

from collections import deque


class SampleClock:
    """The window is long enough that USB's bunching and one late sample stay under 10 %."""

    def __init__(self, period_s: float) -> None:
        self.window_s = max(1.0, 50 * period_s)
        self.shortest_window_s = max(0.5, 10 * period_s)
        self._arrivals: deque[tuple[float, int]] = deque()  # when, and how many samples by then

    def note(self, samples: int, now_s: float) -> None:
        self._arrivals.append((now_s, samples + (self._arrivals[-1][1] if self._arrivals else 0)))
        while len(self._arrivals) > 2 and now_s - self._arrivals[1][0] >= self.window_s:
            self._arrivals.popleft()

    @property
    def mean_period_s(self) -> float | None:
        """None until enough time has passed to tell."""
        (first_s, first_count), (last_s, last_count) = self._arrivals[0], self._arrivals[-1]
        if last_s - first_s < self.shortest_window_s:
            return None
        return (last_s - first_s) / (last_count - first_count)
