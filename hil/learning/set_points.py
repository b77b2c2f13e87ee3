"""The references while learning. Those that nobody gives step at random, as in simulation."""

import random
from collections.abc import Mapping
from numbers import Real

from ...controller import InputError
from ...sim import Task
from ..logs import Profile
from ..protocol import Connection
from ..runtime import ReferenceSource


class RandomSteps:
    """A value that is drawn evenly from `span`, afresh after each `hold_s`."""

    def __init__(self, span: tuple[float, float], hold_s: float, seed: str) -> None:
        self._span, self._hold_s, self._seed = span, hold_s, seed
        self._step, self._value = -1, 0.0

    def __call__(self, time_s: float) -> float:
        if (step := int(time_s / self._hold_s + 1e-9)) != self._step:
            self._step, self._value = (
                step,
                random.Random(f"{self._seed} {step}").uniform(*self._span),
            )
        return self._value


def sources_for_learning(
    task: Task, connection: Connection, given: Mapping[str, float | Profile], seed: str
) -> dict[str, ReferenceSource]:
    """For each reference that the rig does not send. Raises InputError."""
    for name, source in given.items():
        if not isinstance(source, Real | Profile):  # they go to the process that holds the wire
            raise InputError(f"while learning, {name} must be a number or a Profile")
    interface, sent = task.interface, connection.link(task.rig_interface).wiring.references
    drawn = {
        item.name: RandomSteps(
            interface.followed(item).arc(item.range),
            item.hold_s or task.file.duration_s,
            f"{seed} {item.name}",
        )
        for item in interface.references
        if item.name not in sent
    }
    return {**drawn, **given}
