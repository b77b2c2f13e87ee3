"""A mixed-effects fit: each episode has parameters of its own, drawn about a common mean.

Fisher scoring with Levenberg-Marquardt damping finds the most probable ones, and EM their spread.
Were all episodes given one machine, their differences would pass for noise and for hidden states.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .canonical_form import CanonicalForm
from .likelihood import Data, Likelihood, likelihood

_ITERATIONS = 30
_TOLERANCE, _TOLERANCE_PER_SAMPLE = 0.2, 2e-4  # of the log likelihood
_LEAST_DAMPING, _FIRST_DAMPING, _MOST_DAMPING = 1e-8, 1e-4, 10.0
_NOISE_REACH = 1.0  # of a logarithm, in one iteration
_EARLY = 0.02  # samples: the prior's width below a delay of 0
_USUAL_SPREAD, _USUAL_SPREAD_EPISODES = 0.15, 2  # of a coefficient, and what that guess is worth


@dataclass(frozen=True)
class Estimate:
    form: CanonicalForm
    is_free: np.ndarray  # of each parameter; the others keep their value
    mean: np.ndarray
    episodes: np.ndarray  # a row of parameters for each
    spread: np.ndarray  # the standard deviation of each, between episodes
    errors: np.ndarray  # the standard errors of the mean
    misfit: float = np.inf  # the negative logarithm of the evidence, by Laplace's approximation
    innovations: np.ndarray | None = None  # the RMS of each output's

    @classmethod
    def starting_at(cls, form: CanonicalForm, is_free: np.ndarray, mean: np.ndarray) -> "Estimate":
        return cls(form, is_free, mean, np.zeros((0, len(mean))), 0 * mean, 0 * mean)

    def fixing(self, is_fixed: np.ndarray, values: np.ndarray) -> "Estimate":
        mean, episodes = (np.where(is_fixed, values, rows) for rows in (self.mean, self.episodes))
        return replace(self, is_free=self.is_free & ~is_fixed, mean=mean, episodes=episodes)


class _Step(NamedTuple):
    mean: np.ndarray
    episodes: np.ndarray
    variances: np.ndarray  # of each episode's parameters, given the mean
    information: np.ndarray  # of the mean
    complexity: float  # what Laplace's approximation adds to the misfit


def estimate(
    start: Estimate, data: Data, is_one_machine: bool, iterations: int = _ITERATIONS
) -> Estimate:
    """Where it is one machine, only the constants and the noise vary. Raises LinAlgError."""
    form, free = start.form, np.flatnonzero(start.is_free)
    mean, episodes, count = start.mean, start.episodes, len(data.recordings)
    if len(episodes) != count:
        episodes = np.tile(mean, (count, 1))
    spread = np.maximum(start.spread, _usual_spread(form, mean, is_one_machine))
    point, damping = likelihood(form, data, episodes, free), _FIRST_DAMPING
    tolerance = _TOLERANCE + _TOLERANCE_PER_SAMPLE * data.samples

    def misfit(point: Likelihood, mean: np.ndarray, episodes: np.ndarray) -> float:
        scores = ((episodes - mean) / spread)[:, free]
        return point.values.sum() + np.square(scores).sum() / 2 + _prior(form, mean)[0][free].sum()

    for _ in range(iterations):
        step = _step(form, free, point, mean, episodes, spread, damping)
        tried = likelihood(form, data, step.episodes, free)
        gain = misfit(point, mean, episodes) - misfit(tried, step.mean, step.episodes)
        if gain > 0 and np.isfinite(tried.informations).all():
            point, mean, episodes = tried, step.mean, step.episodes
            usual = _USUAL_SPREAD_EPISODES * _usual_spread(form, mean, is_one_machine) ** 2
            squares = (np.square(episodes - mean) + step.variances).sum(axis=0)
            spread = np.sqrt((squares + usual) / (count + _USUAL_SPREAD_EPISODES))
            damping = max(damping / 10, _LEAST_DAMPING)
            if gain < tolerance:
                break
        elif (damping := max(10 * damping, _FIRST_DAMPING)) > _MOST_DAMPING:
            break
    step, errors = _step(form, free, point, mean, episodes, spread, 0.0), 0 * mean
    errors[free] = np.sqrt(np.abs(np.linalg.inv(step.information).diagonal()))
    total = misfit(point, mean, episodes) + step.complexity
    if not np.isfinite(total):
        raise np.linalg.LinAlgError("the likelihood is not finite")
    innovations = np.sqrt(point.squares.sum(axis=0) / data.samples)
    return Estimate(form, start.is_free, mean, episodes, spread, errors, total, innovations)


def _step(
    form: CanonicalForm,
    free: np.ndarray,
    point: Likelihood,
    mean: np.ndarray,
    episodes: np.ndarray,
    spread: np.ndarray,
    damping: float,
) -> _Step:
    """Newton's, with each episode's own parameters eliminated by a Schur complement."""
    _, slopes, curvatures = (part[free] for part in _prior(form, mean))
    # Scoring overshoots in a variance or a delay that is far out, so those are damped more.
    reach = form.filled(*[np.inf] * 4, form.pace, *[_NOISE_REACH] * 3).flat()[free]
    extra = damping * point.informations.diagonal(axis1=1, axis2=2)
    extra = extra + bool(damping) * np.abs(point.gradients.mean(axis=0)) / reach
    identity = np.eye(len(free))
    H, scales = point.informations + extra[..., np.newaxis] * identity, spread[free]
    g = point.gradients[..., np.newaxis] - H @ (episodes - mean)[:, free, np.newaxis]
    precisions = identity + H * np.outer(scales, scales)
    covariances = np.linalg.inv(precisions) * np.outer(scales, scales)
    kept = identity - H @ covariances
    information = (kept @ H).sum(axis=0) + np.diag(curvatures)
    shift = -np.linalg.solve(information, (kept @ g).sum(axis=0)[:, 0] + slopes)
    own = -(covariances @ (g + H @ shift[:, np.newaxis]))[..., 0]

    moves = (mean[free] + shift + own - episodes[:, free]).clip(-reach, reach)
    mean, episodes, variances = mean.copy(), episodes.copy(), np.zeros(episodes.shape)
    mean[free] += shift.clip(-reach, reach)
    episodes[:, free] += moves
    variances[:, free] = covariances.diagonal(axis1=1, axis2=2)
    widths = _prior_widths(form)[free]
    complexity = np.linalg.slogdet(precisions)[1].sum()
    complexity += np.linalg.slogdet(information * np.outer(widths, widths))[1]
    return _Step(mean, episodes, variances, information, complexity / 2)


def _prior_widths(form: CanonicalForm) -> np.ndarray:
    widths = form.filled(1.0, 0.1, 1.0, 0.03, 2 * form.pace, 4.0, 4.0, 4.0)
    widths.gains[form.ends] = 3.0
    return widths.flat()


def _prior(form: CanonicalForm, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each parameter's negative log density, its slope, and a curvature that bounds it.

    It holds what the data leave open near zero. Cauchy's tails let them show a machine to be far
    faster than usual. Friction's are normal, or a false one and a negative damping would cancel.
    """
    widths, values = _prior_widths(form), mean - form.filled(0, 0, 0, 0, 0, -7, -4, -7).flat()
    is_heavy = form.filled(1, 1, 1, 0, 1, 0, 0, 0).flat() > 0
    is_early = form.filled(0, 0, 0, 0, 1, 0, 0, 0).flat() * mean < 0
    is_heavy, widths = is_heavy & ~is_early, np.where(is_early, _EARLY, widths)
    squares = np.square(values / widths)
    curvatures = np.where(is_heavy, 2 / (1 + squares), 1) / widths**2
    return np.where(is_heavy, np.log1p(squares), squares / 2), curvatures * values, curvatures


def _usual_spread(form: CanonicalForm, mean: np.ndarray, is_one_machine: bool) -> np.ndarray:
    parts, fraction = form.parts(np.abs(mean)), _USUAL_SPREAD * (not is_one_machine)
    spread = form.filled(*[0.0] * 6, 0.5, 0.5)
    spread.feedback[:], spread.gains[:] = fraction * parts.feedback, fraction * parts.gains
    spread.frictions[:] = 2 * fraction * parts.frictions
    offsets = 0.01 * parts.feedback[:, : len(form.orders)].sum(axis=1)
    spread.constants[:] = 0.02 * parts.gains[form.ends].sum(axis=1) + offsets
    return spread.flat() + 1e-7
