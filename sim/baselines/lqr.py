"""An LQG for the task's cost on the nominal plant, with its weights tuned in the simulator."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ...controller import InputError
from ...controller.design import Lqg, LqgWeights
from ...controller.support import Model
from ..task import Baseline, Task
from ._integers import closest_policy
from ._linearise import Linearisation, linearise
from ._trial import Trial

_LEAST = LqgWeights(1e-4, 0.1, 1e-5, 0.005, 1e-3, 1e-3, 1e-6)
_MOST = LqgWeights(1e5, 300, 3, 10, 3, 30, 10)
_COMMANDS, _NOISES = (0.03, 1.0, 30.0, 1000.0), (3e-4, 3e-3, 3e-2)  # the grid that it starts from
_FIRST_STEP = 1.5  # of each weight's logarithm
_TRIALS, _SLOW_TRIALS = 120, 30
_WORTH_MORE_STATES = 0.02  # of the cost
_INFEASIBLE = 1e3


class Settings(Model):
    plant: dict[str, Any] = {}  # parameters that differ for the linear model


def design(task: Task, settings: Settings) -> Baseline:
    import scipy.optimize  # noqa: F401 (its BLAS must be loaded before it can be limited)

    if not task.file.cost.terms:
        raise InputError("an LQR needs a cost with terms")
    with threadpool_limits(1, "blas"):  # the matrices are tiny, so threads only slow it
        linear = linearise(task, settings.plant)
        try:
            lqg, weights = _tuned(task, linear)
            policy = closest_policy(lqg.controller(weights).policy)
        except np.linalg.LinAlgError:
            raise InputError(
                "no linear feedback from these signals can stabilise the nominal plant"
            ) from None
    return Baseline.of("LQG", _describe(task, linear, lqg, weights), policy)


def _tuned(task: Task, linear: Linearisation) -> tuple[Lqg, LqgWeights]:
    """With an offset on every signal only if that pays, since each state takes cycles."""
    trial, usual = Trial(task), LqgWeights()
    lean, full = (Lqg(task.interface, task.file.cost, linear.plant, more) for more in (False, True))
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


def _describe(task: Task, linear: Linearisation, lqg: Lqg, weights: LqgWeights) -> str:
    laws, states = [], [*task.model.states]
    rows = lqg.state_gains(weights)[:, : len(states)]
    for command, row in zip(task.interface.command_names, rows, strict=True):
        terms = zip(states, row / linear.units, np.abs(row) > 1e-6 * np.abs(row).max(), strict=True)
        laws.append(
            f"{command} = " + " ".join(f"{k:+.3g} {name}" for name, k, shows in terms if shows)
        )
    law = "; ".join(laws)
    sizes = [*linear.units, *(np.ptp(command.span) for command in task.interface.commands)]
    rest = zip(linear.rest.items(), sizes, strict=True)
    if about := [f"{name} {value:.4g}" for (name, value), size in rest if abs(value) > 1e-4 * size]:
        law += f", about {', '.join(about)}"
    estimated = ["the state", *(f"the load on {name}" for name in lqg.loads)]
    estimated += [f"the offset of {name}" for name in lqg.offsets]
    return f"{law}. A Kalman filter estimates {', '.join(estimated)}"
