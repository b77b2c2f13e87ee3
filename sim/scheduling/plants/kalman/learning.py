"""How a filter's scheduler is learned and judged, unless its task says otherwise."""

from collections.abc import Mapping
from itertools import compress
from math import log
from typing import Any

import numpy as np

from .description import MAX_COASTING_STEPS, Description
from .observability import Unobservable

_RANDOM_EPISODES = 1000  # in a goal; without randomness, all episodes are the same one
_TIE = 1.005  # of the baseline's cost; where an episode ends within a cycle can make this much
_TIE_WITH_OUTAGES = 1.03  # a few long ones move the ratio by 1 % from seed to seed
_OFF_DESIGN = 1.15  # likewise, with another start or other noise
_NOISE_FACTORS = 0.3, 3.0  # on W: filters get retuned
_USUAL_TURNS = 14  # episodes with the task's own W, for one with each of those
_OUTAGE_SHARE = 0.25  # of an episode
_OUTAGE_GROWTH = 1e4  # the most that an unstable filter's variances grow in it
_STEP_KNOTS = 12
_MOST_SENSORS_TOGETHER = 7  # in tables with a column for each of their subsets
_MOST_VARIANCES = 4  # of states, where inputs are chosen without pilot episodes
MOST_AGES = 3  # among the inputs
_PACE_FACTOR = 2  # the tables cover a budget per step this far either side of the first

# The search gets about the same work, in multiplications, whatever the filter's size.
_WORK_PER_CANDIDATE = 4e6
_WORK_PER_SEARCH = 2e7  # of a candidate, over all starts
_EPISODES, _STARTS = (16, 64), (3, 16)


