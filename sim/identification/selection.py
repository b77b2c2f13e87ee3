"""Model selection: which effects a log calls for, by the errors of free runs.

All are added at once, and each is then dropped unless the error is much larger without it. A test
of significance would not do: on a real machine every effect is significant, and takes the place
of what is truly missing.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ...controller import InputError
from ..plants import EffectNames
from ..task import Task
from .effects import Effect, extended, frictions, lag, unknowns_in
from .output_error import OutputError
from .unknowns import Unknown

# By these factors an effect must lessen a signal's mean square error, beyond its noise.
HALF = 2.0
NEARLY_ALL = 9.0  # for one that can stand in for the drive's gain, and so move any mass
_SIGNIFICANT = 25.0  # a likelihood ratio of five standard deviations
_LEAST_EXCESS = 0.01  # of the noise's variance
_HOPE = 0.7  # a fall in the cost, for each row, that a fit must be heading for
_FEW_STEPS, _STEPS = 6, 25


@dataclass(frozen=True)
class Comparison:
    free: Sequence[Unknown]  # in every model
    noise: np.ndarray  # of each sensor

    def fitted(
        self,
        start: OutputError,
        effects: Sequence[Effect],
        steps: int = _STEPS,
        rival: OutputError | None = None,
    ) -> OutputError:
        """It gives up once it is not heading for a far lower cost than the rival's."""
        to_beat = rival.cost - _HOPE * len(rival.predictor.samples) if rival else math.inf
        return start.fitted([*self.free, *unknowns_in(effects)], steps, to_beat)

    def is_better(self, one: OutputError, other: OutputError, factor: float) -> bool:
        ours, theirs = (
            np.maximum(item.errors**2 - self.noise**2, _LEAST_EXCESS * self.noise**2)
            for item in (one, other)
        )
        return one.cost < other.cost - _SIGNIFICANT and not (theirs <= factor * ours).all()


def select(
    task: Task,
    comparison: Comparison,
    plain: OutputError,
    stated: Sequence[Unknown],
    keep: Sequence[str],
) -> tuple[OutputError, list[Effect]]:
    """`stated` are offsets and dead bands. The plant may still have dropped effects, at size 0."""
    optional = {item.name: Effect([item], {item.name: item.guess}) for item in reversed(stated)}
    offsets = [effect for name, effect in optional.items() if name.endswith(".offset")]
    found, effects = _with_every_effect(task, comparison, plain, offsets, keep)
    if not comparison.is_better(found, plain, HALF):
        found, effects = plain, []
    for item in (item for item in stated if item.name.endswith(".dead_band")):
        start = found.changed({item.name: max(item.guess, item.scale / 10)})
        tried = comparison.fitted(start, [*effects, optional[item.name]], rival=found)
        if comparison.is_better(tried, found, NEARLY_ALL):
            found, effects = tried, [*effects, optional[item.name]]
    for effect in list(effects):
        others = [item for item in effects if item is not effect]
        without = comparison.fitted(found.changed(effect.absent), others)
        if not comparison.is_better(found, without, HALF):
            found, effects = without, others
    if not any(effect.keys for effect in effects):
        found = plain.changed({name: found.values[name] for name in plain.values})
    return found, effects


def _with_every_effect(
    task: Task,
    comparison: Comparison,
    plain: OutputError,
    offsets: Sequence[Effect],
    keep: Sequence[str],
) -> tuple[OutputError, list[Effect]]:
    """Each command's friction acts against the state with which it explains most."""
    commands = task.interface.command_names if task.model.effect_parts else []
    lags, rubbing = (
        [
            command
            for command in commands
            if command not in task.file.plant.get(key, ())
            and getattr(EffectNames.of(command), name) not in keep
        ]
        for key, name in (("added_lag", "lag_s"), ("added_friction", "friction"))
    )
    others, start = [*(lag(plain, command) for command in lags), *offsets], plain
    try:
        start = extended(task, plain, others) if lags and not rubbing else plain
    except InputError:  # a name is taken
        others = list(offsets)
    speeds: dict[str, str] = {}
    chosen: list[Effect] = []
    for command in rubbing:
        tried = []
        for state, effect in frictions(task, plain, command).items():
            with suppress(InputError):
                effects = [effect, *chosen, *others]
                found = comparison.fitted(extended(task, plain, effects), effects, _FEW_STEPS)
                tried.append((found.cost, found, state, effect))
        if tried:
            _, start, speeds[command], effect = min(tried, key=lambda item: item[0])
            chosen.append(effect)
    if rubbing and not chosen:
        return _with_every_effect(
            task,
            comparison,
            plain,
            offsets,
            [*keep, *(EffectNames.of(x).friction for x in rubbing)],
        )
    found = comparison.fitted(start, [*chosen, *others])
    if chosen and comparison.is_better(found, plain, HALF):
        pairs = zip(speeds.items(), chosen, strict=True)
        chosen = [frictions(task, found, name).get(state, old) for (name, state), old in pairs]
        within = {
            x.name: min(max(found.values[x.name], x.low), x.high) for x in unknowns_in(chosen)
        }
        found = comparison.fitted(found.changed(within), [*chosen, *others])
    return found, [*chosen, *others]
