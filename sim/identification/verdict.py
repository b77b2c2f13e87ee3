"""Acceptance tests: whether a fitted task can be trusted."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..engine import MAX_DELAY_SAMPLES
from ..task import Task
from .estimates import Estimate
from .method import Identified
from .spreads import FreeRun
from .unknowns import Role, Unknown, delay_names, filtered_states
from .validation import ROUGH, Validation

_FAR = 5.0  # a factor
_LOST = 0.8  # of a signal's motion
_STRAY = 2.0  # times the best plant's error


def shortfall(
    task: Task,
    found: Identified,
    validation: Validation,
    free_runs: Mapping[str, FreeRun],
    bounded: Sequence[Unknown],
    estimates: Mapping[str, Estimate],
) -> str:
    """Why not, or empty. `bounded` are the unknowns that should come out near the task's."""
    if not any(item.interval for item in estimates.values()):
        return "the log determines nothing; record one in which the command moves the plant more"
    for command, name in zip(task.interface.command_names, delay_names(task), strict=True):
        if name in estimates and estimates[name].value == MAX_DELAY_SAMPLES:
            return (
                f"the delay of {command} is at least {MAX_DELAY_SAMPLES} samples, the most that a "
                "task can have; lengthen period_s"
            )
    if found.cause:
        return (
            f"the equations do not explain the log, in which {found.cause}; add that to them, or "
            "record a log without it"
        )
    if validation.poor:
        return (
            f"the fitted plant does not predict {' and '.join(validation.poor)}; check the log's "
            "columns, units and signs, and the plant's equations"
        ) + (not filtered_states(task)) * (
            ". This plant runs free, so it must be stable, and the log must begin "
            "where its episodes do"
        )
    if worse := [name for name, item in validation.signals.items() if item.is_worse]:
        return (
            f"the fitted plant predicts {' and '.join(worse)} worse than the task did; check the "
            "log for a faulty sensor or a change in the machine, and the plant's equations"
        )
    # One number may have been misjudged. A wrong unit or column moves several.
    far = [item.name for item in bounded if _is_far(item, estimates.get(item.name))]
    if len(far) > 1:
        return (
            f"{', '.join(far)} come out over {_FAR:g} times larger or smaller than in the task; "
            "check the log's columns, units and signs. If they may be so, name them with --free"
        )
    rough = [name for name, item in free_runs.items() if _misses(item, ROUGH)]
    is_lost = any(_misses(item, _LOST) for item in free_runs.values())
    if found.is_output_error and (is_lost or len(rough) == len(free_runs)):
        return (
            f"the equations do not explain the log: a free run misses {' and '.join(rough)} by "
            f"over {ROUGH:.0%} of the motion. They lack an effect, or the machine was disturbed"
        )
    if astray := [name for name, item in free_runs.items() if _has_strays(item)]:
        return (
            f"some plants of the fitted task miss the log's {' and '.join(astray)}; shorten "
            "period_s if a delay lies between two samples, or narrow the task's spreads"
        )
    return ""


def _misses(run: FreeRun, fraction: float) -> bool:
    return not run.error <= math.hypot(fraction * run.motion, run.noise)


def _has_strays(run: FreeRun) -> bool:
    return not run.worst_error <= math.hypot(_STRAY * run.error, ROUGH * run.motion)


def _is_far(item: Unknown, estimate: Estimate | None) -> bool:
    """From a value or a spread that the task states. A first guess may be far off."""
    if estimate is None or (item.role == Role.UNCERTAIN and not item.spread):
        return False
    ends = np.array(item.spread.values if item.spread else [item.guess])
    if ends.min() <= 0 <= ends.max():
        return False
    return not np.abs(ends).min() / _FAR < abs(estimate.value) < np.abs(ends).max() * _FAR
