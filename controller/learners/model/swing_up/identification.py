"""Inverse-dynamics identification of a pendulum on a base.

Each acceleration is regressed on the terms of its equation. Both sides pass the same window, which
is the weak form: no encoder is differenced twice by itself.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ....jit import source_of
from .coordinates import Coordinates
from .equations import OF_THE_BASE, OF_THE_POLE, Coefficient, right_hand_sides
from .regression import Posterior, posterior, sparse_regression

_FIRST_WINDOW_S, _WINDOWS_IN_A_SWING = 0.1, 7
_LAGS = 0.0, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.87, 0.92
_DEAD_BANDS = 0.0, 0.02, 0.04, 0.07, 0.1, 0.14, 0.19, 0.25
_WORTH_A_DEAD_BAND = 0.85  # of the residual
_REPEATS, _EXPLAINED = 0.9, 0.5  # of a signal's variance, and of an acceleration's
_REPEATED = 30.0  # what it is worth, as a factor on the residual, to explain one more signal
_FEWEST_ROWS = 12
_TELLING = 0.05  # of the reach
_USUAL, _OUTLYING = 0.85, 4.0  # a quantile of the residuals, and a multiple of that
_SPREAD = 0.2  # of each coefficient: the prior for an episode's own machine


class Actuator(NamedTuple):
    """e[k] = lag e[k-1] + (1 - lag) (u[k - delay], less the dead band)."""

    delay: int = 0
    lag: float = 0.0
    dead_band: float = 0.0

    def acting(self, commands: np.ndarray) -> np.ndarray:
        beyond = np.sign(commands) * (np.abs(commands) - self.dead_band).clip(0)
        length = 1 + (math.ceil(math.log(1e-4, self.lag)) if self.lag else 0)
        response = np.pad((1 - self.lag) * self.lag ** np.arange(length), (self.delay, 0))
        return np.convolve(beyond, response)[: len(commands)]


_ROUGH_ACTUATORS = Actuator(0), Actuator(2), Actuator(3, 0.7)


class Base(NamedTuple):
    index: int  # among the other signals
    is_a_speed: bool


class Motion:
    """One episode's states and accelerations, at each sample but the first and the last."""

    def __init__(
        self, coordinates: Coordinates, trace: np.ndarray, base: Base | None, window: int
    ) -> None:
        h, self.window = coordinates.interface.period_s, window
        angles, offsets = coordinates.angles(trace), coordinates.offsets(trace)
        self.recording = trace
        self.inliers: slice | np.ndarray = slice(None)  # of the rows
        self.commands, self.offsets = coordinates.commands(trace), offsets[:, 1:-1]
        self.angle, self.rate = angles[1:-1], _slopes(angles, window) / h
        self.pole_acceleration = np.diff(angles, 2) / h**2
        self.position = self.speed = np.zeros(len(self.angle))
        self.base_acceleration: np.ndarray | None = None
        if base and base.is_a_speed:
            speeds = offsets[base.index]
            self.speed, self.base_acceleration = speeds[1:-1], (speeds[2:] - speeds[:-2]) / (2 * h)
        elif base:
            positions = offsets[base.index]
            self.position, self.speed = positions[1:-1], _slopes(positions, window) / h
            self.base_acceleration = np.diff(positions, 2) / h**2

    @property
    def states(self) -> np.ndarray:
        return np.column_stack([self.angle, self.rate, self.position, self.speed])

    def rows(self, actuator: Actuator) -> tuple[np.ndarray, np.ndarray]:
        """For the pole and for the base: a column for each coefficient, then the acceleration."""
        acting = actuator.acting(self.commands)
        command = self.filtered((acting[:-2] + acting[1:-1]) / 2)
        pole, base, per_command = self._terms
        if self.base_acceleration is None:
            pole = pole + self.filtered(per_command * (acting[:-2] + acting[1:-1]) / 2).T
        base = base.copy()
        base[:, 0] = command
        return pole[self.inliers], base[self.inliers]

    def filtered(self, values: np.ndarray) -> np.ndarray:
        """By a Hann window along the last axis, at steps that leave little overlap."""
        window = np.hanning(self.window + 2)[1:-1]
        windows = sliding_window_view(values, self.window, axis=-1)
        return windows[..., :: max(self.window // 3, 1), :] @ (window / window.sum())

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows without the command, and the pole's for a unit of the base's acceleration."""
        units = np.eye(len(Coefficient))[..., np.newaxis]
        signs = [np.tanh(30 * item / (item.std() + 1e-30)) for item in (self.rate, self.speed)]
        torque, coupling, force, reaction, inertia = source_of(right_hand_sides)(
            units, np.sin(self.angle), np.cos(self.angle), *self.states.T[1:], 0, *signs
        )
        alpha = self.pole_acceleration
        a = 0 * alpha if self.base_acceleration is None else self.base_acceleration
        pole = np.vstack([(torque + coupling * a)[OF_THE_POLE], alpha])
        base = np.vstack([(force + reaction * alpha + inertia * a)[OF_THE_BASE], a])
        per_command = np.vstack([coupling[OF_THE_POLE], 0 * a])
        return self.filtered(pole).T, self.filtered(base).T, per_command


@dataclass(frozen=True)
class PendulumFit:
    coordinates: Coordinates
    base: Base | None
    actuator: Actuator
    mean: np.ndarray  # of the coefficients
    covariance: np.ndarray
    episodes: np.ndarray  # the coefficients of each episode's own machine
    # Each of the other signals, less its centre, from the angle's rate, the position and the speed.
    readout: np.ndarray
    motions: Sequence[Motion]

    @property
    def frequency(self) -> float:
        """Of small swings with the base held, in rad/s."""
        return math.hypot(self.mean[Coefficient.GRAVITY], self.mean[Coefficient.TILT]) ** 0.5

    @property
    def upright(self) -> float:
        """In radians from the target."""
        return math.atan2(-self.mean[Coefficient.TILT], self.mean[Coefficient.GRAVITY])

    def steps_in(self, swings: float) -> int:
        return max(
            round(swings * math.tau / self.frequency / self.coordinates.interface.period_s), 2
        )

    def answer_in(self, recording: np.ndarray) -> float:
        """The command's effect in another recording, over that in the fit. NaN if it is too short,
        or the command too small, to tell."""
        window = self.motions[0].window
        if len(recording) < 4 * window:
            return math.nan
        motion, is_base = Motion(self.coordinates, recording, self.base, window), bool(self.base)
        w = self.mean[OF_THE_BASE if is_base else OF_THE_POLE]
        X, y = _sides(motion.rows(self.actuator)[is_base])
        idle = _sides(motion.rows(Actuator(dead_band=math.inf))[is_base])[0] @ w
        effect = X @ w - idle
        is_telling = np.abs(motion.commands).mean() > _TELLING + self.actuator.dead_band
        return float(effect @ (y - idle) / (effect @ effect)) if is_telling else math.nan

    def certainty(self, *coefficients: Coefficient) -> float:
        """The largest of these, in its standard deviations."""
        deviations = np.sqrt(np.diag(self.covariance)) + 1e-300
        return float((np.abs(self.mean) / deviations)[[*coefficients]].max())


def fit_pendulum(
    coordinates: Coordinates, traces: Sequence[np.ndarray], max_delay: int
) -> PendulumFit | None:
    """None while there is too little to go on."""
    period_s, window_s, fit = coordinates.interface.period_s, _FIRST_WINDOW_S, None
    for _ in range(2):  # the second time, with a window that suits the pole
        window = max(2 * round(window_s / period_s / 2) + 1, 3)
        kept = [trace for trace in traces if len(trace) >= 2 * window + 2]
        if sum(map(len, kept)) < _FEWEST_ROWS * window / 2 or not kept:
            break
        fit = _fit(coordinates, kept, max_delay, window)
        swing_s = math.tau / max(fit.frequency, 1e-9)
        window_s = min(max(swing_s / _WINDOWS_IN_A_SWING, window_s / 3), 3 * window_s)
    return fit


def textbook_fit(coordinates: Coordinates) -> tuple[PendulumFit, list[np.ndarray]]:
    """Of a pole on a motor, and a recording of nothing: enough to compile with."""
    mean, recording = (
        np.zeros(len(Coefficient)),
        np.zeros((8, len(coordinates.interface.signals) + 1)),
    )
    mean[[Coefficient.GRAVITY, Coefficient.AXIAL_COUPLING]] = (
        0.01 / coordinates.interface.period_s**2
    )
    mean[Coefficient.GAIN] = 1.0
    readout, motions = (
        np.zeros((len(coordinates.others), 3)),
        [Motion(coordinates, recording, None, 3)],
    )
    parts = mean, np.diag(0 * mean), mean[np.newaxis], readout, motions
    return PendulumFit(coordinates, None, Actuator(), *parts), [recording]


def _fit(
    coordinates: Coordinates, traces: Sequence[np.ndarray], max_delay: int, window: int
) -> PendulumFit:
    base = _find_base(coordinates, traces, window)
    motions = [Motion(coordinates, trace, base, window) for trace in traces]
    actuator = _find_actuator(motions, base, max_delay)
    if _drop_outliers(motions, base, actuator):
        actuator = _find_actuator(motions, base, max_delay)
    mean, covariance = np.zeros(len(Coefficient)), np.zeros((len(Coefficient),) * 2)
    mean[Coefficient.GAIN] = 1.0
    episodes = np.tile(mean, (len(motions), 1))
    by_equation = zip(*(motion.rows(actuator) for motion in motions), strict=True)
    for indices, rows in zip(
        [OF_THE_POLE, OF_THE_BASE][: 1 + bool(base)], by_equation, strict=False
    ):
        pooled = sparse_regression(*_sides(np.vstack(rows)))
        mean[indices], covariance[np.ix_(indices, indices)] = pooled.mean, pooled.covariance
        episodes[:, indices] = [_own(pooled, item) for item in rows]
    readout = _readout(motions)
    if base:
        readout[base.index] = np.eye(3)[1 + base.is_a_speed]
    return PendulumFit(coordinates, base, actuator, mean, covariance, episodes, readout, motions)


def _sides(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return rows[:, :-1], rows[:, -1]


def _own(pooled: Posterior, rows: np.ndarray) -> np.ndarray:
    deviations = np.hypot(_SPREAD * pooled.mean, 3 * pooled.deviations)
    first = posterior(*_sides(rows), pooled.mean, deviations, pooled.variance)
    variance = (first.variance * pooled.variance) ** 0.5
    return posterior(*_sides(rows), pooled.mean, deviations, variance).mean


def _residuals(rows: np.ndarray, fitted: slice | np.ndarray = slice(None)) -> np.ndarray:
    """Of least squares for the last column on those rows, over that column's norm."""
    scaled = rows / (np.linalg.norm(rows, axis=0) + 1e-300)
    X, y = _sides(scaled[fitted])
    return scaled @ [*-np.linalg.solve(X.T @ X + 1e-9 * np.eye(X.shape[1]), X.T @ y), 1]


def _unexplained(rows: np.ndarray) -> float:
    """The fraction of the last column's square that the others leave."""
    return float(np.square(_residuals(rows)).sum()) if rows[:, -1].any() else 1.0


def _drop_outliers(motions: Sequence[Motion], base: Base | None, actuator: Actuator) -> bool:
    """Such as a lost sample or a knock leaves. True if there were any."""
    pole, others = zip(*(motion.rows(actuator) for motion in motions), strict=True)
    equations = [np.vstack(pole), np.vstack(others)][: 1 + bool(base)]
    inliers = np.ones(len(equations[0]), bool)
    for _ in range(3):
        sizes = np.abs([_residuals(rows, inliers) for rows in equations])
        usual = np.quantile(sizes[:, inliers], _USUAL, axis=1, keepdims=True)
        inliers = (sizes <= _OUTLYING * usual).all(axis=0)
    for motion, own in zip(motions, np.split(inliers, np.cumsum([*map(len, pole)])), strict=False):
        motion.inliers = own
    return not inliers.all()


def _residual(motions: Sequence[Motion], base: Base | None, actuator: Actuator) -> float:
    """Of the equation that the command enters."""
    return _unexplained(np.vstack([motion.rows(actuator)[bool(base)] for motion in motions]))


def _readout(motions: Sequence[Motion]) -> np.ndarray:
    """A signal that repeats no state has a row of zeros."""
    X = np.vstack([motion.filtered(motion.states.T[1:]).T for motion in motions])
    Y = np.vstack([motion.filtered(motion.offsets).T for motion in motions])
    readout = np.zeros((Y.shape[1], X.shape[1]))
    for row, y in zip(readout, Y.T, strict=True):
        left = [_unexplained(np.column_stack([x, y])) for x in X.T]
        if min(left) < 1 - _REPEATS:
            x = X[:, best := np.argmin(left)]
            row[best] = x @ y / (x @ x)
    return readout


def _find_base(coordinates: Coordinates, traces: Sequence[np.ndarray], window: int) -> Base | None:
    """The signal that the command accelerates, and whose acceleration swings the pole.

    Of several, the one that explains most of the others: so a position, rather than its rate.
    """
    repeats = _readout([Motion(coordinates, trace, None, window) for trace in traces]).any(axis=1)
    found = []
    for index in np.flatnonzero(~repeats).tolist():
        for base in Base(index, False), Base(index, True):
            motions = [Motion(coordinates, trace, base, window) for trace in traces]
            of_the_base = min(_residual(motions, base, actuator) for actuator in _ROUGH_ACTUATORS)
            left = of_the_base + _unexplained(np.vstack([m.rows(Actuator())[0] for m in motions]))
            explained = _readout(motions).any(axis=1).sum()
            found += [(left / _REPEATED**explained, base)] * (left < 1 - _EXPLAINED)
    return min(found)[1] if found else None


def _find_actuator(motions: Sequence[Motion], base: Base | None, max_delay: int) -> Actuator:
    """By the least residual: the delay and the lag together, and then the dead band."""

    def residual(actuator: Actuator) -> float:
        worth = _WORTH_A_DEAD_BAND if actuator.dead_band else 1.0
        return _residual(motions, base, actuator) / worth

    best = min((Actuator(d, lag) for d in range(max_delay + 1) for lag in _LAGS), key=residual)
    return min((best._replace(dead_band=width) for width in _DEAD_BANDS), key=residual)


def _slopes(values: np.ndarray, window: int) -> np.ndarray:
    """Savitzky and Golay's, of a cubic, for each sample but the first and the last."""
    half = max(window // 2, 2)
    weights = np.linalg.pinv(np.vander(np.arange(-half, half + 1.0), 4, increasing=True))[1]
    padded = np.pad(values, half - 1, "reflect", reflect_type="odd")
    return np.correlate(padded, weights)
