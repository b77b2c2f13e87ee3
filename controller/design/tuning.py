"""Tuning a linear controller by the cross-entropy method, on simulated episodes.

The simulation is the caller's: a task's plant, or a model that was fitted to a machine.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ..jit import Floats, FloatTable
from .closed_loop import ClosedLoops
from .gaussian import Gaussian
from .linear_controller import LinearController
from .lqg import LinearPlant, Lqg, LqgWeights
from .trial import Trial


class Effort(NamedTuple):
    generations: int
    candidates: int
    steps: int  # as built, for each candidate of the last generation


USUAL = Effort(12, 32, 24_000)
_SLOW = Effort(4, 8, 300)
_MOST_EPISODES = 48
_ELITE_FRACTION, _RENEWAL = 0.25, 0.4


class Tuned(NamedTuple):
    score: float
    point: Floats


def tune(
    trial: Trial,
    controller_at: Callable[[Floats], LinearController],
    start: Floats,
    deviations: Floats,
    effort: Effort = USUAL,
) -> Tuned:
    """The best point, from a Gaussian about `start`. All its controllers must be of one size.

    `controller_at` may raise LinAlgError, and so does this if it always does.
    """
    generations, candidates, steps = effort if trial.is_quick else _SLOW
    most = int(np.clip(steps // trial.steps, 1 + trial.is_quick, _MOST_EPISODES))
    loops, random = ClosedLoops(trial.interface), np.random.default_rng(0)

    def scores_at(points: FloatTable, episodes: int, first: int) -> Floats:
        controllers = {}
        for index, point in enumerate(points):
            with suppress(np.linalg.LinAlgError):
                controllers[index] = controller_at(point)
        scores = np.full(len(points), np.inf)
        if controllers:
            agents = loops.agents([*controllers.values()])
            scores[[*controllers]] = trial.scores(agents, episodes, first)
        return scores

    gaussian, finalists = Gaussian(start.copy(), np.diag(deviations**2)), []
    for generation in range(generations):
        moves = gaussian.steps(random, candidates)
        # Early differences are large, and show in few episodes.
        episodes = max(round(most * 4 ** ((generation + 1) / generations - 1)), 1)
        order = np.argsort(scores_at(gaussian.mean + moves, episodes, generation * most))
        finalists.append(gaussian.mean + moves[order[0]])
        gaussian.move(moves[order[: round(_ELITE_FRACTION * candidates)]], _RENEWAL)
        finalists.append(gaussian.mean.copy())
    points = np.array(finalists[-candidates // 2 :])
    scores = scores_at(points, 4 * most if trial.is_quick else most, generations * most)
    if np.isinf(scores.min()):
        raise np.linalg.LinAlgError("no candidate has a controller")
    return Tuned(float(scores.min()), points[scores.argmin()])


# Of each weight: where its search starts; the deviation of its logarithm; and that of each item's.
_SEARCHED = {
    "command": (2.0, 2.5, 0.0),
    "damping": (1.5, 1.0, 0.0),
    "errors": (1.0, 0.0, 0.5),
    "other_signals": (1e-3, 2.0, 0.0),
    "process_noise": (0.005, 2.0, 0.0),
    "load_drift": (0.05, 1.2, 0.0),
    "state_noise": (0.01, 1.5, 0.0),
    "offset_drift": (0.1, 2.0, 0.0),
    "sensor_noise": (1.0, 0.0, 0.5),
    "gain": (1.0, 0.15, 0.0),
    "first_load": (0.03, 1.0, 0.0),
    "first_state": (0.3, 1.0, 0.0),
}
TV = 1
_WORTH_MORE_STATES = 0.02


def tune_lqg(plant: LinearPlant, trial: Trial, effort: Effort = USUAL) -> tuple[Lqg, LqgWeights]:
    """With an offset on every signal only if that pays, since each state takes cycles."""
    lqg = Lqg(trial.interface, trial.cost, plant)
    sizes = lqg.weight_sizes
    names = [name for name in _SEARCHED if sizes[name]]
    ends = np.cumsum([sizes[name] for name in names])
    columns = []
    for name, end in zip(names, ends, strict=True):
        _, common, own = _SEARCHED[name]
        if name == "command" and lqg.prices_commands:
            common = 1.0
        items = np.eye(ends[-1])[end - sizes[name] : end]
        columns += [common * items.sum(axis=0)] * bool(common)
        columns += [*own * items] * bool(own and len(items) > 1)
    axes = np.array(columns)
    centre = np.log(np.repeat([_SEARCHED[name][0] for name in names], np.diff(ends, prepend=0)))

    def weights_at(point: Floats) -> LqgWeights:
        values = np.split(np.exp(centre + point @ axes), ends[:-1])
        return LqgWeights(**dict(zip(names, values, strict=True)))

    best = tune(
        trial,
        lambda p: lqg.controller(weights_at(p), trial.start_up_steps * TV),
        np.zeros(len(axes)),
        np.ones(len(axes)),
        effort,
    )
    return lqg, weights_at(best.point)


def one_blas_thread() -> AbstractContextManager[object]:
    """The matrices are tiny: on a busy machine, BLAS threads made a design 30 times slower."""
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded before it can be limited)

    return threadpool_limits(1, "blas")
