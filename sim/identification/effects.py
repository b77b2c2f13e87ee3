"""The common effects that a task's equations may lack, and that a task can be given."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..plants import EffectNames
from ..task import Task
from .output_error import OutputError
from .unknowns import Role, Unknown

_MOST_SPEEDS = 8  # of the states, that friction is tried against
_FIRST_FRICTION = 0.3  # of a command's deviation
_NARROWEST_SLIP, _WIDEST_SLIP = 1e-4, 1.0  # of the speed's scale
_WIDEST_IF_INDIRECT = 0.1  # against a position, a wide slip would make friction a spring


@dataclass(frozen=True)
class Effect:
    unknowns: list[Unknown]  # its size first
    absent: Mapping[str, float] = field(default_factory=dict)
    keys: Mapping[str, Any] = field(default_factory=dict)  # of [plant], that add it to the task
    meaning: str = ""


def unknowns_in(effects: Sequence[Effect]) -> list[Unknown]:
    return [item for effect in effects for item in effect.unknowns]


def plant_keys(task: Task, effects: Sequence[Effect]) -> dict[str, Any]:
    """Those of [plant] that add these effects to any that it has."""
    keys: dict[str, Any] = {}
    for key, added in (pair for effect in effects for pair in effect.keys.items()):
        before = keys.get(key, task.file.plant.get(key, type(added)()))
        keys[key] = before | added if isinstance(added, dict) else [*before, *added]
    return keys


def extended(task: Task, plain: OutputError, effects: Sequence[Effect]) -> OutputError:
    """With a plant that has these effects, at their first guesses. Raises InputError."""
    absent = {name: x for effect in effects if effect.keys for name, x in effect.absent.items()}
    predictor = plain.predictor.extended(plant_keys(task, effects) | absent)
    noise = {item.name: 0.0 for item in predictor.noise_unknowns()}
    guesses = {item.name: item.guess for item in unknowns_in(effects)}
    values = {**predictor.given, **noise, **plain.values, **guesses}
    predictor.rebuild(values)
    return OutputError(replace(plain.likelihood, predictor=predictor), values)


def lag(found: OutputError, command: str) -> Effect:
    """It has passed for a delay so far."""
    samples, name = found.predictor.samples, EffectNames.of(command).lag_s
    guess_s = samples.period_s * max(found.values[f"{command}.delay_samples"] / 2, 1.0)
    longest_s = samples.period_s * len(samples)
    unknown = Unknown(name, Role.UNCERTAIN, guess_s, samples.period_s, 0.0, longest_s)
    return Effect([unknown], {name: 0.0}, {"added_lag": [command]}, f"a lag of {command}")


def frictions(task: Task, found: OutputError, command: str) -> dict[str, Effect]:
    """By the state that each acts against. Once one is fitted, its slip may be narrower."""
    predictor, names = found.predictor, EffectNames.of(command)
    sent = predictor.samples.commands[:, task.interface.command_names.index(command)]
    without = {name: 0.0 for name in (names.friction, names.lag_s) if name in found.values}
    if not np.ptp(sent) or not (slopes := predictor.linearised({**found.values, **without})):
        return {}
    A, B = (np.median(matrices, axis=0) for matrices in zip(*slopes, strict=True))
    push = B[:, task.interface.command_names.index(command)]
    reach = sum(np.linalg.matrix_power(A, steps) for steps in range(len(A))) @ push
    size = abs(found.values.get(names.friction, 0.0))
    effects, scales = {}, predictor.state_scales.tolist()
    for index in np.argsort(-np.abs(reach) / scales)[:_MOST_SPEEDS].tolist():
        # With less slip, friction would reverse the speed within a part of a period.
        least = (size or np.abs(sent).max()) * abs(push[index]) / task.model.effect_parts
        least = float(max(least, _NARROWEST_SLIP * scales[index]))
        # In two steps, what the command drives directly moves twice as far as in one; else more.
        is_direct = abs((A @ push + push)[index]) < 3 * abs(push[index])
        most = max((_WIDEST_SLIP if is_direct else _WIDEST_IF_INDIRECT) * scales[index], 4 * least)
        slip = Unknown(names.slip, Role.NUISANCE, max(most / 8, 2 * least), least, least, most)
        guess = math.copysign(size or _FIRST_FRICTION * sent.std(), reach[index])
        low, high = sorted([0.0, math.copysign(math.inf, guess)])
        state = predictor.states[index]
        effects[state] = Effect(
            [
                Unknown(names.friction, Role.UNCERTAIN, guess, float(sent.std()) / 10, low, high),
                slip,
            ],
            {names.friction: 0.0, names.slip: slip.guess},
            {"added_friction": {command: state}},
            f"dry friction against {state}",
        )
    return effects
