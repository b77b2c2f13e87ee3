"""A step of a Kalman filter, against FilterPy's."""

import json
import time

import numpy as np

from rigloop.controller import kalman
from rigloop.controller.jit import Floats, FloatTable, kernel

from .table import faster, from_peer


@kernel
def filter_steps(
    state: kalman.Filter,
    transition: FloatTable,
    noise: FloatTable,
    rows: FloatTable,
    variances: Floats,
    residuals: Floats,
    steps: int,
) -> None:
    for _ in range(steps):
        kalman.predict(state, transition, noise)
        for row in range(len(rows)):
            residuals[row] = 0.0
            for column in range(len(state.state)):
                residuals[row] -= rows[row, column] * state.state[column]
        kalman.update(state, rows, variances, residuals)


def rows(bench):
    """Seven states and three measurements, with dense matrices."""
    random, steps, times_s = np.random.default_rng(0), 20_000, []
    transition = 0.9 * np.eye(7) + 0.02 * random.standard_normal((7, 7))
    noise, rows, variances = 0.1 * np.eye(7), random.standard_normal((3, 7)), np.ones(3)
    state = kalman.Filter.starting_at(np.zeros(7), np.eye(7))
    for _ in range(9):
        started_s = time.process_time()
        filter_steps(state, transition, noise, rows, variances, np.zeros(3), steps)
        times_s.append((time.process_time() - started_s) / steps)
    given = {"F": transition, "Q": noise, "H": rows, "R": np.diag(variances)}
    theirs = from_peer("filter_filterpy", json.dumps({k: v.tolist() for k, v in given.items()}))
    assert np.allclose(theirs["covariance"], state.covariance)
    yield faster("A step of a seven-state filter", min(times_s), "FilterPy", theirs["step_s"], 30)
