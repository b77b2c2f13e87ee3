"""Maximum likelihood from a Kalman filter's innovations, and the estimates' covariance.

cost = -2 log L = sum(e^2 / S + log S), over the innovations e and their variances S.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy

from .predictor import Predictor, Values
from .unknowns import Role, Unknown, noise_name

# The deviation of a Gaussian prior about each guess, in e-folds. It settles only what the log
# leaves open.
_PRIOR = {Role.UNCERTAIN: 2.0, Role.STATED: 0.5, Role.NUISANCE: 2.0, Role.NOISE: 10.0}
_DIFFERENCE = 1e-6
_COARSE_DIFFERENCE = 3e-3  # a plant that runs free may have events, or a solver of its own
_LONGEST_STEP, _LONGEST_NOISE_STEP = 0.7, 2.0
_CONVERGED = 0.2  # a fall in the cost that is not worth another step
_STEPS_TO_CATCH_UP = 10
_BLOCKS = 12


@dataclass(frozen=True)
class Innovations:
    errors: np.ndarray
    variances: np.ndarray

    @property
    def chi_square(self) -> float:
        with np.errstate(all="ignore"):
            return float(np.sum(self.errors**2 / self.variances))

    @property
    def cost(self) -> float:
        """Minus twice the log-likelihood. A change of 9 is three standard deviations."""
        cost = self.chi_square + float(np.sum(np.log(self.variances)))
        return cost if math.isfinite(cost) else math.inf


@dataclass(frozen=True)
class Solution:
    values: Values
    cost: float

    def __lt__(self, other: "Solution") -> bool:
        return self.cost < other.cost


@dataclass
class Likelihood:
    predictor: Predictor
    segments: Sequence[range]
    weights: np.ndarray | None = None  # of each innovation: its variance is divided by this
    counted: np.ndarray = field(init=False)  # for each row and signal

    def __post_init__(self) -> None:
        signals = self.predictor.samples.signals
        self.counted = np.zeros(signals.shape, bool)
        for segment in self.segments:
            self.counted[segment.start + 1 : segment.stop] = True
        self.counted &= np.isfinite(signals)

    def innovations(self, values: Values) -> Innovations:
        return self.innovations_of([values])[0]

    def innovations_of(self, trials: Sequence[Values]) -> list[Innovations]:
        """Far quicker than one at a time."""
        if not trials:
            return []
        signals, counted = self.predictor.samples.signals, np.flatnonzero(self.counted)
        predicted, variances = self.predictor.run_each(trials, self.segments, signals)
        pairs = zip(signals - predicted, variances, strict=True)
        weights = 1.0 if self.weights is None else self.weights
        return [Innovations(x.take(counted), sizes.take(counted) / weights) for x, sizes in pairs]

    def errors_of(self, trials: Sequence[Values]) -> np.ndarray:
        """Each trial's RMS innovation in each signal, where that of its noise has a weight of 1."""
        names, signal = self.predictor.samples.names, np.nonzero(self.counted)[1]
        counts = np.maximum(self.counted.sum(axis=0), 1)
        noises = [[values[noise_name(name)] for name in names] for values in trials]
        with np.errstate(all="ignore"):
            squares = [x.errors**2 / x.variances for x in self.innovations_of(trials)]
            sums = np.array([np.bincount(signal, item, len(names)) for item in squares])
            return np.nan_to_num(np.sqrt(sums / counts) * noises, nan=math.inf, posinf=math.inf)

    def maximise(
        self,
        values: Values,
        free: Sequence[Unknown],
        to_beat: float = math.inf,
        steps: int = 40,
        tolerance: float = _CONVERGED,
    ) -> Solution:
        """Fisher scoring with Levenberg-Marquardt damping: (J'J + d diag J'J) step = J'r.

        It gives up once it is too slow to reach `to_beat`. SciPy solves for each bounded step.
        Its `least_squares` does not serve for the whole: log S is no square, and a trust region
        stalls at the kinks of a plant that shifts gears.
        """
        x = np.array([item.coordinate(values[item.name]) for item in free])
        guesses = np.array([item.coordinate(item.guess) for item in free])
        low, high = np.reshape([item.bounds for item in free], (-1, 2)).T
        longest = np.array(
            [_LONGEST_NOISE_STEP if item.role == Role.NOISE else _LONGEST_STEP for item in free]
        )
        prior = _prior_root(free)

        def at(x: np.ndarray) -> tuple[Solution, Innovations]:
            moved = {**values} | {item.name: item.value(x[i]) for i, item in enumerate(free)}
            innovations = self.innovations(moved)
            penalty = float(np.sum((prior @ (x - guesses)) ** 2))
            return Solution(moved, innovations.cost + penalty), innovations

        (best, innovations), damping = at(x), 1e-6
        for _ in range(steps if free and best.cost < math.inf else 0):
            jacobian, residuals = self._linearised(best.values, free, innovations)
            q, r = np.linalg.qr(np.vstack([jacobian, prior]))
            target = np.r_[q.T @ np.r_[residuals, prior @ (guesses - x)], np.zeros(len(free))]
            box = np.maximum(low - x, -longest), np.minimum(high - x, longest)
            for _ in range(8):
                damped = np.vstack([r, np.diag(math.sqrt(damping) * np.linalg.norm(r, axis=0))])
                step = scipy.optimize.lsq_linear(damped, target, box, method="bvls").x
                trial, its_innovations = at(x + step)
                if trial.cost < best.cost:
                    break
                damping = max(10 * damping, 1e-3)
            else:
                break
            fall, x, damping = best.cost - trial.cost, x + step, damping / 30
            best, innovations = trial, its_innovations
            if fall < tolerance or innovations.cost - _STEPS_TO_CATCH_UP * fall > to_beat:
                break
        return Solution(best.values, innovations.cost)

    def information(self, values: Values, unknowns: Sequence[Unknown]) -> "Information":
        jacobian, residuals = self._linearised(values, unknowns, self.innovations(values))
        scores = (jacobian * residuals[:, None]).reshape(2, -1, len(unknowns)).sum(axis=0)
        blocks = np.array([block.sum(axis=0) for block in np.array_split(scores, _BLOCKS)])
        root = np.asarray(np.linalg.qr(jacobian, "r"))
        return Information(list(unknowns), root, blocks - blocks.mean(axis=0), blocks.sum(axis=0))

    def _linearised(
        self, values: Values, unknowns: Sequence[Unknown], innovations: Innovations
    ) -> tuple[np.ndarray, np.ndarray]:
        """J and r by forward differences, such that J'r is the score and J'J Fisher's information.

        Half of the rows are for the innovations' means, and then half for their variances.
        """
        deviations, columns = np.sqrt(innovations.variances), []
        size = _DIFFERENCE if self.predictor.states else _COARSE_DIFFERENCE
        steps, trials = [], []
        for item in unknowns:
            x = item.coordinate(values[item.name])
            steps.append(size if x + size < item.bounds[1] else -size)
            trials.append({**values, item.name: item.value(x + steps[-1])})
        for h, moved in zip(steps, self.innovations_of(trials), strict=True):
            with np.errstate(all="ignore"):
                of_means = (innovations.errors - moved.errors) / deviations
                of_variances = np.log(moved.variances / innovations.variances) / math.sqrt(2)
            columns.append(np.concatenate([of_means, of_variances]) / h)
        jacobian = np.nan_to_num(np.array(columns).T, posinf=0.0, neginf=0.0)
        normalised = innovations.errors / deviations
        return jacobian, np.r_[normalised, (normalised**2 - 1) / math.sqrt(2)]


