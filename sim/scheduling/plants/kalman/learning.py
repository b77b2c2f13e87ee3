"""How a filter's scheduler is learned and judged, unless its task says otherwise."""

from collections.abc import Mapping
from math import log
from typing import Any

import numpy as np

from .description import MAX_COASTING_STEPS, Description

_RANDOM_EPISODES = 1000  # in a goal; without randomness, all episodes are the same one
_OUTAGE_SHARE = 0.25  # of an episode
_OUTAGE_GROWTH = 1e4  # the most that an unstable filter's variances grow in it
_STEP_KNOTS = 12
_PACE_FACTOR = 2  # the tables cover a budget per step this far either side of the first

# The search gets about the same work, in multiplications, whatever the filter's size.
_WORK_PER_CANDIDATE = 2e6
_WORK_PER_SEARCH = 1e7  # of a candidate, over all starts
_EPISODES, _STARTS = (4, 32), (3, 16)


def learning_defaults(
    description: Description, steps: int, is_random: bool, given: Mapping[str, Any]
) -> dict[str, Any]:
    episodes = _RANDOM_EPISODES if is_random else 1
    goal = {"name": "as good as the baseline", "episodes": episodes, "max_cost_ratio": 1.01}
    goals, practice = [goal], {}
    if not description.has_end:
        # In its usual cycle, a policy never meets a covariance that is far larger or smaller.
        outage = _outage_steps(description, steps)
        practice = {"knows_start": {"each": [0, 1]}, "outage_steps": {"each": [0, outage]}}
        goals.append(goal | {"name": "after an outage", "plant": {"outage_steps": outage}})
        goals.append(goal | {"name": "from a known state", "plant": {"knows_start": 1}})
    tiles = {"exploration": 0.1, "learning_rate": 0.1, "streak": 200, "candidates": 10}
    tiles |= {"discount": 0.99 if description.final_weight is None else 1.0}
    learners: dict[str, dict[str, Any]] = dict.fromkeys(["sarsa", "q", "advantage", "g"], tiles)
    learners["search"] = _search(description, steps, is_random)
    for name, settings in learners.items():
        grid = {} if _chooses_inputs(given, name) else _grid(description, steps)
        learners[name] = settings | {"plant": practice, "grid": grid}
    return {
        "learner": "search",
        "goals": goals,
        "training": {"pilot_episodes": 12, "ranking_episodes": max(episodes // 5, 4)},
        "learners": learners,
    }


def _chooses_inputs(given: Mapping[str, Any], learner: str) -> bool:
    learners = given.get("learners")
    settings = learners.get(learner) if isinstance(learners, dict) else None
    return "signals" in given or (isinstance(settings, dict) and "inputs" in settings)


def _search(description: Description, steps: int, is_random: bool) -> dict[str, Any]:
    work = steps * description.work_per_step
    episodes = 1 if description.has_end else _EPISODES[0]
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
