"""The thesis's rules for the cubic plant: a box for on and off, and a surface for an energy."""

from typing import Final

from ....controller.jit import Bytes, Floats, kernel
from ....controller.support import Model, Number, Positive
from ...task import Baseline, Rule, Task


class Settings(Model):
    min_variance: Positive = 0.003
    max_estimate: Positive = 1.0
    quartic_gain: Number = 0.003
    variance_gain: Number = 90.0


class _Heuristic(Rule):
    size_at: Final[int]
    variance_at: Final[int]
    is_on_or_off: Final[int]
    min_variance: float
    max_estimate: float
    quartic_gain: float
    variance_gain: float


def design(task: Task, settings: Settings) -> Baseline:
    interface = task.interface
    rule = _Heuristic(
        size_at=interface.index("estimate_size"),
        variance_at=interface.index("variance"),
        is_on_or_off=interface.command.levels is not None,
        **dict(settings),
    )
    law = f"{rule.quartic_gain:g} x^4 + {rule.variance_gain:g} P, from 0 to 1"
    if rule.is_on_or_off:
        law = f"measure if P > {rule.min_variance:g} and |x| < {rule.max_estimate:g}"
    return Baseline("Heuristic", law, rule.agent(_observe))


@kernel
def _observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    rule = _Heuristic.at(memory)
    size, variance = signals[rule.size_at], signals[rule.variance_at]
    if rule.is_on_or_off:
        rule.command = variance > rule.min_variance and size < rule.max_estimate
    else:
        rule.command = min(max(rule.quartic_gain * size**4 + rule.variance_gain * variance, 0), 1)
