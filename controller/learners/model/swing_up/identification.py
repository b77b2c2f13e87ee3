"""Identifying a pendulum on a base: each acceleration is regressed on the terms of its equation."""

import math
from collections.abc import Sequence

import numpy as np

from ....jit import source_of
from .coordinates import Coordinates
from .equations import OF_THE_BASE, OF_THE_POLE, Coefficient, right_hand_sides
from .fit import PendulumFit
from .motion import Actuator, Base, Motion
from .regression import Posterior, posterior, residuals, sparse_regression, unexplained

_FIRST_WINDOW_S, _WINDOWS_IN_A_SWING = 0.1, 7
_FEWEST_WINDOWS = 6
_ROUGH_ACTUATORS = Actuator(0), Actuator(1), Actuator(2, 0.3), Actuator(3, 0.7)
_LAGS = 0.0, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.87, 0.92
_DEAD_BANDS = 0.0, 0.02, 0.04, 0.07, 0.1, 0.14, 0.19, 0.25
# Factors on the residual: for a dead band; for a lag of 1, which can pass for the base's damping;
# and for each signal that a choice of base explains.
_DEAD_BAND, _LAG, _ONE_MORE_SIGNAL = 1.15, 1.3, 1 / 30
_REPEATS, _EXPLAINED = 0.9, 0.5  # of a signal's variance, and of the accelerations'
_TRIMMED = 0.95  # a quantile of the accelerations
_USUAL, _OUTLYING = 0.85, 4.0  # a quantile of the residuals, and a multiple of that
_SPREAD = 0.2  # of each coefficient: the prior for an episode's own machine
_TELLING = 0.05  # of the reach


def fit_pendulum(
    coordinates: Coordinates, recordings: Sequence[np.ndarray], max_delay: int
) -> PendulumFit | None:
    """None while there is too little to go on."""
    period_s, window_s, fit = coordinates.interface.period_s, _FIRST_WINDOW_S, None
    for _ in range(2):  # the second time, about upright, and with a window that suits the pole
        window = max(2 * round(window_s / period_s / 2) + 1, 3)
        kept = [rows for rows in recordings if len(rows) >= 2 * window + 2]
        if sum(map(len, kept)) < _FEWEST_WINDOWS * window:
            break
        fit = _fit(coordinates, kept, max_delay, window)
        coordinates = coordinates.turned(fit.upright * fit.has_gravity)
        swing_s = math.tau / max(fit.frequency, 1e-9)
        window_s = min(max(swing_s / _WINDOWS_IN_A_SWING, window_s / 3), 3 * window_s)
    return fit


def effect_in(fit: PendulumFit, recording: np.ndarray) -> float:
    """The command's effect in another recording, over that in the fit. NaN if the recording is too
    short, or its commands too small, to tell."""
    if len(recording) < 4 * fit.window:
        return math.nan
    motion = Motion(fit.coordinates, recording, fit.base, fit.window)
    if np.abs(fit.actuator.acting(motion.commands)).mean() < _TELLING:
        return math.nan
    weights = [*-fit.mean[OF_THE_BASE if fit.base else OF_THE_POLE], 1]
    driven, idle = (
        _Equations([motion], fit.base, actuator, fit.mean).rows(bool(fit.base))[0] @ weights
        for actuator in (fit.actuator, Actuator(dead_band=math.inf))
    )
    return float((idle - driven) @ idle / np.square(idle - driven).sum())


class _Equations:
    """The regressions for some episodes, and their latest solution."""

    def __init__(
        self, motions: Sequence[Motion], base: Base | None, actuator: Actuator, w: np.ndarray
    ) -> None:
        self.motions, self.has_base, self.actuator, self.w = motions, bool(base), actuator, w

    def rows(self, of_the_base: bool, actuator: Actuator | None = None) -> list[np.ndarray]:
        actuator = actuator or self.actuator
        if of_the_base:
            return [motion.base_rows(self.w, actuator) for motion in self.motions]
        return [motion.pole_rows(actuator) for motion in self.motions]

    def solve(self, iterations: int) -> list[tuple[np.ndarray, Posterior, list[np.ndarray]]]:
        """For each equation: its coefficients' indices, their posterior, and its rows."""
        found = {}
        for of_the_base in [False] + [True] * iterations * self.has_base:
            indices, rows = OF_THE_BASE if of_the_base else OF_THE_POLE, self.rows(of_the_base)
            pooled = sparse_regression(np.vstack(rows))
            is_first, self.w[indices] = not self.w[indices].any(), pooled.mean
            found[of_the_base] = indices, pooled, rows
            if of_the_base and is_first:
                self._correct_first_step()
        return [*found.values()]

    def _correct_first_step(self) -> None:
        """From 0 it finds each coefficient over the inertia. Take that of the hanging pole."""
        _, coupling, _, reaction, _ = source_of(right_hand_sides)(self.w, 0, -1, 0, 0, 0, 0, 0, 0)
        self.w[OF_THE_BASE] /= max(1 + reaction * coupling, 1)

    def residual(self, actuator: Actuator) -> float:
        """The sum of squares, of the equation that the command enters."""
        rows = np.vstack(self.rows(self.has_base, actuator))
        squares = unexplained(rows) * np.square(rows[:, -1]).sum()
        return squares * _DEAD_BAND ** bool(actuator.dead_band) * _LAG**actuator.lag

    def choose_actuator(self, max_delay: int) -> None:
        """By the least residual: the delay and the lag together, and then the dead band."""
        delays, latest = range(max_delay + 1), self.actuator
        timings = (latest._replace(delay=delay, lag=lag) for delay in delays for lag in _LAGS)
        best = min(timings, key=self.residual)
        self.actuator = min((best._replace(dead_band=it) for it in _DEAD_BANDS), key=self.residual)

    def trim(self) -> None:
        """Leave out the largest accelerations, among which a blow would decide the fit."""
        accelerations = [motion.rows(motion.accelerations) for motion in self.motions]
        largest = np.quantile(np.abs(np.vstack(accelerations)), _TRIMMED, axis=0)
        for motion, rows in zip(self.motions, accelerations, strict=True):
            motion.inliers[:] = (np.abs(rows) <= largest).all(axis=1)

    def drop_outliers(self) -> None:
        """Such as a lost sample or a blow leaves. What was trimmed comes back, unless it is one."""
        ends = np.cumsum([len(motion.inliers) for motion in self.motions])
        inliers = np.concatenate([motion.inliers for motion in self.motions])
        for motion in self.motions:
            motion.inliers[:] = True
        equations = [np.vstack(self.rows(of_the_base)) for of_the_base in {False, self.has_base}]
        for _ in range(3):
            sizes = np.abs([residuals(rows, inliers) for rows in equations])
            usual = np.quantile(sizes[:, inliers], _USUAL, axis=1, keepdims=True)
            inliers[:] = (sizes <= _OUTLYING * usual).all(axis=0)
        for motion, own in zip(self.motions, np.split(inliers, ends[:-1]), strict=True):
            motion.inliers = own


