"""How well some values explain a log, the values that explain it best, and how sure those are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .simulator import Simulator, Values
from .unknowns import Role, Unknown

# How far each kind of number is expected to lie from its guess, in e-folds. That settles only
# what the log leaves open.
LEEWAY = {Role.SOUGHT: 2.0, Role.STATED: 0.5, Role.PASSING: 2.0, Role.NOISE: 10.0}
_NUDGE = 1e-6
_COARSE_NUDGE = 3e-3  # a plant that hides its state may also have events, or a solver of its own
_LONGEST_STEP = {Role.NOISE: 2.0}
_SETTLED = 0.2  # a gain in the cost that is not worth another step
_HOPEFUL_STEPS = 10
_BLOCKS = 12


@dataclass(frozen=True)
class Errors:
    """Of each measured value."""

    errors: np.ndarray
    variances: np.ndarray

    @property
    def scaled(self) -> np.ndarray:
        return self.errors / np.sqrt(self.variances)

    @property
    def squares(self) -> float:
        with np.errstate(all="ignore"):
            return float(np.sum(self.errors**2 / self.variances))

    @property
    def cost(self) -> float:
        """Minus twice the log-likelihood. A change of 9 is three standard deviations."""
        cost = self.squares + float(np.sum(np.log(self.variances)))
        return cost if math.isfinite(cost) else math.inf


@dataclass(frozen=True)
class Solution:
    values: Values
    cost: float

    def __lt__(self, other: "Solution") -> bool:
        return self.cost < other.cost


@dataclass
class Likelihood:
    simulator: Simulator
    stretches: Sequence[range]
    signals: np.ndarray
    counted: np.ndarray = field(init=False)  # for each row and signal

    def __post_init__(self) -> None:
        self.counted = np.zeros(self.signals.shape, bool)
        for stretch in self.stretches:
            self.counted[stretch.start + 1 : stretch.stop] = True
        self.counted &= np.isfinite(self.signals)

    def errors(self, values: Values) -> Errors:
        expected, variances = self.simulator.run(values, self.stretches, self.signals)
        return Errors((self.signals - expected)[self.counted], variances[self.counted])

    def solve(
        self, values: Values, free: Sequence[Unknown], to_beat: float = math.inf, steps: int = 40
    ) -> Solution:
        """Levenberg and Marquardt's method, with Fisher's information for the curvature.

        It gives up once it is too slow to reach `to_beat`.
        """
        from scipy.optimize import lsq_linear

        places = np.array([item.place(values[item.name]) for item in free])
        guesses = np.array([item.place(item.guess) for item in free])
        ends = np.array([[item.place(item.low), item.place(item.high)] for item in free]).T
        longest = np.array([_LONGEST_STEP.get(item.role, 0.7) for item in free])
        pull = np.array([1 / LEEWAY[item.role] for item in free])

        def at(places: np.ndarray) -> tuple[Solution, Errors]:
            moved = {item.name: item.value(x) for item, x in zip(free, places, strict=True)}
            errors = self.errors({**values, **moved})
            cost = errors.cost + float(np.sum((pull * (places - guesses)) ** 2))
            return Solution({**values, **moved}, cost), errors

        (best, errors), damping = at(places), 1e-6
        for _ in range(steps if free and best.cost < math.inf else 0):
            slopes, misses = self._slopes(best.values, free, errors)
            rotation, triangle = np.linalg.qr(np.vstack([slopes, np.diag(pull)]))
            target = rotation.T @ np.r_[misses, pull * (guesses - places)]
            box = np.maximum(ends[0] - places, -longest), np.minimum(ends[1] - places, longest)
            for _ in range(8):
                brake = np.diag(math.sqrt(damping) * np.linalg.norm(triangle, axis=0))
                system = np.vstack([triangle, brake]), np.r_[target, np.zeros(len(free))]
                step = lsq_linear(*system, box, method="bvls").x
                trial, its_errors = at(places + step)
                if trial.cost < best.cost:
                    break
                damping = max(10 * damping, 1e-3)
            else:
                break
            gain, places, damping = best.cost - trial.cost, places + step, damping / 30
            best, errors = trial, its_errors
            if gain < _SETTLED or errors.cost - _HOPEFUL_STEPS * gain > to_beat:
                break
        return Solution(best.values, errors.cost)

    def evidence(self, values: Values, unknowns: Sequence[Unknown]) -> "Evidence":
        slopes, misses = self._slopes(values, unknowns, self.errors(values))
        scores = (slopes * misses[:, None]).reshape(2, -1, len(unknowns)).sum(axis=0)
        blocks = np.array([block.sum(axis=0) for block in np.array_split(scores, _BLOCKS)])
        root = np.asarray(np.linalg.qr(slopes, "r"))
        return Evidence(list(unknowns), root, blocks - blocks.mean(axis=0))

    def _slopes(
        self, values: Values, unknowns: Sequence[Unknown], errors: Errors
    ) -> tuple[np.ndarray, np.ndarray]:
        """A linear least-squares problem for the step: rows for the errors, then their sizes."""
        scaled, columns = errors.scaled, []
        size = _NUDGE if self.simulator.states else _COARSE_NUDGE
        for item in unknowns:
            place = item.place(values[item.name])
            nudge = size if place + size < item.place(item.high) else -size
            moved = self.errors({**values, item.name: item.value(place + nudge)})
            with np.errstate(all="ignore"):
                nearer = (errors.errors - moved.errors) / np.sqrt(errors.variances)
                wider = np.log(moved.variances / errors.variances) / math.sqrt(2)
            columns.append(np.r_[nearer, wider] / nudge)
        slopes = np.nan_to_num(np.array(columns).T, posinf=0.0, neginf=0.0)
        return slopes, np.r_[scaled, (scaled**2 - 1) / math.sqrt(2)]


@dataclass(frozen=True)
class Evidence:
    """What a log says of some unknowns near one solution, in terms of their places."""

    unknowns: list[Unknown]
    root: np.ndarray  # of Fisher's information
    blocks: np.ndarray  # how hard each part of the log pulls at each unknown

    def covariance(self, free: Sequence[Unknown]) -> np.ndarray:
        """With all others held."""
        pull = np.diag([1 / LEEWAY[item.role] for item in free])
        inverse = np.linalg.inv(np.linalg.qr(np.vstack([self.root[:, self._of(free)], pull]), "r"))
        return inverse @ inverse.T

    def deviations(self, free: Sequence[Unknown]) -> dict[str, float]:
        """By theory, or by how much the parts of the log disagree, whichever is more.

        The first assumes that the model is right, and the second does not.
        """
        covariance = self.covariance(free)
        scatter = np.sum((self.blocks[:, self._of(free)] @ covariance) ** 2, axis=0)
        variances = np.maximum(np.diag(covariance), scatter * _BLOCKS / (_BLOCKS - 1))
        return dict(zip((item.name for item in free), np.sqrt(variances).tolist(), strict=True))

    def _of(self, free: Sequence[Unknown]) -> list[int]:
        names = [item.name for item in self.unknowns]
        return [names.index(item.name) for item in free]
