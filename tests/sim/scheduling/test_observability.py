"""Filters that no schedule can help are refused before training, and no others."""

import numpy as np
import pytest

from rigloop.controller import InputError
from rigloop.sim import load_task, parse_task, train
from tests.filters import WHEEL, tracker

WALKS, CHAIN, EYE = np.eye(2), [[1, 1], [0, 1]], np.eye(2)
FIRST, DIFFERENCE = np.diag([1, 0]), [[1, -1], [-1, 1]]
PUSHED = [[0.25, 0.5], [0.5, 1]]
TURN = [[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, 1]]


def filter_task(A, W, L, C, keys="", units=None):
    u = np.resize(units or 1.0, len(A))
    both = np.outer(u, u)
    matrices = {"A": A * u[:, None] / u, "W": W * both, "P0": np.diag(u**2), "L": L / both}
    text = "".join(f"{name} = {matrix.tolist()}\n" for name, matrix in matrices.items())
    sensor = f"sensors = [{{ C = {(C / u).tolist()}, R = 1, cost = 1 }}]"
    return parse_task(f"duration_s = 50\n[plant]\nmodel = 'kalman'\n{keys}\n{text}{sensor}")


@pytest.mark.parametrize("units", [None, [3e-7, 7e6]])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((WALKS, EYE, EYE, [1, 0]), "observe x2, so"),
        ((WALKS, EYE, EYE, [1, 0], "budget = 9"), "observe x2, so"),
        ((WALKS, EYE, EYE, [0, 0]), "observe x1, x2, so"),
        ((WALKS, EYE, FIRST, [1, -1]), "observe x1, so"),
        ((CHAIN, PUSHED, FIRST, [0, 1]), "observe x1, so"),
        ((CHAIN, 0 * EYE, FIRST, [0, 0]), "observe x1, so"),
        ((np.diag([1, 1.5]), FIRST, EYE, [1, 0]), "observe x2, so"),
        ((TURN, np.eye(3), np.eye(3), [0, 0, 1]), "observe x1, x2, so"),
        ((WALKS, EYE, DIFFERENCE, [1, -1]), "mixture of x1, x2 .* whole_covariance = true"),
    ],
)
def test_an_error_that_grows_unseen_is_named(given, message, units):
    with pytest.raises(InputError, match=message):
        train(filter_task(*given, units=units))


@pytest.mark.parametrize("units", [None, [3e-7, 7e6]])
@pytest.mark.parametrize(
    "given",
    [
        ([[1, 1e-9], [0, 1]], EYE, EYE, [1, 0]),  # weakly observable
        (np.diag([1, 0.999]), EYE, EYE, [1, 0]),  # unseen, but stable
        (WALKS, FIRST, EYE, [1, 0]),  # an unseen constant
        (WALKS, FIRST, EYE, [1, -1]),  # a constant bias of the sensor
        (WALKS, EYE, FIRST, [1, 0]),  # unseen, and of no cost
        (TURN, np.diag([0, 0, 1]), np.diag([1, 0, 1]), [0, 0, 1]),  # an oscillation without noise
        (CHAIN, PUSHED, FIRST, [0, 1], "budget = 9"),  # dead reckoning, for a limited time
        (WALKS, EYE, DIFFERENCE, [1, -1], "whole_covariance = true"),
    ],
)
def test_an_error_that_stays_bounded_or_does_not_matter_is_allowed(given, units):
    assert filter_task(*given, units=units).check_learnable() is None


@pytest.mark.parametrize("name", ["scalar", "satellite", "satellite-gyro", "budget", "athans"])
def test_the_built_in_filters_are_allowed(name):
    assert load_task(name).check_learnable() is None


def test_a_sensor_that_the_command_never_uses_does_not_count():
    with pytest.raises(InputError, match="no sensor can observe x1"):
        train(tracker(more=WHEEL, first="command.levels = [0, 2]\n"))
