"""Residual analysis. The intervals assume that the innovations are independent of the commands."""

from dataclasses import dataclass

import numpy as np

from .predictor import Predictor, Values
from .segments import Segments
from .unknowns import process_noise_name

_DISTURBED = 1.15  # times an innovation's variance without process noise
_NEGLIGIBLE = 1e-3  # of a signal's scale
_LAGS = 12
_MOST_EXPLAINED = 0.2  # of the innovations' variance
_ROWS_PER_REGRESSOR = 8


@dataclass(frozen=True)
class Residuals:
    disturbed: list[str]  # signals that the plant follows only with process noise
    correlated: list[str]  # those of them whose innovations depend on earlier commands


def analyse_residuals(predictor: Predictor, segments: Segments, values: Values) -> Residuals:
    samples = predictor.samples
    undisturbed = {**values, **dict.fromkeys(map(process_noise_name, predictor.states), 0.0)}
    predicted, variances = predictor.run(values, segments.whole, samples.signals)
    _, least_variances = predictor.run(undisturbed, segments.whole, samples.signals)
    innovations = (samples.signals - predicted) / np.sqrt(variances)
    excess = np.ma.masked_invalid(variances - _DISTURBED * least_variances)
    disturbed, correlated = [], []
    for index, name in enumerate(samples.names):
        # Quantisation makes slow errors, which pass for process noise.
        quantisation = values[f"{name}.step"] ** 2 / 12
        least = (_NEGLIGIBLE * predictor.signal_scales[index]) ** 2 + quantisation
        if np.ma.median(excess[:, index]) > least:
            disturbed.append(name)
            if _explained_variance(innovations[:, index], samples.commands) > _MOST_EXPLAINED:
                correlated.append(name)
    return Residuals(disturbed, correlated)


def _explained_variance(innovations: np.ndarray, commands: np.ndarray) -> float:
    """Whiteness test: regress the innovations on the last commands and on their own past.

    This is the commands' adjusted partial R^2, as in Granger's test, so that coloured noise alone
    is no fault.
    """
    rows = _LAGS + np.flatnonzero(np.isfinite(innovations[_LAGS:]))
    if len(rows) < _ROWS_PER_REGRESSOR * _LAGS * (1 + commands.shape[1]):
        return 0.0
    earlier = rows[:, None] - np.arange(1, _LAGS + 1)

    def residual_variance(*columns: np.ndarray) -> float:
        regressors = np.column_stack([np.ones(len(rows)), *(column[earlier] for column in columns)])
        left = innovations[rows] - regressors @ np.linalg.lstsq(regressors, innovations[rows])[0]
        return float(left @ left) / (len(rows) - regressors.shape[1])

    known = np.where(np.isfinite(innovations), innovations, 0.0)
    return 1 - residual_variance(known, *commands.T) / residual_variance(known)
