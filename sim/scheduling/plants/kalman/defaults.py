"""The rest of a task, from the filter alone. Whatever the file itself says stands."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy

from .....controller import Command, InputError
from .....controller.support import Model, Positive
from ....engine import MAX_SIZE, Parameters, steps_in
from .description import WIDEST_RANGE, Description, Target
from .index_learning import index_defaults, takes_turns
from .learning import learning_defaults

_FEWEST_STEPS, _CYCLES, _LONGEST_CYCLE = 500, 20, 2000
_LONGEST_DRIFT = 100  # steps in a cycle; longer ones would slow training for little


class Timing(Model):
    period_s: Positive = 1.0
    duration_s: Positive | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        return cls.parse({key: given[key] for key in cls.model_fields if key in given})

    @property
    def least_steps(self) -> int:
        """Of an episode."""
        return steps_in(self.duration_s, self.period_s) if self.duration_s else _FEWEST_STEPS


def task_defaults(
    description: Description,
    parameters: Parameters,
    given: Mapping[str, Any],
    targets: Sequence[Target] = (),
) -> dict[str, Any]:
    timing = Timing.of(given)
    if description.has_end and timing.duration_s is None:
        raise InputError("duration_s: this key is required with a budget or a final_weight")
    duration_s = timing.duration_s or _usual_steps(description, targets) * timing.period_s
    steps = steps_in(duration_s, timing.period_s)
    varies = description.is_random(parameters, given.get("imperfections"))
    if targets and takes_turns(description, stated_levels(given)):
        learning = index_defaults(description, targets, steps, varies, given)
    else:
        learning = learning_defaults(description, steps, varies, given)
    return learning | {
        "period_s": timing.period_s,
        "duration_s": duration_s,
        "signals": _signals(description, steps),
        "command": _command(description, given.get("command", {})),
        "cost": {"episode": "mean" if description.final_weight is None else "sum"},
        "baseline": {"kind": "best_schedule"},
    }


def stated_levels(given: Mapping[str, Any]) -> list[Any] | None:
    """Of the command, in a task that is not validated yet."""
    match given:
        case {"command": {"levels": [*levels]}} | {"commands": [{"levels": [*levels]}]}:
            return levels
    return None


def _signals(description: Description, steps: int) -> list[dict[str, Any]]:
    logarithmic = {"range": WIDEST_RANGE, "scale": "log"}
    signals = [logarithmic | {"name": name} for name in description.variance_names]
    if description.budget is not None:
        signals.append({"name": "budget_left", "range": [0, description.budget]})
    if description.final_weight is not None:
        signals.append({"name": "steps_left", "range": [0, steps + 1]})
    elif description.budget is not None:
        signals.append(logarithmic | {"name": "budget_per_step"})
    return signals + description.extra_signals


def _command(description: Description, given: Any) -> Any:
    if not isinstance(given, dict):
        return {}
    sensors = len(description.sensors)
    command: dict[str, Any] = {"name": "sensors" if sensors > 1 else "energy", "safe": 0}
    if description.is_numbered:
        command["name"] = "sensor"
    if "range" not in given:
        command["levels"] = list(range(sensors + 1 if description.is_numbered else 2**sensors))
    match given:
        case {"levels": [int() | float() as lowest, *_]} if lowest > 0:
            command["safe"] = lowest
    if description.budget is not None and description.price(2**sensors - 1):
        parsed = Command.parse(command | given, "command")
        prices = [description.price(max(value, 0)) for value in parsed.levels or parsed.span]
        command |= {"below": "budget_left", "prices": prices}
    return command


def _usual_steps(description: Description, targets: Sequence[Target]) -> int:
    if description.is_numbered or len(description.A) > MAX_SIZE:
        return max(_CYCLES * len(targets), *(_enough_steps(it.filter) for it in targets))
    return max(_enough_steps(description), _drifting_steps(description))


def _enough_steps(description: Description) -> int:
    """For many cycles of the dearest sensor. A cycle is about as long as it pays to wait.

    After a perfect measurement, the mean cost of waiting k steps and measuring again is least
    where k * (the k-th step's cost) - (the first k steps' costs) reaches the sensor's cost.
    """
    transition, noise, weight = map(np.array, (description.A, description.W, description.L))
    price = max(sensor.cost + sensor.warm_up_cost for sensor in description.sensors)
    covariance, total, cost = np.zeros_like(noise), 0.0, 0.0
    for wait in range(1, _LONGEST_CYCLE + 1):
        covariance = transition @ covariance @ transition.T + description.W_scale * noise
        cost, last_cost = float((weight * covariance).sum()), cost
        total += cost
        if wait * cost - total >= price or np.abs(covariance).max() > WIDEST_RANGE[1]:
            return max(_CYCLES * wait, _FEWEST_STEPS)
        if wait > len(noise) and np.isclose(cost, last_cost, rtol=1e-9, atol=0):
            return _FEWEST_STEPS  # the error has levelled off, and that sensor never pays
    return _CYCLES * _LONGEST_CYCLE


def _drifting_steps(description: Description) -> int:
    """As `_enough_steps`, while the other sensors measure always. Only a bias may then drift, and
    in a short episode it would be best to measure that once and never again."""
    *others, dearest = sorted(description.sensors, key=lambda sensor: sensor.cost)
    if not others:
        return 0
    A, W, L = map(np.array, (description.A, description.W, description.L))
    C = np.vstack([it.C for it in others])
    R = np.asarray(scipy.linalg.block_diag(*(it.R for it in others)))
    P, costs = np.zeros_like(W), []
    for wait in range(1, _LONGEST_DRIFT + 1):
        P = A @ P @ A.T + description.W_scale * W
        if np.abs(P).max() > WIDEST_RANGE[1]:
            return 0
        P = P - P @ C.T @ np.linalg.pinv(C @ P @ C.T + R, hermitian=True) @ C @ P
        costs.append(float((L * P).sum()))
        if wait * costs[-1] - sum(costs) >= dearest.cost:
            return _CYCLES * wait
    earlier, later = np.diff(np.array(costs)[[-51, -26, -1]])
    return _CYCLES * _LONGEST_DRIFT * bool(later > max(earlier / 2, 1e-6 * costs[-1]))
