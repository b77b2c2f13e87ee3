"""Writing what a fit found into the task's own text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..task import Keys, Task
from .effects import Effect, plant_keys
from .estimates import Estimate
from .matrix_entries import MatrixEntries
from .unknowns import Unknown, delay_names

_MOST_DELAYS = 5
_REACH, _LONGEST_REACH = "max_delay_samples", 16


def added_to(task: Task, effects: Sequence[Effect], values: Mapping[str, float]) -> dict[Keys, Any]:
    names = [item.name for effect in effects if effect.keys for item in effect.unknowns]
    keys = plant_keys(task, effects) | {name: float(f"{values[name]:.4g}") for name in names}
    return {("plant", key): value for key, value in keys.items()}


def changes_to(
    task: Task,
    unknowns: Sequence[Unknown],
    estimates: Mapping[str, Estimate],
    noise: Mapping[str, float],
    joint: Mapping[str, list[float]],
) -> dict[Keys, Any]:
    changes, entries = {}, MatrixEntries(task)
    for item in unknowns:
        estimate = estimates.get(item.name)
        if estimate is None or not estimate.has_moved or item.name in delay_names(task):
            continue
        if item.name in entries.keys:  # a matrix cannot vary
            changes["plant", *entries.keys[item.name]] = float(f"{estimate.value:.6g}")
        elif (value := _spread(item, estimate)) is not None:
            changes[_keys(item.name)] = value
    longest = 0
    for name in delay_names(task):
        if (delay := estimates.get(name)) and delay.interval:
            some = sorted({round(value) for value in np.linspace(*delay.interval, _MOST_DELAYS)})
            longest, value = max(longest, *some), {"each": some} if len(some) > 1 else some[0]
            changes[_keys(name)] = value
    for name, values in joint.items():
        changes[_keys(name)] = {"joint": values} if len(set(values)) > 1 else values[0]
    # The model learner looks for the delay too, and must look far enough.
    if task.file.learner == "model" and longest > dict(task.settings("model"))[_REACH]:
        changes["learners", "model", _REACH] = min(longest, _LONGEST_REACH)
    for name, deviation in noise.items():
        if deviation or "noise" in task.file.imperfections.get(name, {}):
            changes["imperfections", name, "noise"] = float(f"{deviation:.2g}")
    return _with_equal_lists(task, changes)


def _with_equal_lists(task: Task, changes: dict[Keys, Any]) -> dict[Keys, Any]:
    """If one of the task's own joint lists stays, the new ones must be as long."""
    kept = (x for name, x in task.spreads.items() if x.joint and _keys(name) not in changes)
    if count := next((len(spread.values) for spread in kept), 0):
        for value in changes.values():
            if isinstance(value, dict) and "joint" in value:
                places = np.linspace(0, len(value["joint"]) - 1, count).round().astype(int)
                value["joint"] = [value["joint"][place] for place in places]
    return changes


def _keys(name: str) -> Keys:
    return "imperfections" if "." in name else "plant", *name.split(".")


def _spread(item: Unknown, estimate: Estimate) -> float | dict[str, list[float]] | None:
    """None if the task's own will do."""
    if estimate.interval is None:
        return estimate.value
    low, high = estimate.interval
    if item.differs_with_zeroing and item.spread:
        lowest, highest = min(item.spread.values), max(item.spread.values)
        if lowest <= estimate.value <= highest:
            return None
        low, high = min(low, lowest), max(high, highest)
    # Outward, to two digits of its width.
    decimals = 1 - math.floor(math.log10(max(high - low, 1e-4 * abs(low), 1e-6 * item.scale)))
    ends = math.floor(low * 10**decimals), math.floor(high * 10**decimals) + 1
    low, high = (min(max(round(end / 10**decimals, decimals), item.low), item.high) for end in ends)
    return {"between": [low, high]} if low < high else low
