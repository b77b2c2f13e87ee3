"""The weights of an LQG, as a space to tune in."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..jit import Floats
from .gaussian import Gaussian
from .lqg import LinearPlant, Lqg, LqgWeights
from .trial import Trial
from .tuning import USUAL, Effort, Tuned, tune


class _Prior(NamedTuple):
    """Of a weight. The deviations are of its logarithm."""

    median: float
    deviation: float  # of all its items together
    own_deviation: float = 0.0  # of each


_PRIORS = {
    "command": _Prior(1.0, 1.0),
    "damping": _Prior(1.5, 1.0),
    "errors": _Prior(1.0, 0.0, 0.5),
    "other_signals": _Prior(1e-3, 2.0),
    "process_noise": _Prior(0.005, 2.0),
    "load_drift": _Prior(0.05, 1.2),
    "state_noise": _Prior(0.01, 1.5),
    "offset_drift": _Prior(0.1, 2.0),
    "sensor_noise": _Prior(1.0, 0.0, 0.5),
    "gain": _Prior(1.0, 0.15),
    "first_load": _Prior(0.03, 1.0),
    "first_state": _Prior(0.3, 1.0),
}
_UNPRICED_COMMAND = _Prior(2.0, 2.5)
_NO_START_UP_BELOW = -0.5  # of the last coordinate
_WORTH_MORE_STATES = 0.02  # of the cost


class _Space:
    """Each coordinate has a deviation of 1."""

    def __init__(self, lqg: Lqg, start_up_steps: int) -> None:
        self._start_up_steps = start_up_steps
        priors = _PRIORS if lqg.prices_commands else _PRIORS | {"command": _UNPRICED_COMMAND}
        self._sizes = {name: size for name, size in lqg.weight_sizes.items() if size}
        owners, axes = np.repeat([*self._sizes], [*self._sizes.values()]), []
        for name in self._sizes:
            items, (_, deviation, own) = np.eye(len(owners))[owners == name], priors[name]
            axes += [deviation * items.sum(axis=0)] if deviation else []
            axes += [*own * items] if own and len(items) > 1 else []
        self._centre, self._axes = np.log([priors[name].median for name in owners]), np.array(axes)
        self._ends = np.cumsum([*self._sizes.values()])
        self.size = len(axes) + 1

    def weights_at(self, point: Floats) -> LqgWeights:
        values = np.split(np.exp(self._centre + point[:-1] @ self._axes), self._ends[:-1])
        steps = self._start_up_steps if point[-1] > _NO_START_UP_BELOW else 0
        return LqgWeights(start_up_steps=steps)._replace(
            **dict(zip(self._sizes, values, strict=True))
        )


def tune_lqg(plant: LinearPlant, trial: Trial, effort: Effort = USUAL) -> tuple[Lqg, LqgWeights]:
    """With an offset on every signal only if a steady error calls for it, since each state takes
    cycles. Raises InputError or LinAlgError."""
    lean, full = (Lqg(trial.interface, trial.cost, plant, more) for more in (False, True))
    space = _Space(full, trial.start_up_steps)

    def tuned(lqg: Lqg, start: Floats, deviation: float) -> Tuned:
        gaussian = Gaussian(start.copy(), deviation**2 * np.eye(space.size))
        return tune(trial, lambda point: lqg.controller(space.weights_at(point)), gaussian, effort)

    lqg, best = lean, tuned(lean, np.zeros(space.size), 1.0)
    if full.order > lean.order and best.is_off_target:
        effort = effort._replace(generations=effort.generations // 2)
        with suppress(np.linalg.LinAlgError):
            if (other := tuned(full, best.point, 0.6)).score < best.score - _WORTH_MORE_STATES:
                lqg, best = full, other
    return lqg, space.weights_at(best.point)