def learning_defaults(
    description: Description, steps: int, is_random: bool, given: Mapping[str, Any]
) -> dict[str, Any]:
    episodes = _RANDOM_EPISODES if is_random else 1
    goal = {"name": "as good as the baseline", "episodes": episodes, "max_cost_ratio": _TIE}
    if any(sensor.outage_fraction for sensor in description.sensors):
        goal["max_cost_ratio"] = _TIE_WITH_OUTAGES
    goals, practice = [goal], {}
    aside = {"episodes": max(episodes // 5, 1), "max_cost_ratio": _OFF_DESIGN}
    if not description.has_end:
        # In its usual cycle, a policy never meets a covariance that is far larger or smaller.
        outage = _outage_steps(description, steps)
        practice = {"knows_start": {"each": [0, 1]}, "outage_steps": {"each": [0, outage]}}
        goals.append(aside | {"name": "after an outage", "plant": {"outage_steps": outage}})
        goals.append(aside | {"name": "from a known state", "plant": {"knows_start": 1}})
    search = _search(description, steps, is_random)
    if len(description.sensors) > _MOST_SENSORS_TOGETHER:
        search["switch_inputs"] = _switch_inputs(description, given)
    if description.final_weight is None:
        search |= _safeguards(description, given)
        if not isinstance(given["plant"].get("W_scale"), dict):
            scales = [description.W_scale * factor for factor in _NOISE_FACTORS]
            search["plant"] = {"W_scale": {"each": [description.W_scale] * _USUAL_TURNS + scales}}
            practice |= {"W_scale": {"each": [description.W_scale, *scales]}}
            goals += [
                aside | {"name": f"with {factor:g} times the noise", "plant": {"W_scale": scale}}
                for factor, scale in zip(_NOISE_FACTORS, scales, strict=True)
            ]
    tiles = {"exploration": 0.1, "learning_rate": 0.1, "streak": 200, "candidates": 10}
    tiles |= {"discount": 0.99 if description.final_weight is None else 1.0}
    learners: dict[str, dict[str, Any]] = dict.fromkeys(["sarsa", "q", "advantage", "g"], tiles)
    learners["search"] = search
    inputs = _inputs(description, steps)
    for name, settings in learners.items():
        chosen = {"grid": {}} if _chooses_inputs(given, name) else inputs
        learners[name] = {"plant": practice} | chosen | settings
        own = _table_at(given, "learners", name, "plant")  # two kinds of spread cannot be merged
        learners[name]["plant"] = {k: v for k, v in learners[name]["plant"].items() if k not in own}
    return {
        "learner": "search",
        "goals": goals,
        "training": {
            "pilot_episodes": 12,
            "ranking_episodes": max(episodes * 2 // 5, _EPISODES[0]),
        },
        "learners": learners,
    }


def _chooses_inputs(given: Mapping[str, Any], learner: str) -> bool:
    return "signals" in given or "inputs" in _table_at(given, "learners", learner)


def _table_at(given: Any, *keys: str) -> Mapping[str, Any]:
    """What the task itself gives. Anything but a table is refused later."""
    for key in keys:
        given = given.get(key) if isinstance(given, dict) else None
    return given if isinstance(given, dict) else {}


def _search(description: Description, steps: int, is_random: bool) -> dict[str, Any]:
    work = steps * description.work_per_step
    episodes = _EPISODES[0] if description.final_weight is None else 1
    if is_random:
        episodes = int(np.clip(_WORK_PER_CANDIDATE / work, *_EPISODES))
    return {
        "shapes": "free",
        "switches": len(description.sensors) > 1,
        "monotonic": description.final_weight is None,
        "renewal": 0.1,
        "generations": 100,
        "episodes": episodes,
        "starts": int(np.clip(_WORK_PER_SEARCH / (episodes * work), *_STARTS)),
    }


def _switch_inputs(description: Description, given: Mapping[str, Any]) -> list[list[str]]:
    """For each sensor: the variances that it measures, those in the cost that these drive, its own
    signals, and what is left of the episode. Inputs that the task names go to every sensor."""
    size, sensors = len(description.A), description.sensors
    drives = np.linalg.matrix_power(np.eye(size, dtype=bool) | np.array(description.A, bool), size)
    is_weighed = np.diagonal(description.L or description.final_weight or ()) > 0
    left = ["budget_per_step"] * description.has_end
    if description.final_weight is not None:
        left = ["budget_left"] * bool(description.budget) + ["steps_left"]
    inputs = []
    for name, sensor, readings in zip(
        description.sensor_names, sensors, description.reading_names, strict=True
    ):
        is_measured = np.any(sensor.C, axis=0)
        names = readings or [*compress(description.variance_names, is_measured)]
        is_driven = drives @ is_measured & is_weighed & ~is_measured
        names = [*names, *compress(description.variance_names, is_driven)]
        own = [f"{name}_warm_up_left"] * bool(sensor.warm_up_steps)
        own += [f"{name}_availability"] * bool(sensor.outage_fraction)
        inputs.append((names[:_MOST_VARIANCES] or description.variance_names[:1]) + own + left)
    match given:
        case {"learners": {"search": {"inputs": [*names]}}}:
            return [names] * len(sensors)
        case {"signals": [*signals]}:
            names = [str(signal.get("name")) for signal in signals if isinstance(signal, dict)]
            return [[name for name in own if name in names] or names for own in inputs]
    return inputs


def _safeguards(description: Description, given: Mapping[str, Any]) -> dict[str, Any]:
    """A larger variance never measures less, and one that is far too large always measures."""
    rising, backstops = [*description.variance_names], _backstops(description)
    for bit, names in enumerate(description.reading_names):
        rising += names
        backstops |= dict.fromkeys(names, 2**bit)
    if isinstance(signals := given.get("signals"), list):
        names = [signal.get("name") for signal in signals if isinstance(signal, dict)]
        rising = [name for name in rising if name in names]
    return {
        "rising": rising,
        "backstops": {name: backstops[name] for name in rising if name in backstops},
        "ages": [age for age in _ages(description, given) if age["of"] in rising],
    }


def _ages(description: Description, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """For the dearest sensors, by the first variance that each measures."""
    own = _table_at(given, "learners", "search").keys() & {"inputs", "switch_inputs", "curve"}
    if own or len(description.sensors) > _MOST_SENSORS_TOGETHER:
        return []
    ages, highest = [], max(sensor.cost for sensor in description.sensors)
    for bit, (sensor, readings) in enumerate(
        zip(description.sensors, description.reading_names, strict=True)
    ):
        names = readings or [*compress(description.variance_names, np.any(sensor.C, axis=0))]
        if names and sensor.cost == highest:
            ages.append({"of": names[0], "switch": 2**bit})
    return ages[:MOST_AGES]


def _backstops(description: Description) -> dict[str, int]:
    """For each state that the sensors can observe: those that measure it, or else all."""
    is_observable = ~Unobservable(description, description.sensors).is_involved
    bits = 2 ** np.arange(len(description.sensors))
    direct = bits @ [np.any(sensor.C, axis=0) for sensor in description.sensors]
    commands = np.where(direct, direct, bits.sum()).tolist()
    pairs = zip(description.variance_names, commands, strict=True)
    return dict(compress(pairs, is_observable))


def _inputs(description: Description, steps: int) -> dict[str, Any]:
    """Pilot episodes choose them, but would take a variance that grows unseen for a telling one."""
    grid = _grid(description, steps)
    if not description.whole_covariance:
        return {"grid": grid}
    is_growing = Unobservable(description, description.sensors).is_growing
    if not is_growing.any():
        return {"grid": grid}
    own = [signal["name"] for signal in description.extra_signals]
    own = own[len(description.correlation_names) :]
    bounded = [*compress(description.variance_names, ~is_growing)][:_MOST_VARIANCES]
    return {"grid": grid, "inputs": [*own, *bounded, *grid]}


def _grid(description: Description, steps: int) -> dict[str, Any]:
    """What pilot episodes cannot tell."""
    if description.final_weight is not None:
        knots = np.unique(np.geomspace(1, max(steps, 2), _STEP_KNOTS).round())
        return {"steps_left": {"edges": knots.tolist()}}
    if description.budget is not None:
        pace = description.budget / steps
        return {"budget_per_step": {"range": [pace / _PACE_FACTOR, pace * _PACE_FACTOR]}}
    return {}


def _outage_steps(description: Description, steps: int) -> int:
    growth = 2 * log(max(np.abs(np.linalg.eigvals(np.array(description.A))).max(), 1 + 1e-9))
    return round(min(_OUTAGE_SHARE * steps, log(_OUTAGE_GROWTH) / growth, MAX_COASTING_STEPS))
