"""What the fitted equations leave unexplained. The intervals assume that it is all chance."""

from dataclasses import dataclass

import numpy as np

from .rows import Rows
from .simulator import Simulator, Values

_DISTURBED = 1.15  # times the variance of a step's error with noise alone
_FAINT = 1e-3  # of a signal's size
_LAGS = 12
_FORETOLD = 0.2  # of the errors' variance, beyond what chance gives
_ROWS_PER_TERM = 8


@dataclass(frozen=True)
class Misfit:
    disturbed: list[str]  # signals that the plant follows only if something else pushes it
    patterned: list[str]  # those of them whose errors the commands foretell, as no chance does


def misfit(simulator: Simulator, rows: Rows, values: Values) -> Misfit:
    samples = simulator.samples
    calm = {**values, **{f"{name} disturbance": 0.0 for name in simulator.states}}
    expected, variances = simulator.run(values, rows.stretches, samples.signals)
    _, calm_variances = simulator.run(calm, rows.stretches, samples.signals)
    errors = (samples.signals - expected) / np.sqrt(variances)
    excess = np.ma.masked_invalid(variances - _DISTURBED * calm_variances)
    disturbed, patterned = [], []
    for index, name in enumerate(samples.names):
        # A sensor's steps make slow errors, which pass for a disturbance.
        least = (_FAINT * simulator.signal_sizes[index]) ** 2 + values[f"{name}.step"] ** 2 / 12
        if np.ma.median(excess[:, index]) > least:
            disturbed.append(name)
            if _foretold_share(errors[:, index], samples.commands) > _FORETOLD:
                patterned.append(name)
    return Misfit(disturbed, patterned)


def _foretold_share(errors: np.ndarray, commands: np.ndarray) -> float:
    """By earlier commands, of what earlier errors leave: slow noise alone is no fault."""
    rows = _LAGS + np.flatnonzero(np.isfinite(errors[_LAGS:]))
    if len(rows) < _ROWS_PER_TERM * 2 * _LAGS:
        return 0.0
    earlier = rows[:, None] - np.arange(1, _LAGS + 1)

    def variance_left(*columns: np.ndarray) -> float:
        terms = np.column_stack([np.ones(len(rows)), *(column[earlier] for column in columns)])
        left = errors[rows] - terms @ np.linalg.lstsq(terms, errors[rows])[0]
        return float(left @ left) / (len(rows) - terms.shape[1])

    known = np.where(np.isfinite(errors), errors, 0.0)
    return 1 - variance_left(known, commands) / variance_left(known)
