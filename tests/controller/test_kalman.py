from fractions import Fraction

import numpy as np
import pytest
from filterpy.kalman import ExtendedKalmanFilter, KalmanFilter
from scipy.optimize import least_squares
from scipy.stats import chi2

from rigloop.controller import kalman
from rigloop.controller.kalman import Filter, independent_rows


def random_covariance(rng, size):
    root = rng.normal(size=(size, size))
    return root @ root.T + 0.1 * np.eye(size)


def range_and_bearing(state):
    return np.array([np.hypot(*state[:2]), np.arctan2(state[1], state[0])])


def range_and_bearing_jacobian(state):
    (x, y), square = state[:2], state[:2] @ state[:2]
    return np.array([[x / square**0.5, y / square**0.5, 0], [-y / square, x / square, 0]])


@pytest.mark.parametrize(("states", "rows"), [(1, 1), (2, 1), (4, 3), (7, 3), (3, 5)])
def test_the_linear_filter_is_filterpys_with_correlated_noise(states, rows):
    rng, theirs = np.random.default_rng(states), KalmanFilter(states, rows)
    theirs.F, theirs.H = rng.normal(size=(states, states)) / 2, rng.normal(size=(rows, states))
    theirs.Q, theirs.R = random_covariance(rng, states), random_covariance(rng, rows)
    theirs.x, theirs.P = rng.normal(size=states), random_covariance(rng, states)
    ours = Filter.starting_at(theirs.x, theirs.P)
    mixing, turned, variances = independent_rows(theirs.H, theirs.R)
    for measured in rng.normal(size=(30, rows)):
        theirs.predict()
        theirs.update(measured)
        kalman.predict(ours, theirs.F, theirs.Q)
        kalman.update(ours, turned, variances, mixing @ measured - turned @ ours.state)
        np.testing.assert_allclose(ours.state, theirs.x, rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(ours.covariance, theirs.P, rtol=1e-9, atol=1e-12)
        assert np.array_equal(ours.covariance, ours.covariance.T)


def test_the_units_of_a_correlated_measurement_change_nothing():
    correlations, found = np.array([[1, 0.5, 0.3], [0.5, 1, 0.4], [0.3, 0.4, 1]]), []
    for units in (np.eye(3), np.diag([1e-7, 1e3, 1e-7])):
        ours = Filter.starting_at(np.zeros(3), np.eye(3))
        _, rows, variances = independent_rows(units, units @ correlations @ units)
        kalman.update(ours, rows, variances, np.zeros(3))
        found.append(ours.covariance)
    np.testing.assert_allclose(*found, rtol=1e-9)


def test_the_extended_filter_is_filterpys():
    rng, theirs = np.random.default_rng(0), ExtendedKalmanFilter(3, 2)
    theirs.F = np.array([[1, 0, 0.1], [0, 1, 0], [0, 0, 0.9]])
    theirs.x, theirs.P = np.array([5.0, 2, 1]), random_covariance(rng, 3)
    theirs.Q, theirs.R = 0.01 * np.eye(3), np.diag([0.1, 0.01])
    ours = Filter.starting_at(theirs.x, theirs.P)
    for measured in [6, 0.3] + 0.1 * rng.normal(size=(20, 2)):
        theirs.predict()
        theirs.update(measured, range_and_bearing_jacobian, range_and_bearing)
        ours.state[:] = theirs.F @ ours.state
        kalman.predict_covariance(ours, theirs.F, theirs.Q)
        jacobian, expected = range_and_bearing_jacobian(ours.state), range_and_bearing(ours.state)
        kalman.update(ours, jacobian, np.array([0.1, 0.01]), measured - expected)
        np.testing.assert_allclose(ours.state, theirs.x, rtol=1e-9)
        np.testing.assert_allclose(ours.covariance, theirs.P, rtol=1e-9, atol=1e-14)


def test_each_iteration_is_filterpys_update_and_they_reach_the_most_likely_state():
    prior, covariance = np.array([3.0, 1, 0.5]), random_covariance(np.random.default_rng(1), 3)
    measured, variances = np.array([2.5, 1.0]), np.array([0.01, 0.001])
    ours, states = Filter.starting_at(prior, covariance), []
    for take in (kalman.update, *[kalman.iterate] * 20):
        point = ours.state.copy()
        jacobian, residuals = range_and_bearing_jacobian(point), measured - range_and_bearing(point)
        theirs = KalmanFilter(3, 2)
        theirs.x, theirs.P = prior.copy(), covariance.copy()
        theirs.update(residuals + jacobian @ point, np.diag(variances), jacobian)
        take(ours, jacobian, variances, residuals)
        np.testing.assert_allclose(ours.state, theirs.x, rtol=1e-9)
        np.testing.assert_allclose(ours.covariance, theirs.P, rtol=1e-8)
        states.append(ours.state.copy())

    def misfit(state):
        from_prior = np.linalg.solve(np.linalg.cholesky(covariance), state - prior)
        return [*from_prior, *(measured - range_and_bearing(state)) / np.sqrt(variances)]

    best = least_squares(misfit, prior, xtol=1e-14, ftol=1e-14).x
    assert np.abs(states[-1] - best).max() < 1e-6 < 0.1 < np.abs(states[0] - best).max()


def test_its_errors_are_as_large_as_it_says():
    rng, runs = np.random.default_rng(2), 400
    transition, noise = np.array([[1, 1], [0, 1.0]]), np.array([[1 / 3, 0.5], [0.5, 1]])
    rows, variances, total = np.array([[1.0, 0]]), np.array([4.0]), 0
    for _ in range(runs):
        truth, ours = rng.normal(size=2), Filter.starting_at([0, 0], np.eye(2))
        for push in rng.multivariate_normal([0, 0], noise, 10):
            truth = transition @ truth + push
            kalman.predict(ours, transition, noise)
            kalman.update(ours, rows, variances, rows @ (truth - ours.state) + 2 * rng.normal())
        total += (truth - ours.state) @ np.linalg.solve(ours.covariance, truth - ours.state)
    assert 0.005 < chi2.cdf(total, 2 * runs) < 0.995


def test_a_measurement_far_better_than_the_prior_keeps_its_digits():
    ours = Filter.starting_at([0, 0], [[1e-3, 2e-4], [2e-4, 1e-3]])
    kalman.update_covariance(ours, np.array([1.0, 0]), 6e-18)
    exact = Fraction(1e-3) * Fraction(6e-18) / (Fraction(1e-3) + Fraction(6e-18))
    assert ours.covariance[0, 0] == pytest.approx(float(exact), rel=1e-9, abs=0)


def test_a_perfect_measurement_of_a_known_state_changes_nothing():
    ours = Filter.starting_at([1, 2], np.diag([0, 1]))
    kalman.update(ours, np.array([[1.0, 0]]), np.zeros(1), np.ones(1))
    assert (ours.state.tolist(), ours.covariance.tolist()) == ([1, 2], [[0, 0], [0, 1]])
