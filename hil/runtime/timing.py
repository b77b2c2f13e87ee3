"""How well a loop kept time, in memory that does not grow."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate

_SHORTEST_S = 1e-7
_BINS_PER_E = 100  # so a percentile is right to half a percent
_BINS = 3000


@dataclass(frozen=True)
class Percentiles:
    p50: float
    p99: float
    max: float

    def __str__(self) -> str:
        return f"{self.p50:.3f} / {self.p99:.3f} / {self.max:.3f}"


class Histogram:
    def __init__(self) -> None:
        self._counts = [0] * _BINS
        self._longest_s = 0.0

    def add(self, time_s: float) -> None:
        self._counts[int(math.log1p(time_s / _SHORTEST_S) * _BINS_PER_E)] += 1
        if time_s > self._longest_s:
            self._longest_s = time_s

    def percentiles_ms(self) -> Percentiles | None:
        totals = list(accumulate(self._counts))
        if not totals[-1]:
            return None
        bins = (bisect_left(totals, fraction * totals[-1]) for fraction in (0.5, 0.99))
        times_s = [math.expm1((index + 0.5) / _BINS_PER_E) * _SHORTEST_S for index in bins]
        p50, p99, most = (1e3 * min(time_s, self._longest_s) for time_s in [*times_s, math.inf])
        return Percentiles(round(p50, 4), round(p99, 4), round(most, 4))


class Timing:
    """Latency runs from when a command fell due until it was written. Jitter is how far the time
    between two commands was from the period."""

    def __init__(self, period_s: float) -> None:
        self.missed_deadlines = 0
        self.latency = Histogram()
        self.jitter = Histogram()
        self._period_s = period_s
        self._intervals = -1
        self._first_s = self._last_s = 0.0

    def note(self, latency_s: float, sent_s: float) -> None:
        self.latency.add(latency_s)
        self._intervals += 1
        if self._intervals:
            self.jitter.add(abs(sent_s - self._last_s - self._period_s))
        else:
            self._first_s = sent_s
        self._last_s = sent_s

    @property
    def missed_fraction(self) -> float:
        return self.missed_deadlines / max(self._intervals + 1 + self.missed_deadlines, 1)

    @property
    def rate_hz(self) -> float | None:
        elapsed_s = self._last_s - self._first_s
        return self._intervals / elapsed_s if elapsed_s > 0 else None