@dataclass(frozen=True)
class Information:
    """Fisher's information on some unknowns near one solution, in their coordinates."""

    unknowns: list[Unknown]
    root: np.ndarray  # R, where the information is R'R
    scores: np.ndarray  # of each block of the log, less their mean
    score: np.ndarray  # of the whole log

    def covariance(self, free: Sequence[Unknown]) -> np.ndarray:
        """Posterior covariance, with all other unknowns fixed."""
        root = np.vstack([self.root[:, self._indices(free)], _prior_root(free)])
        inverse = np.linalg.inv(np.linalg.qr(root, "r"))
        return inverse @ inverse.T

    def standard_errors(self, free: Sequence[Unknown]) -> dict[str, float]:
        """The larger of Fisher's and the block sandwich estimator's, which allows a wrong model."""
        covariance = self.covariance(free)
        sandwich = np.sum((self.scores[:, self._indices(free)] @ covariance) ** 2, axis=0)
        variances = np.maximum(np.diag(covariance), sandwich * _BLOCKS / (_BLOCKS - 1))
        return dict(zip((item.name for item in free), np.sqrt(variances).tolist(), strict=True))

    def newton_step(self, free: Sequence[Unknown]) -> np.ndarray:
        return self.covariance(free) @ self.score[self._indices(free)]

    def _indices(self, free: Sequence[Unknown]) -> list[int]:
        names = [item.name for item in self.unknowns]
        return [names.index(item.name) for item in free]


def _prior_root(free: Sequence[Unknown]) -> np.ndarray:
    return np.diag([1 / _PRIOR[item.role] for item in free])
