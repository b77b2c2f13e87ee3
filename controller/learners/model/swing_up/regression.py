"""Sparse Bayesian linear regression, by automatic relevance determination.

Rows hold the regressors, and last the response.
"""

from typing import NamedTuple

import numpy as np

_ITERATIONS = 15
_SIGNIFICANT = 2.5  # standard deviations


class Posterior(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray
    variance: float  # of a residual

    @property
    def deviations(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))


def posterior(
    rows: np.ndarray, mean: np.ndarray, deviations: np.ndarray, variance: float
) -> Posterior:
    """For an independent Gaussian prior. A deviation of 0 fixes that coefficient."""
    X, y = rows[:, :-1], rows[:, -1]
    scaled = X * deviations
    inverse = np.linalg.inv(scaled.T @ scaled / variance + np.eye(len(mean)))
    found = mean + deviations * (inverse @ scaled.T @ (y - X @ mean)) / variance
    covariance = inverse * np.outer(deviations, deviations)
    fitted = len(mean) - np.trace(inverse)  # the effective number of coefficients
    squares = np.square(y - X @ found).sum() + 1e-12 * (y @ y) + 1e-30
    return Posterior(found, covariance, float(squares / max(len(y) - fitted, 1)))


def sparse_regression(rows: np.ndarray) -> Posterior:
    """MacKay's iteration finds each prior's width. Then what is not significant is dropped."""
    X, y = rows[:, :-1], rows[:, -1]
    sizes, zeros = np.linalg.norm(X, axis=0), np.zeros(X.shape[1])
    deviations = np.divide(np.linalg.norm(y), sizes, out=zeros.copy(), where=sizes > 0)
    fit = posterior(rows, zeros, deviations, 0.01 * np.square(y).mean() + 1e-30)
    for _ in range(_ITERATIONS):
        determined = 1 - np.diag(fit.covariance) / (deviations**2 + 1e-300)
        deviations = np.abs(fit.mean) / np.sqrt(determined.clip(1e-9))
        fit = posterior(rows, zeros, deviations, fit.variance)
    while deviations.any():
        ratios = np.where(deviations > 0, np.abs(fit.mean) / (fit.deviations + 1e-300), np.inf)
        if ratios.min() > _SIGNIFICANT:
            break
        deviations[ratios.argmin()] = 0
        fit = posterior(rows, zeros, deviations, fit.variance)
    return fit


def residuals(rows: np.ndarray, fitted: slice | np.ndarray = slice(None)) -> np.ndarray:
    """Of least squares on those rows, over the response's norm."""
    scaled = rows / (np.linalg.norm(rows, axis=0) + 1e-300)
    X, y = scaled[fitted, :-1], scaled[fitted, -1]
    return scaled @ [*-np.linalg.solve(X.T @ X + 1e-9 * np.eye(X.shape[1]), X.T @ y), 1]


def unexplained(rows: np.ndarray) -> float:
    """The fraction of the response's square that least squares leaves."""
    return float(np.square(residuals(rows)).sum()) if rows[:, -1].any() else 1.0