def _started(
    coordinates: Coordinates, recordings: Sequence[np.ndarray], base: Base | None, window: int
) -> _Equations:
    """With the pole's equation solved, and the best of a few actuators."""
    motions = [Motion(coordinates, rows, base, window) for rows in recordings]
    w = np.eye(len(Coefficient))[Coefficient.GAIN] * (base is None)
    equations = _Equations(motions, base, Actuator(), w)
    equations.trim()
    equations.solve(0)
    equations.actuator = min(_ROUGH_ACTUATORS, key=equations.residual)
    return equations


def _fit(
    coordinates: Coordinates, recordings: Sequence[np.ndarray], max_delay: int, window: int
) -> PendulumFit:
    base = _find_base(coordinates, recordings, window)
    equations = _started(coordinates, recordings, base, window)
    for has_outliers in True, False:
        equations.solve(2)
        equations.choose_actuator(max_delay)
        if has_outliers:
            equations.solve(1)
            equations.drop_outliers()
    solved, mean, motions = equations.solve(2), equations.w, equations.motions
    covariance, episodes = np.diag(0 * mean), np.tile(mean, (len(motions), 1))
    for indices, pooled, rows in solved:
        covariance[np.ix_(indices, indices)] = pooled.covariance
        episodes[:, indices] = [_own(pooled, item) for item in rows]
    readout = _readout(motions)
    if base:
        readout[base.signal] = np.eye(3)[1 + base.is_a_speed]
    parts = equations.actuator, mean, covariance, episodes, readout, motions
    return PendulumFit(coordinates, base, *parts)


def _own(pooled: Posterior, rows: np.ndarray) -> np.ndarray:
    """An episode's coefficients, shrunk towards those of all."""
    deviations = np.hypot(_SPREAD * pooled.mean, 3 * pooled.deviations)
    first = posterior(rows, pooled.mean, deviations, pooled.variance)
    return posterior(rows, pooled.mean, deviations, (first.variance * pooled.variance) ** 0.5).mean


def _readout(motions: Sequence[Motion]) -> np.ndarray:
    """A signal that repeats no state has a row of zeros."""
    X = np.vstack([motion.rows(motion.states.T[1:]) for motion in motions])
    Y = np.vstack([motion.rows(motion.offsets) for motion in motions])
    readout = np.zeros((Y.shape[1], X.shape[1]))
    for row, y in zip(readout, Y.T, strict=True):
        left = [unexplained(np.column_stack([x, y])) for x in X.T]
        if min(left) < 1 - _REPEATS:
            x = X[:, best := np.argmin(left)]
            row[best] = x @ y / (x @ x)
    return readout


def _find_base(
    coordinates: Coordinates, recordings: Sequence[np.ndarray], window: int
) -> Base | None:
    """The signal that the command accelerates, and whose acceleration swings the pole.

    Of several, the one that explains most of the others: so a position, rather than its rate.
    """
    repeats = _readout([Motion(coordinates, rows, None, window) for rows in recordings])
    found = []
    for index in np.flatnonzero(~repeats.any(axis=1)).tolist():
        for base in Base(index, False), Base(index, True):
            equations = _started(coordinates, recordings, base, window)
            left = sum(unexplained(np.vstack(equations.rows(it))) for it in (False, True))
            explained = _readout(equations.motions).any(axis=1).sum()
            found += [(left * _ONE_MORE_SIGNAL**explained, base)] * (left < 1 - _EXPLAINED)
    return min(found)[1] if found else None
