"""Tuning an LQG's weights by Nelder-Mead, on simulated episodes: as built, and with other drives.

The simulation is the caller's: a task's plant, or a model that was fitted to a machine.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import product
from math import log

import numpy as np
from threadpoolctl import threadpool_limits

from ..interface import Cost, Interface
from ..policy import Agent, idle_policy
from .closed_loop import SETTLED, ClosedLoop, act, closed_loop, observe
from .linear_controller import LinearController
from .lqg import LinearPlant, Lqg, LqgWeights
from .requirements import Drive

_STEPS, _SLOW_STEPS = 16_000, 600  # of one trial as built
_TRIALS, _SLOW_TRIALS = 120, 30
_MOST_EPISODES = 32
_QUIET, _RINGING = 0.006, 0.03  # of its span: what a settled command may move in a step, as RMS
# Scores are logarithms of factors of the cost.
_FAILURE, _INFEASIBLE, _WORTH_MORE_STATES = 3.0, 1e3, 0.02

_LEAST = LqgWeights(1e-4, 0.1, 1e-5, 0.005, 1e-3, 1e-3, 1e-6)
_MOST = LqgWeights(1e5, 300, 3, 10, 3, 30, 10)
_COMMANDS, _NOISES = (0.03, 1.0, 30.0, 1000.0), (3e-4, 3e-3, 3e-2)  # the grid that it starts from
_FIRST_STEP = 1.5  # of each weight's logarithm


_AS_BUILT = Drive()
# A little beyond the margins that are wanted, of 0.7 and 2.
_OTHERS = Drive(gain=0.65), Drive(gain=2.2), Drive(lateness=0.5)
_OTHERS_WEIGHT = 0.03
_LOAD = 0.02  # of each command's span; the late drive has it too

Episodes = Callable[[Agent], tuple[int, int]]  # runs them, and counts their steps and failures


class Trial:
    """`prepare(drive, count, steps)` gives episodes, and every controller gets the same ones."""

    def __init__(
        self,
        interface: Interface,
        cost: Cost,
        episode_steps: int,
        prepare: Callable[[Drive, int, int], Episodes],
        has_drive: bool = True,
        is_quick: bool = True,
    ) -> None:
        self.interface, self.cost, self.is_quick = interface, cost, is_quick
        self._program = idle_policy(interface).program()
        self._has_levels = any(command.levels for command in interface.commands)
        budget = _STEPS if is_quick else _SLOW_STEPS
        self._steps = steps = min(episode_steps, budget // 2)
        holds = [item.hold_s / interface.period_s for item in interface.references if item.hold_s]
        self._hold_steps = max(round(min([steps, *holds])), 1)
        count = min(budget // steps, _MOST_EPISODES)
        counts = {_AS_BUILT: count} | dict.fromkeys(_OTHERS * has_drive, -(-count // 5))
        self._cases = [(drive, n, prepare(drive, n, steps)) for drive, n in counts.items()]

    def score(self, controller: LinearController) -> float:
        """The logarithm of the cost, with penalties for failures, steady errors and ringing."""
        loop, total = closed_loop(controller, self.cost, self._program, self._hold_steps), 0.0
        for drive, count, episodes in self._cases:
            loop.loads[:] = _LOAD * bool(drive.lateness) / loop.per_span
            loop.cost = loop.settled_cost = loop.settled_moves = 0.0
            steps, failures = episodes(Agent(observe, act, loop.memory, layout=ClosedLoop))
            steps, is_as_built = max(steps, 1), drive is _AS_BUILT
            cost = loop.cost + loop.settled_cost / SETTLED * (1 if is_as_built else 30)
            moves = (loop.settled_moves / steps / SETTLED / len(loop.loads)) ** 0.5
            excess = log(max(moves / (_QUIET if is_as_built else _RINGING), 1))
            lost = failures / count + 1 - steps / (count * self._steps)
            total += (1 if is_as_built else _OTHERS_WEIGHT) * log(cost / steps + 1e-30)
            total += lost * (_FAILURE if is_as_built else 1) + 0.1 * excess * (not self._has_levels)
        return total


def tune_lqg(plant: LinearPlant, trial: Trial) -> tuple[Lqg, LqgWeights]:
    """With an offset on every signal only if that pays, since each state takes cycles."""
    usual = LqgWeights()
    lean, full = (Lqg(trial.interface, trial.cost, plant, more) for more in (False, True))
    grid = [usual._replace(command=c, process_noise=n) for c, n in product(_COMMANDS, _NOISES)]
    trials = _TRIALS if trial.is_quick else _SLOW_TRIALS
    score, weights = _search(trial, lean, grid, trials)
    if full.order > lean.order:
        drifts = [weights._replace(offset_drift=drift) for drift in (0.01, 0.1, 1.0, 10.0)]
        if min(_score(trial, full, item) for item in drifts) < score - _WORTH_MORE_STATES:
            return full, _search(trial, full, drifts, trials // 2)[1]
    return lean, weights


def _score(trial: Trial, lqg: Lqg, weights: LqgWeights) -> float:
    with suppress(np.linalg.LinAlgError):
        return float(np.nan_to_num(trial.score(lqg.controller(weights)), nan=_INFEASIBLE))
    return _INFEASIBLE


def _search(
    trial: Trial, lqg: Lqg, starts: Sequence[LqgWeights], trials: int
) -> tuple[float, LqgWeights]:
    """Nelder-Mead on the logarithms of the weights that matter, from the best of the starts."""
    from scipy.optimize import minimize

    start = np.log(min(starts, key=lambda weights: _score(trial, lqg, weights)))
    idle = {"load_drift": not (lqg.loads or lqg.offsets), "offset_drift": not lqg.offsets}
    idle["other_signals"] = not len(lqg.unpriced)
    axes = np.eye(len(start))[[not idle.get(name) for name in LqgWeights._fields]]

    def weights_at(shifts: np.ndarray) -> LqgWeights:
        return LqgWeights(*np.exp(start + shifts @ axes).clip(_LEAST, _MOST).tolist())

    simplex = _FIRST_STEP * np.eye(len(axes) + 1, len(axes), -1)
    best = minimize(
        lambda shifts: _score(trial, lqg, weights_at(shifts)),
        simplex[0],
        method="Nelder-Mead",
        options={"initial_simplex": simplex, "maxfev": trials, "xatol": np.inf, "fatol": 1e-3},
    )
    return float(best.fun), weights_at(best.x)


def one_blas_thread() -> AbstractContextManager[object]:
    """The matrices are tiny: on a busy machine, BLAS threads made a design 30 times slower."""
    import scipy.optimize  # noqa: F401 (its BLAS must be loaded before it can be limited)

    return threadpool_limits(1, "blas")
