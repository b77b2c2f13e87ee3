"""Hold-out validation: multi-step prediction of the end of the log, which the fit did not see."""

from dataclasses import dataclass

import numpy as np

from .predictor import Predictor, Values
from .segments import Segments
from .unknowns import noise_name

_HORIZONS = (5, 10, 20, 50, 100, 200, 500, 1000, 2000)  # in samples
_MOST_UNCERTAIN = 0.5  # the deviation of a prediction at the horizon, over that of its signal
_SETTLING_ROWS = 10
# An error is good within any of these.
_GOOD_FRACTION = 0.7  # of the error of having no model, and of the signal's scale
_GOOD_NOISES = 2.0
_GOOD_SCALES = 0.1
ROUGH = 0.4  # of a signal's scale, so a tenth of its swing
_WORSE = 1.5  # times the error of the task as it was


@dataclass(frozen=True)
class Prediction:
    """Of one signal over the held-out rows, from the commands alone for a horizon at a time.

    An angle is unwrapped, and each prediction of it lies in the nearest turn.
    """

    measured: np.ndarray
    fitted: np.ndarray
    given: np.ndarray  # by the task as it was
    persistence: np.ndarray  # the last value that was seen
    noise: float  # at most
    scale: float  # a quarter of the span of its values in the log, or of a turn

    @property
    def error(self) -> float:
        return self._rms(self.fitted)

    @property
    def given_error(self) -> float:
        return self._rms(self.given)

    @property
    def error_without_model(self) -> float:
        return self._rms(self.persistence)

    @property
    def is_useful(self) -> bool:
        return self.error < _GOOD_FRACTION * min(self.error_without_model, self.scale)

    @property
    def is_good(self) -> bool:
        small = max(_GOOD_NOISES * self.noise, _GOOD_SCALES * self.scale)
        return self.is_useful or self.error <= small

    @property
    def is_worse(self) -> bool:
        return self.error > max(_WORSE * self.given_error, _GOOD_NOISES * self.noise)

    def _rms(self, predicted: np.ndarray) -> float:
        errors = (predicted - self.measured)[np.isfinite(self.measured)]
        with np.errstate(over="ignore"):
            return float(np.sqrt(np.mean(errors**2))) if len(errors) else np.nan


@dataclass(frozen=True)
class Validation:
    time_s: np.ndarray
    commands: np.ndarray  # with several, a column for each
    duration_s: float
    horizon_s: float
    signals: dict[str, Prediction]
    poor: list[str]  # the signals that the fitted plant does not predict


def validate(predictor: Predictor, segments: Segments, values: Values, given: Values) -> Validation:
    """The horizon is as long as the filter expects the fitted plant to stay near the log."""
    samples = predictor.samples
    ages = np.full(len(samples), -1)  # in rows since the predictions of a segment began
    for segment in segments.whole:
        first = max(segment.start + _SETTLING_ROWS, segments.split)
        ages[first : segment.stop] = np.arange(segment.stop - first)
    held_out, filled = ages >= 0, _filled(samples.signals)

    def predicted(values: Values, horizon: int) -> np.ndarray:
        """Means and variances. Each of two runs is blind for every other horizon."""
        result = np.full((2, *samples.signals.shape), np.nan)
        for parity in (0, 1):
            blind = held_out & (ages // horizon % 2 == parity)
            seen = np.where(blind[:, None], np.nan, samples.signals)
            result[:, blind] = np.array(predictor.run(values, segments.whole, seen))[:, blind]
        return result[:, held_out]

    def is_predictable(horizon: int) -> bool:
        noise = np.array([values[noise_name(name)] for name in samples.names])
        uncertainty = predicted(values, horizon)[1].max(axis=0, initial=0.0) - noise**2
        return bool((uncertainty <= _MOST_UNCERTAIN**2 * variances).all())

    def predictions(horizon: int) -> dict[str, Prediction]:
        last_seen = filled[np.arange(len(samples)) - ages % horizon - 1][held_out]
        anchor = np.nan_to_num(filled[held_out])
        fitted, as_given, persistence = (
            anchor + samples.shortest(table - anchor)
            for table in (predicted(values, horizon)[0], predicted(given, horizon)[0], last_seen)
        )
        return {
            name: Prediction(
                measured=samples.signals[held_out, index],
                fitted=fitted[:, index],
                given=as_given[:, index],
                persistence=persistence[:, index],
                noise=float(samples.noise_bounds[index]),
                scale=float(predictor.signal_scales[index]),
            )
            for index, name in enumerate(samples.names)
        }

    measured = np.ma.masked_invalid(samples.signals[held_out])
    variances = np.minimum(measured.var(axis=0).filled(0.0), samples.turns**2 / 12)
    variances = np.maximum(variances, samples.noise_bounds**2)
    longest = max(int(ages.max()) + 1, _HORIZONS[0])
    horizons = (longest, *(rows for rows in reversed(_HORIZONS) if rows < longest))
    horizon = next(filter(is_predictable, horizons), _HORIZONS[0])
    signals = predictions(horizon)
    poor = [name for name, item in signals.items() if not item.is_good]
    if any(item.is_useful for item in signals.values()):
        # A slow disturbance soon carries off a signal that feedback keeps small.
        nearby = predictions(_HORIZONS[0])
        poor = [name for name in poor if not nearby[name].is_useful]
    if len(poor) < len(signals):
        # A logged speed may have a gear's rattle in it, which no angle shows.
        poor = [name for name in poor if not signals[name].error <= ROUGH * signals[name].scale]
    spans_s = float(held_out.sum() * samples.period_s), horizon * samples.period_s
    time_s, commands = samples.time_s[held_out], samples.commands[held_out]
    commands = commands[:, 0] if commands.shape[1] == 1 else commands
    return Validation(time_s, commands, *spans_s, signals, poor)


def _filled(signals: np.ndarray) -> np.ndarray:
    """A missing value becomes the last one before it."""
    rows = np.where(np.isfinite(signals), np.arange(len(signals))[:, None], 0)
    return np.take_along_axis(signals, np.maximum.accumulate(rows), axis=0)
