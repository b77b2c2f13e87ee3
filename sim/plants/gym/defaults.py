"""The rest of a task, from an environment's spaces and from pilot episodes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....controller import InputError
from ....controller.policy import Status
from .environment import Environment

_PILOT_STEPS, _PILOT_EPISODES, _LONGEST_HOLD = 5000, 10, 30  # at least, at least, and at most
_USUAL_STEPS, _MOST_STEPS = 1000, 10_000  # of an episode, if the environment states no limit
_MARGIN = 1.5  # in the pilot's spans, on each side: a good policy goes where random ones do not
_NOMINAL_BOUND = 100  # spans away from the pilot; such a bound only stands for infinity
_GOAL_EPISODES, _RANKING_EPISODES = 100, 30

_Table = dict[str, Any]  # of a task file


@dataclass(frozen=True)
class _Episode:
    observations: np.ndarray
    cost: float
    status: int


def signal_names(environment: Environment) -> list[str]:
    return [f"observation_{index}" for index in range(len(environment.bounds))]


def task_defaults(environment: Environment) -> dict[str, Any]:
    """All but the commands."""
    commands = commands_of(environment)
    steps = environment.spec.max_episode_steps or _episode_steps(environment, commands)
    pilot = _pilot(environment, commands, min(steps, _MOST_STEPS))
    seen = np.concatenate([episode.observations for episode in pilot])
    if not np.isfinite(seen).all():
        index = int(np.isfinite(seen).all(axis=0).argmin())
        raise InputError(f"observation_{index} was not a finite number in a pilot episode")
    ranges = map(_range, environment.bounds, seen.min(axis=0), seen.max(axis=0))
    return {
        "period_s": environment.period_s,
        "duration_s": round(steps * environment.period_s, 9),
        "learner": "batch" if len(commands) == 1 else "search",
        "signals": [
            {"name": name, "range": span}
            for name, span in zip(signal_names(environment), ranges, strict=True)
        ],
        "cost": {"episode": "sum"},
        "training": {"ranking_episodes": _RANKING_EPISODES},
        "goals": [_goal(environment, pilot)],
    }


def commands_of(environment: Environment) -> list[_Table]:
    """One for each number of the action. Their safe values are guesses."""
    spans = environment.spans
    keys = _levels if environment.is_discrete else _continuous
    names = [f"action_{index}" for index in range(len(spans))] if spans[1:] else ["action"]
    return [{"name": name} | keys(*span) for name, span in zip(names, spans, strict=True)]


def _levels(low: float, high: float) -> _Table:
    if not 1 <= high - low < 4096:
        raise InputError(f"it has {high - low + 1:g} action(s), but must have 2 to 4096")
    levels = [*range(int(low), int(high) + 1)]
    # Of three, as on MountainCar and Acrobot, the middle one is usually no push at all.
    return {"levels": levels, "safe": levels[1 if len(levels) == 3 else 0]}


def _continuous(low: float, high: float) -> _Table:
    # Without a bound, it is Gymnasium's custom to expect about -1 to 1.
    low = low if low > -1e12 else min(-1.0, high - 2)
    high = high if high < 1e12 else max(1.0, low + 2)
    safe = 0.0 if low <= 0 <= high else float(f"{(low + high) / 2:.4g}")
    return {"range": [low, high], "safe": safe}


def _pilot(environment: Environment, commands: list[_Table], steps: int) -> list[_Episode]:
    episodes: list[_Episode] = []
    while len(episodes) < _PILOT_EPISODES or (
        sum(len(episode.observations) for episode in episodes) < _PILOT_STEPS
    ):
        episodes.append(_random_episode(environment, commands, steps, len(episodes)))
    return episodes


def _random_episode(
    environment: Environment, commands: list[_Table], steps: int, seed: int
) -> _Episode:
    rng = np.random.default_rng(seed)

    def held_at_random(command: _Table) -> np.ndarray:
        levels = command.get("levels")
        drawn = rng.choice(levels, steps) if levels else rng.uniform(*command["range"], size=steps)
        return drawn.repeat(int(_LONGEST_HOLD ** rng.random()))[:steps]

    actions = np.column_stack([*map(held_at_random, commands)])
    seen, total, status = np.empty((steps + 1, len(environment.bounds))), 0.0, Status.RUNNING
    environment.reset(seed, seen[0])
    taken = 0
    while taken < steps and status == Status.RUNNING:
        cost, status = environment.step(actions[taken].tolist(), seen[taken + 1])
        total, taken = total + cost, taken + 1
    return _Episode(seen[: taken + 1].copy(), total, status)


def _episode_steps(environment: Environment, commands: list[_Table]) -> int:
    """It may keep a time limit of its own."""
    trials = [_random_episode(environment, commands, _MOST_STEPS, seed) for seed in range(3)]
    ended = [len(item.observations) - 1 for item in trials if item.status != Status.RUNNING]
    return max([_USUAL_STEPS, *ended])


def _range(bounds: tuple[float, float], lowest: float, highest: float) -> list[float]:
    """The stated bounds, where they are real and the pilot kept to them."""
    span = max(highest - lowest, 1e-3 * abs(highest)) or 1.0
    step = 10.0 ** math.floor(math.log10(span) - 1)
    slack = 1e-6 * max(abs(lowest), abs(highest))
    low, high = bounds
    if not (-slack <= lowest - low <= _NOMINAL_BOUND * span and high - low >= span / 2):
        low = float(f"{math.floor((lowest - _MARGIN * span) / step) * step:.9g}")
    if not (-slack <= high - highest <= _NOMINAL_BOUND * span and high - low >= span / 2):
        high = float(f"{math.ceil((highest + _MARGIN * span) / step) * step:.9g}")
    return [low, high]


def _goal(environment: Environment, pilot: list[_Episode]) -> dict[str, Any]:
    if (threshold := environment.spec.reward_threshold) is not None:
        name, bound = f"a mean reward of {threshold:g}", -float(threshold)
    else:
        costs = np.array([episode.cost for episode in pilot])
        # Not beyond half way to the best, which may be all that can be had.
        lead = min(2 * costs.std() / len(costs) ** 0.5, (costs.mean() - costs.min()) / 2)
        bound = costs.mean() - max(lead, 1e-3 * abs(costs.mean()), 1e-9)
        name, bound = "better than random actions", float(f"{bound:.6g}")
    return {"name": name, "episodes": _GOAL_EPISODES, "max_mean_cost": bound}
