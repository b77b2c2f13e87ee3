"""Residual analysis. The intervals assume that the innovations are independent of the commands."""

from dataclasses import dataclass

import numpy as np

from .likelihood import Likelihood
from .predictor import Predictor, Values
from .segments import Segments
from .unknowns import noise_name, process_noise_name

_DISTURBED = 1.15  # times an innovation's variance without process noise
_NEGLIGIBLE = 1e-3  # of a signal's scale
_LAGS = 12
_SIGNIFICANT = 16.0  # a likelihood ratio of four standard deviations
_MOST_EXPLAINED = 0.04  # of the innovations' variance, beyond what chance explains
_MOST_KURTOSIS = 3.6
_ROWS_PER_REGRESSOR = 8


@dataclass(frozen=True)
class Residuals:
    disturbed: list[str]  # signals that the plant follows only with process noise
    are_white: bool  # no signal's innovations depend on earlier ones, or on earlier commands
    ignore_commands: bool  # given their own past
    are_normal: bool  # where equations fail, they do so now and then, which gives long tails
    are_fed_back: bool  # a command depends on earlier innovations


def needs_a_disturbance(likelihood: Likelihood, values: Values) -> bool:
    """Likelihood-ratio test of the process noise. Without a filter, the errors' size must tell."""
    predictor, samples = likelihood.predictor, likelihood.predictor.samples
    quiet = {**values, **dict.fromkeys(map(process_noise_name, predictor.states), 0.0)}
    (errors,) = likelihood.errors_of([quiet])
    noise = [values[noise_name(name)] for name in samples.names]
    noise = np.array(noise) if predictor.states else 2 * samples.noise_bounds
    steps = np.array([values[f"{name}.step"] for name in samples.names])
    least = np.hypot(noise, _NEGLIGIBLE * predictor.signal_scales)
    if (errors <= np.maximum(least, steps / 2)).all():
        return False
    sizes = dict(zip(map(noise_name, samples.names), errors.tolist(), strict=True))
    without, best = likelihood.innovations_of([quiet | sizes, values])
    return not predictor.states or without.cost > best.cost + _SIGNIFICANT


def analyse_residuals(predictor: Predictor, segments: Segments, values: Values) -> Residuals:
    samples = predictor.samples
    undisturbed = {**values, **dict.fromkeys(map(process_noise_name, predictor.states), 0.0)}
    predicted, variances = predictor.run(values, segments.whole, samples.signals)
    _, least_variances = predictor.run(undisturbed, segments.whole, samples.signals)
    innovations = (samples.signals - predicted) / np.sqrt(variances)
    excess = np.ma.masked_invalid(variances - _DISTURBED * least_variances)
    disturbed, explained = [], []
    for index, name in enumerate(samples.names):
        # Quantisation makes slow errors, which pass for process noise.
        quantisation = values[f"{name}.step"] ** 2 / 12
        least = (_NEGLIGIBLE * predictor.signal_scales[index]) ** 2 + quantisation
        if np.ma.median(excess[:, index]) > least:
            disturbed.append(name)
        explained.append(_explained_variance(innovations[:, index], samples.commands))
    are_white, ignore_commands = np.max(explained, axis=0) <= _MOST_EXPLAINED
    fourth, second = (np.nanmean(innovations**power, axis=0) for power in (4, 2))
    answered = np.roll(np.nan_to_num(innovations), -1, axis=0)  # a command answers its own row too
    fed_back = max(_explained_variance(sent, answered)[1] for sent in samples.commands.T)
    are_normal = (fourth <= _MOST_KURTOSIS * second**2).all()
    return Residuals(disturbed, are_white, ignore_commands, are_normal, fed_back > _MOST_EXPLAINED)


def _explained_variance(series: np.ndarray, others: np.ndarray) -> tuple[float, float]:
    """Regress a series on its own last values, and on those of other columns.

    These are the adjusted R^2 of both, and the partial one of the others, as in Granger's test.
    """
    rows = _LAGS + np.flatnonzero(np.isfinite(series[_LAGS:]))
    if len(rows) < _ROWS_PER_REGRESSOR * _LAGS * (1 + others.shape[1]):
        return 0.0, 0.0
    earlier = rows[:, None] - np.arange(1, _LAGS + 1)

    def residual_variance(*columns: np.ndarray) -> float:
        regressors = np.column_stack([np.ones(len(rows)), *(column[earlier] for column in columns)])
        left = series[rows] - regressors @ np.linalg.lstsq(regressors, series[rows])[0]
        return float(left @ left) / (len(rows) - regressors.shape[1]) + 1e-300

    known = np.where(np.isfinite(series), series, 0.0)
    left = residual_variance(known, *others.T)
    return 1 - left / residual_variance(), 1 - left / residual_variance(known)
