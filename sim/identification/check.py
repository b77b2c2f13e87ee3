"""Predicting the end of the log, which the fit did not see."""

from dataclasses import dataclass

import numpy as np

from .rows import Rows
from .simulator import Simulator, Values

_HORIZONS = (5, 10, 20, 50, 100, 200, 500, 1000, 2000)  # in samples
_FORESEEN = 0.5  # of a signal's variation: how unsure the fitted plant may be at the horizon
_SETTLING_ROWS = 10
# An error is good within any of these.
_GOOD_SHARE = 0.7  # of the error of having no model, and of the signal's size
_GOOD_NOISES = 2.0
_GOOD_SIZES = 0.1
_WORSE = 1.5  # times the error of the task as it was


@dataclass(frozen=True)
class Prediction:
    """Of one signal over the held-out rows, from the commands alone for a horizon at a time."""

    measured: np.ndarray
    fitted: np.ndarray
    given: np.ndarray  # by the task as it was
    unchanged: np.ndarray  # the last value that was seen
    noise: float  # at most
    size: float  # a quarter of the span of its values in the log

    @property
    def error(self) -> float:
        return self._rms(self.fitted)

    @property
    def given_error(self) -> float:
        return self._rms(self.given)

    @property
    def error_without_model(self) -> float:
        return self._rms(self.unchanged)

    @property
    def is_useful(self) -> bool:
        return self.error < _GOOD_SHARE * min(self.error_without_model, self.size)

    @property
    def is_good(self) -> bool:
        small = max(_GOOD_NOISES * self.noise, _GOOD_SIZES * self.size)
        return self.is_useful or self.error <= small

    @property
    def is_worse(self) -> bool:
        return self.error > max(_WORSE * self.given_error, _GOOD_NOISES * self.noise)

    def _rms(self, predicted: np.ndarray) -> float:
        errors = (predicted - self.measured)[np.isfinite(self.measured)]
        with np.errstate(over="ignore"):
            return float(np.sqrt(np.mean(errors**2))) if len(errors) else np.nan


@dataclass(frozen=True)
class Check:
    time_s: np.ndarray
    commands: np.ndarray
    duration_s: float
    horizon_s: float
    signals: dict[str, Prediction]
    poor: list[str]  # the signals that the fitted plant does not predict


def check(simulator: Simulator, rows: Rows, values: Values, given: Values) -> Check:
    """The horizon is as long as the fitted plant expects to stay near the log."""
    samples, stretches = simulator.samples, rows.stretches
    ages = np.full(len(samples), -1)  # in rows since the predictions of a stretch began
    for stretch in stretches:
        first = max(stretch.start + _SETTLING_ROWS, rows.split)
        ages[first : stretch.stop] = np.arange(stretch.stop - first)
    held_out = ages >= 0

    def predicted(values: Values, horizon: int) -> np.ndarray:
        """Expected values and variances. Each of two runs is blind for every other horizon."""
        result = np.full((2, *samples.signals.shape), np.nan)
        for turn in (0, 1):
            blind = held_out & (ages // horizon % 2 == turn)
            seen = np.where(blind[:, None], np.nan, samples.signals)
            result[:, blind] = np.array(simulator.run(values, stretches, seen))[:, blind]
        return result[:, held_out]

    def is_foreseen(horizon: int) -> bool:
        noise = np.array([values[f"{name} noise"] for name in samples.names])
        doubt = predicted(values, horizon)[1].max(axis=0, initial=0.0) - noise**2
        return bool((doubt <= _FORESEEN**2 * variations).all())

    def predictions(horizon: int) -> dict[str, Prediction]:
        fitted, as_given = predicted(values, horizon)[0], predicted(given, horizon)[0]
        last_seen = _filled(samples.signals)[np.arange(len(samples)) - ages % horizon - 1]
        return {
            name: Prediction(
                measured=samples.signals[held_out, index],
                fitted=fitted[:, index],
                given=as_given[:, index],
                unchanged=last_seen[held_out, index],
                noise=float(samples.roughness[index]),
                size=float(simulator.signal_sizes[index]),
            )
            for index, name in enumerate(samples.names)
        }

    measured = np.ma.masked_invalid(samples.signals[held_out])
    variations = np.maximum(measured.var(axis=0).filled(0.0), samples.roughness**2)
    longest = max(int(ages.max()) + 1, _HORIZONS[0])
    horizons = (longest, *(rows for rows in reversed(_HORIZONS) if rows < longest))
    horizon = next(filter(is_foreseen, horizons), _HORIZONS[0])
    signals = predictions(horizon)
    poor = [name for name, item in signals.items() if not item.is_good]
    if any(item.is_useful for item in signals.values()):
        # A slow disturbance soon carries off a signal that feedback keeps small.
        nearby = predictions(_HORIZONS[0])
        poor = [name for name in poor if not nearby[name].is_useful]
    spans_s = float(held_out.sum() * samples.period_s), horizon * samples.period_s
    return Check(samples.time_s[held_out], samples.commands[held_out], *spans_s, signals, poor)


def _filled(signals: np.ndarray) -> np.ndarray:
    """A missing value becomes the last one before it."""
    rows = np.where(np.isfinite(signals), np.arange(len(signals))[:, None], 0)
    return np.take_along_axis(signals, np.maximum.accumulate(rows), axis=0)
