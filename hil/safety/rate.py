"""Measures the pace at which a rig's samples come."""

from collections import deque


class SampleClock:
    """The window is long enough that a late sample or two stay within the guard's tolerance."""

    def __init__(self, period_s: float) -> None:
        self.window_s = max(1.0, 50 * period_s)
        self.shortest_window_s = max(0.5, 10 * period_s)
        self.restart()

    def restart(self) -> None:
        self.period_s: float | None = None  # until enough time has passed to tell
        self.missed_fraction = 0.0  # of samples that came together with a newer one
        self._samples = 0
        self._arrivals: deque[tuple[float, int]] = deque()  # when, and how many samples by then

    def note(self, samples: int, now_s: float) -> None:
        arrivals = self._arrivals
        self._samples += samples
        arrivals.append((now_s, self._samples))
        while len(arrivals) > 2 and now_s - arrivals[1][0] >= self.window_s:
            arrivals.popleft()
        first_s, samples_before = arrivals[0]
        if now_s - first_s >= self.shortest_window_s:
            samples = self._samples - samples_before
            self.period_s = (now_s - first_s) / samples
            self.missed_fraction = 1 - (len(arrivals) - 1) / samples
