"""Tuning a controller by the cross-entropy method, on simulated episodes.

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
from .trial import Trial


class Effort(NamedTuple):
    generations: int
    candidates: int
    steps: int  # as built, for each candidate of the last generation
    start_up_price: float  # a fraction of the cost, since it about doubles the cycles


USUAL, THOROUGH = Effort(14, 32, 20_000, 0.015), Effort(16, 32, 40_000, 0.003)
_SLOW = Effort(4, 8, 300, 0.015)
_MOST_EPISODES, _EPISODES_OF_A_SEED = 64, 2**12
_LAST_EPISODES = 6  # times as many
_ELITE_FRACTION, _RENEWAL = 0.25, 0.4


class Budget(NamedTuple):
    generations: int
    candidates: int
    episodes: int  # for each candidate of the last generation
    final_episodes: int  # for each finalist


class Tuned(NamedTuple):
    point: Floats
    score: float
    penalties: float = 0.0
    is_off_target: bool = False  # it pays for a steady error


def tune(
    trial: Trial,
    controller_at: Callable[[Floats], LinearController],
    gaussian: Gaussian,
    effort: Effort = USUAL,
    seed: int = 0,
) -> Tuned:
    """The best point that it finds from this Gaussian. All controllers must be of one size.

    `controller_at` may raise LinAlgError, and so does this if it always does.
    """
    generations, candidates, steps, price = effort if trial.is_quick else _SLOW
    most = int(np.clip(steps // trial.steps, 1 + trial.is_quick, _MOST_EPISODES))
    loops = ClosedLoops(trial.interface)

    def ranked(points: FloatTable, episodes: int, first: int) -> list[Tuned]:
        found = []
        for point in points:
            with suppress(np.linalg.LinAlgError):
                found.append((point, controller_at(point)))
        if not found:
            raise np.linalg.LinAlgError("no candidate has a controller")
        kept, controllers = zip(*found, strict=True)
        scores = trial.scores(loops.agents(controllers), episodes, first)
        totals = scores.total + [price * bool(item.start_up) for item in controllers]
        columns = totals, scores.penalties, scores.steady_error > 0
        results = map(Tuned, kept, *(column.tolist() for column in columns))
        return sorted(results, key=lambda result: result.score)

    last = _LAST_EPISODES * most if trial.is_quick else most
    return cross_entropy(ranked, gaussian, Budget(generations, candidates, most, last), seed)


def cross_entropy(
    ranked: Callable[[FloatTable, int, int], list[Tuned]],
    gaussian: Gaussian,
    budget: Budget,
    seed: int = 0,
) -> Tuned:
    """`ranked(points, episodes, first)` scores points on those episodes, the best first."""
    generations, candidates, most, last = budget
    random = np.random.default_rng(seed)
    elite_count = round(_ELITE_FRACTION * candidates)
    finalists, first, start = [], seed * _EPISODES_OF_A_SEED, gaussian.mean.copy()
    for generation in range(generations):
        # Early differences are large, and show in few episodes.
        episodes = max(round(most * 4 ** ((generation + 1) / generations - 1)), 1)
        points = gaussian.mean + gaussian.steps(random, candidates)
        elite = ranked(points, episodes, first + generation * most)[:elite_count]
        gaussian.move(np.array([item.point for item in elite]) - gaussian.mean, _RENEWAL)
        finalists += [elite[0].point, gaussian.mean.copy()]
    # Many more episodes show a rare failure. An earlier point may not have it.
    ages = np.geomspace(1, 0.7 * len(finalists), candidates // 2 + 2).round().astype(int)
    points = np.vstack([np.array(finalists)[-np.unique(ages)], start])
    return ranked(points, last, first + generations * most)[0]


def one_blas_thread() -> AbstractContextManager[object]:
    """The matrices are tiny: on a busy machine, BLAS threads made a design 30 times slower."""
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded before it can be limited)

    return threadpool_limits(1, "blas")
