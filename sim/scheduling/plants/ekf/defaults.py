"""What a nonlinear filter adds to the defaults of a linear one."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from ..kalman import MOST_AGES, WIDEST_RANGE
from .description import WEIGHTED_VARIANCE, FixedKeys, Nonlinear
from .functions import Trial

_MARGIN = 0.5  # of the span that the trial episodes saw, on each side
_DIVERGING, _DIVERGING_OFF_DESIGN = 0.01, 0.1  # of a goal's episodes, which may fail
_MOST_VARIANCES, _MOST_ESTIMATES = 3, 2  # among the inputs
_FEWEST_EPISODES = 32  # of a candidate: here the covariance depends on the truth's path too
_CYCLES = 20  # in an episode, roughly
_LEAST_GROWTH = 0.05  # of an error in a cycle, that an estimate must explain to be an input


def nonlinear_defaults(
    linear: dict[str, Any],
    description: Nonlinear,
    keys: FixedKeys,
    trial: Trial,
    given: Mapping[str, Any],
) -> dict[str, Any]:
    defaults = linear | {"goals": [*map(_allowing_divergence, linear["goals"])]}
    if "signals" in given:
        return defaults
    traces = [WEIGHTED_VARIANCE, *description.reduction_names]
    signals = [{"name": name, "range": WIDEST_RANGE, "scale": "log"} for name in traces]
    signals += [
        {
            "name": f"{state}_estimate",
            "range": [-turn / 2, turn / 2] if turn else _range(trial, state),
        }
        for state, turn in zip(keys.states, keys.turns, strict=True)
    ]
    signals += [{"name": name, "range": _range(trial, name)} for name in keys.known_inputs]
    steps = linear["duration_s"] / linear["period_s"]
    inputs = [*traces, *_telling_variances(description), *_telling_estimates(keys, trial, steps)]
    learners = {
        name: _with_inputs(settings, inputs, description)
        for name, settings in linear["learners"].items()
    }
    search = _with_ages(_with_safeguards(learners["search"], description), description)
    learners["search"] = search | {"episodes": max(search["episodes"], _FEWEST_EPISODES)}
    return defaults | {"signals": linear["signals"] + signals, "learners": learners}


def _allowing_divergence(goal: dict[str, Any]) -> dict[str, Any]:
    share = _DIVERGING_OFF_DESIGN if "plant" in goal else _DIVERGING
    return goal | {"max_misses": int(share * goal["episodes"])}


def _range(trial: Trial, name: str) -> list[float]:
    low, high = trial.span_of(name)
    margin = max(_MARGIN * (high - low), 1e-3 * abs(low)) or 1.0
    return [float(f"{end:.5g}") for end in (low - margin, high + margin)]


def _telling_variances(description: Nonlinear) -> list[str]:
    """Of states that are measured but not in the cost: a reduction misses their later worth."""
    is_measured = np.vstack([sensor.seen_rows for sensor in description.sensors]).any(axis=0)
    names = compress(description.variance_names, is_measured & ~description.is_weighed)
    return [*names][:_MOST_VARIANCES]


def _telling_estimates(keys: FixedKeys, trial: Trial, steps: float) -> list[str]:
    """Those that say how fast errors will grow. The reductions have what the others say of H."""
    effects = trial.effects_on_growth()
    names = [name for name, effect in effects.items() if effect * steps / _CYCLES > _LEAST_GROWTH]
    names = sorted(names, key=effects.__getitem__, reverse=True)[:_MOST_ESTIMATES]
    return [f"{name}_estimate" if name in keys.states else name for name in names]


def _with_inputs(
    settings: dict[str, Any], inputs: list[str], description: Nonlinear
) -> dict[str, Any]:
    """Pilot episodes would choose the estimates, which differ most and may tell nothing."""
    reductions = description.reduction_names
    if "switch_inputs" in settings:
        pairs = zip(reductions, settings["switch_inputs"], strict=True)
        return settings | {"switch_inputs": [[name, *others] for name, others in pairs]}
    if "inputs" in settings:  # a variance grows unseen, and the weighted one may too
        return settings | {"inputs": [*reductions, *settings["inputs"]]}
    own = [signal["name"] for signal in description.extra_signals]
    own = own[len(description.correlation_names) :]
    return settings | {"inputs": [*inputs, *own, *settings["grid"]]}


def _with_safeguards(search: dict[str, Any], description: Nonlinear) -> dict[str, Any]:
    """Those of the variances."""
    if "rising" not in search:
        return search
    backstops = dict(zip(description.reduction_names, description.sensor_commands, strict=True))
    weighed = compress(description.variance_names, description.is_weighed)
    if search["backstops"].keys() >= set(weighed):
        backstops[WEIGHTED_VARIANCE] = sum(description.sensor_commands)
    rising = [*search["rising"], WEIGHTED_VARIANCE, *description.reduction_names]
    return search | {"rising": rising, "backstops": search["backstops"] | backstops}


def _with_ages(search: dict[str, Any], description: Nonlinear) -> dict[str, Any]:
    """Of the cheaper sensors too. The dearest may serve only at the start, and have no cycle."""
    if not (ages := search.get("ages")):
        return search
    known = {age["switch"] for age in ages}
    others = [2**bit for bit in range(len(description.sensors)) if 2**bit not in known]
    ages = [*ages, *({"of": WEIGHTED_VARIANCE, "switch": switch} for switch in others)]
    return search | {"ages": ages[:MOST_AGES]}
