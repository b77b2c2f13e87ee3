"""Telling a signal that moves from one that is frozen, or only flickers about one value.

Its methods keep to the Python that translates to C, for the standalone firmware.
"""

from .channel import short_way

_NOISE_SAMPLES = 32
_SIGNIFICANT = 2.5  # times `_noise`, so about five standard deviations
_MONOTONE_RUN = 7  # changes; white noise makes so many in one direction once in 20,000 samples
_SMOOTHING_SAMPLES, _SMOOTHED_NOISE = 4, 0.45  # what is left of white noise, and of the mean's
_GRAINS = 3


class Movement:
    """A CUSUM test of the signal against its mean since it last moved."""

    def __init__(self, value: float, visible: float, lag_samples: float, turn: float) -> None:
        self.has_changed = False  # at all, in the newest sample
        self.is_faint = False  # its offset in that sample: a move so small may be a freak of noise
        self.grain = visible  # its noise, or its sensor's step; coarse until it shows otherwise
        self._visible, self._lag_samples, self._turn = visible, lag_samples, turn
        self._value = self._mean = value
        self._resolution = visible
        self._change = self._speed = self._noise = self._cusum = self._smoothed = 0.0
        self._seen = self._run = 0
        self.still_samples = 1

    @property
    def is_fast(self) -> bool:
        """Whether it has lately been moving, rather than creeping."""
        return abs(self._speed) * self._lag_samples > _GRAINS * self.grain

    @property
    def is_wobbling(self) -> bool:
        """About its mean, which a CUSUM would miss."""
        return (
            self.has_changed and abs(self._smoothed) > _SIGNIFICANT * _SMOOTHED_NOISE * self._noise
        )

    def has_moved_to(self, value: float) -> bool:
        change, self._value = short_way(value - self._value, self._turn), value
        self._estimate(change)
        self.still_samples += 1
        offset = short_way(value - self._mean, self._turn)
        self._cusum += offset
        self._smoothed += (offset - self._smoothed) / _SMOOTHING_SAMPLES
        self._mean += offset / self.still_samples
        band = _SIGNIFICANT * self._noise
        self.is_faint = abs(offset) <= self._visible / 4
        has_moved = self.has_changed and (
            band > self._visible  # a response could hide in that, or be what it is made of
            or (abs(offset) > band and not self.is_faint)
            or self._run >= _MONOTONE_RUN
            or self._cusum**2 > band**2 * self.still_samples
        )
        if has_moved:
            self._mean, self.still_samples = value, 1
            self._cusum = self._smoothed = 0.0
        return has_moved

    def _estimate(self, change: float) -> None:
        """The mean second difference of white noise is two standard deviations; of motion, 0."""
        self._seen = min(self._seen + 1, _NOISE_SAMPLES)
        self._noise += (abs(change - self._change) - self._noise) / self._seen
        self._speed += (change - self._speed) / self._lag_samples
        self._run = self._run + 1 if change * self._change > 0 else 1
        self._change, self.has_changed = change, change != 0
        if self.has_changed:
            self._resolution = min(self._resolution, abs(change))
        self.grain = max(self._resolution, self._noise)
