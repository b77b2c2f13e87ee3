"""A lag and dry friction, which a task may add between each command and its own plant.

    lag_s lagged' = command - lagged
    acting = lagged - friction tanh(speed / slip)

What acts is held over each of a few parts of a period. So friction that is too stiff for them
makes the speed chatter a little about zero, and cannot make the integration diverge.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...controller import InputError
from ...controller.jit import kernel
from ...controller.jit.elementary import exp, tanh
from ...controller.support import Model, Name, NonNegative, Number, Positive, unknown
from ..task import TaskFile
from ._own import start_of

_PARTS = 8  # of a period


def effect_parts(is_continuous: bool) -> int:
    return _PARTS if is_continuous else 1


class EffectNames(NamedTuple):
    """Of one command's numbers."""

    lag_s: str
    lagged: str  # a state
    friction: str
    slip: str

    @classmethod
    def of(cls, command: str) -> "EffectNames":
        return cls(*(f"{command}_{field}" for field in cls._fields))


class EffectKeys(Model):
    added_lag: tuple[Name, ...] = ()  # commands
    added_friction: dict[Name, Name] = {}  # for a command, the state that is its speed

    @property
    def has_effects(self) -> bool:
        return bool(self.added_lag or self.added_friction)

    @property
    def lag_states(self) -> list[str]:
        return [EffectNames.of(command).lagged for command in self.added_lag]

    def parts(self, is_continuous: bool) -> int:
        """Into which a period is cut."""
        return effect_parts(is_continuous) if self.has_effects else 1

    def effect_fields(self, task: TaskFile, states: Sequence[str]) -> Iterator[tuple[str, Any]]:
        """Each parameter's name, then its annotation and default. Raises InputError."""
        safe = {command.name: command.safe for command in task.commands}
        for key in ("added_lag", "added_friction"):
            for command in getattr(self, key):
                if command not in safe:
                    raise InputError(f"plant.{key}: {unknown('command', command, safe)}")
        for command in self.added_lag:
            names = EffectNames.of(command)
            yield names.lag_s, (NonNegative, ...)
            yield start_of(names.lagged), (Number, safe[command])
        for command, speed in self.added_friction.items():
            if speed not in states:
                raise InputError(f"plant.added_friction: {unknown('state', speed, states)}")
            names = EffectNames.of(command)
            yield names.friction, (Number, ...)
            yield names.slip, (Positive, ...)


@kernel
def lag_weights(lag_s: float, part_s: float) -> tuple[float, float]:
    """The fractions of a lag's error that are left on average over a part, and at its end."""
    ratio = lag_s / part_s
    left = exp(-1 / max(ratio, 0.01))
    return ratio * (1 - left), left


@kernel
def dry_friction(friction: float, speed: float, slip: float) -> float:
    return friction * tanh(speed / slip)
