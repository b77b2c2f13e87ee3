"""Tuning an LQR's gains for the loop that a policy really closes.

An LQR assumes exact states. A policy has noisy signals and rates from differences, which lag and
amplify a sensor's steps. So the gains are moved to where the model predicts the lowest cost.
"""

from dataclasses import dataclass

import numpy as np

from ...cost import Cost
from ...linear import LinearLaw, LinearModel, cost_weights, design_lqr
from ...signals import Input

# The cost is the worst over these drives, as strength and extra samples of delay. It buys margins.
_DRIVES = ((0.7, 0), (1.4, 0), (1.0, 1))
_SHAKING = 0.1  # of a full command, at each step: stands for friction and all else not modelled
_CAUTIONS = (1, 10, 100)  # of the LQRs to start from
_MAX_TRIALS = 400


@dataclass(frozen=True)
class Disturbances:
    noise: np.ndarray  # the standard deviation of each state's sensor; 0 for derived states
    drift_covariance: np.ndarray  # of what is added to the state at every step of an episode


def tune(lqr: LinearLaw, cost: Cost, model: LinearModel, disturbances: Disturbances) -> LinearLaw:
    from scipy.optimize import minimize

    loop = _ClosedLoop(lqr, cost, model, disturbances)
    starts = [design_lqr(lqr.interface, cost, model, caution).gains for caution in _CAUTIONS]
    start = min((np.array([*gains.values()]) for gains in starts), key=loop.worst_cost)
    if not np.isfinite(loop.worst_cost(start)):
        return lqr
    factors = minimize(
        lambda factors: np.log(loop.worst_cost(start * factors)),
        np.ones(len(start)),
        method="Nelder-Mead",
        options={"maxfev": _MAX_TRIALS, "xatol": 0.01, "fatol": 0.001},
    ).x
    return LinearLaw(lqr.interface, dict(zip(lqr.gains, (start * factors).tolist(), strict=True)))


class _ClosedLoop:
    """Each quantity is a matrix whose columns are the state, the commands on their way and one
    older, the last readings, each sensor's fresh noise, and the drive's."""

    def __init__(
        self, lqr: LinearLaw, cost: Cost, model: LinearModel, disturbances: Disturbances
    ) -> None:
        interface, size, delay = lqr.interface, len(model.states), model.delay + 1
        self._model = model
        self._weights, self._effort = cost_weights(interface, cost, model.states)
        self._state, self._sent, last, fresh = np.split(
            np.eye(3 * size + delay + 1), [size, size + delay, 2 * size + delay]
        )
        self._shaking = _SHAKING * np.ptp(interface.command.span) / 2 * fresh[-1]
        self._drift_covariance = np.pad(disturbances.drift_covariance, (0, size + delay))
        self._readings = self._state + disturbances.noise[:, np.newaxis] * fresh[:-1]
        for place, name in enumerate(model.states):
            item = interface.quantity(name)
            if isinstance(item, Input) and item.kind == "rate":
                source = model.states.index(item.of[0])
                self._readings[place] = (self._readings[source] - last[source]) / interface.period_s

    def worst_cost(self, gains: np.ndarray) -> float:
        return max(self._mean_cost(gains, *drive) for drive in _DRIVES)

    def _mean_cost(self, gains: np.ndarray, strength: float, extra_delay: int) -> float:
        """Of a step, in the long run. Infinite if the loop is unstable."""
        from scipy.linalg import solve_discrete_lyapunov

        model, readings = self._model, self._readings
        command = gains @ np.vstack([readings, self._sent[1:]])
        queue = np.vstack([self._sent, command])
        acting, waiting = queue[1 - extra_delay], queue[1:]
        pushed = np.outer(model.drive, strength * acting + self._shaking)
        after = np.vstack([model.transition @ self._state + pushed, waiting, readings])
        stepping, stirring = np.hsplit(after, [len(after)])
        if np.abs(np.linalg.eigvals(stepping)).max() >= 1 - 1e-6:
            return np.inf
        settling = np.linalg.inv(np.eye(len(after)) - stepping)
        covariance = np.eye(after.shape[1])
        covariance[: len(after), : len(after)] = (
            solve_discrete_lyapunov(stepping, stirring @ stirring.T, method="bilinear")
            + settling @ self._drift_covariance @ settling.T
        )
        priced = np.trace(self._weights @ readings @ covariance @ readings.T)
        return float(priced + self._effort * command @ covariance @ command)
