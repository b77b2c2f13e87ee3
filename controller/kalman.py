"""Kalman filters: linear, extended and iterated.

A linear filter calls `predict` and `update`. An extended one steps `state` itself, and gives its
Jacobians to `predict_covariance` and `update`. An iterated one calls `keep_prior`, and then
`iterate`, linearised about each new `state`.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .jit import Floats, FloatTable, Struct, kernel

_ROUNDING = 1e-14  # of a variance


class Filter(Struct):
    state: Floats
    covariance: FloatTable

    # Workspace.
    prior_state: Floats
    prior_covariance: FloatTable
    point: Floats  # about which the measurement was linearised
    gain: Floats
    cross: Floats  # P h', the covariance of the state with a measurement
    product: FloatTable

    @classmethod
    def starting_at(cls, state: ArrayLike, covariance: ArrayLike) -> Self:
        vector, matrix = np.array(state, float, ndmin=1), np.array(covariance, float, ndmin=2)
        if matrix.shape != 2 * vector.shape:
            raise ValueError(f"{len(vector)} states cannot have a covariance of {matrix.shape}")
        vectors = dict.fromkeys(["state", "prior_state", "point", "gain", "cross"], vector)
        return cls(**vectors, covariance=matrix, prior_covariance=matrix, product=matrix)


def factorise(covariance: FloatTable) -> tuple[FloatTable, Floats]:
    """G and q with covariance = G diag(q) G', by Cholesky's method with pivoting and no roots.

    The covariance may be singular, or indefinite by rounding. G has an inverse, and is the identity
    for a diagonal covariance.
    """
    rest, size = (covariance + covariance.T) / 2, len(covariance)
    # Relative to each variance, or rounding in a large unit would swamp a small one.
    sizes = np.where(rest.diagonal() > 0, rest.diagonal(), 1.0)
    directions, variances, is_left = np.eye(size), np.zeros(size), np.ones(size, bool)
    for _ in range(size):
        left = rest.diagonal().clip(min=0) * is_left
        pivot = int((left / sizes).argmax())
        if left[pivot] <= _ROUNDING * sizes[pivot]:
            break
        bounds = np.sqrt(left / left[pivot])  # Cauchy-Schwarz
        column = (rest[pivot] / left[pivot]).clip(-bounds, bounds)
        directions[:, pivot], variances[pivot], is_left[pivot] = column, left[pivot], False
        rest -= left[pivot] * np.outer(column, column)
    return directions, variances


def independent_rows(rows: FloatTable, noise: FloatTable) -> tuple[FloatTable, FloatTable, Floats]:
    """For correlated noise: what mixes the measurement, the mixed rows, and their variances."""
    directions, variances = factorise(noise)
    sizes = np.where(noise.diagonal() > 0, np.sqrt(noise.diagonal()), 1.0)
    ratios = sizes / sizes[:, np.newaxis]
    mixing = np.linalg.inv(directions * ratios) / ratios
    return mixing, mixing @ rows, variances


@kernel
def predict_covariance(kalman: Filter, transition: FloatTable, noise: FloatTable) -> None:
    """P = F P F' + W"""
    covariance, product, size = kalman.covariance, kalman.product, len(kalman.state)
    for i in range(size):
        for j in range(size):
            product[i, j] = dot(transition[i], covariance[j])
    for i in range(size):
        for j in range(i + 1):
            covariance[i, j] = covariance[j, i] = dot(product[i], transition[j]) + noise[i, j]


@kernel
def predict(kalman: Filter, transition: FloatTable, noise: FloatTable) -> None:
    """x = A x, and P = A P A' + W"""
    _copy_vector(kalman.state, kalman.point)
    for i in range(len(kalman.state)):
        kalman.state[i] = dot(transition[i], kalman.point)
    predict_covariance(kalman, transition, noise)


@kernel
def update(kalman: Filter, jacobian: FloatTable, variances: Floats, residuals: Floats) -> None:
    """Take measurements with independent noise. `residuals` are y - h(state)."""
    keep_prior(kalman)
    iterate(kalman, jacobian, variances, residuals)


@kernel
def keep_prior(kalman: Filter) -> None:
    _copy_vector(kalman.state, kalman.prior_state)
    copy_matrix(kalman.covariance, kalman.prior_covariance, 1.0)


@kernel
def iterate(kalman: Filter, jacobian: FloatTable, variances: Floats, residuals: Floats) -> None:
    """Update the kept prior, with the Jacobian and residuals taken at the present state."""
    state, point = kalman.state, kalman.point
    _copy_vector(state, point)
    _copy_vector(kalman.prior_state, state)
    copy_matrix(kalman.prior_covariance, kalman.covariance, 1.0)
    for index in range(len(residuals)):
        row, innovation = jacobian[index], residuals[index]
        for i in range(len(state)):
            innovation -= row[i] * (state[i] - point[i])
        update_covariance(kalman, row, variances[index])
        for i in range(len(state)):
            state[i] += kalman.gain[i] * innovation


@kernel
def update_covariance(kalman: Filter, row: Floats, variance: float) -> None:
    """One scalar measurement, which needs no inverse. It leaves its gain in `kalman.gain`.

    This is Joseph's form. The short one, (I - k h) P, cancels to noise when a measurement is far
    better than the prior.
    """
    covariance, gain, cross, size = kalman.covariance, kalman.gain, kalman.cross, len(row)
    for i in range(size):
        cross[i] = dot(covariance[i], row)
    total = dot(cross, row) + variance
    for i in range(size):
        gain[i] = cross[i] / total if total > 0 else 0.0  # nothing to learn of a known state
    for i in range(size):
        for j in range(size):
            covariance[i, j] -= gain[i] * cross[j]
        leftover = variance * gain[i] - dot(covariance[i], row)
        for j in range(i + 1):
            covariance[i, j] += leftover * gain[j]
    for i in range(size):
        for j in range(i):
            covariance[j, i] = covariance[i, j]


@kernel
def weighted_trace(kalman: Filter, weight: FloatTable) -> float:
    """trace(L P)"""
    total = 0.0
    for i in range(len(weight)):
        total += dot(weight[i], kalman.covariance[i])
    return total


@kernel
def copy_matrix(source: FloatTable, target: FloatTable, factor: float) -> None:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = factor * source[i, j]


@kernel
def _copy_vector(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total
