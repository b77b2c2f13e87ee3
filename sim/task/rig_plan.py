"""A task's [rig] table: what differs when the plant is a real machine."""

import math
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field, ValidationError, WrapValidator

from ...controller import InputError, Interface, Signal
from ...controller.interface import Unit
from ...controller.learners import find_learner
from ...controller.support import Count, Interval, Model, Name, Number, Positive, Seconds, within


class Watched(Model):
    """A signal that the rig sends after the task's own, and that only the guard looks at."""

    name: Name
    unit: Unit = ""
    limits: Interval
    ready: Interval | None = None

    @property
    def signal(self) -> Signal:
        low, high = self.limits
        wide = (low - (high - low) / 10, high + (high - low) / 10)
        return Signal.parse(self.model_dump() | {"range": wide}, f"rig.watch.{self.name}")


def _sizes(given: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(given)
    except ValidationError:  # pydantic would name each member of the union
        raise InputError("should be a number above 0, or a table of such by command") from None


class RigPlan(Model):
    learner: str | None = None
    # The farthest from the safe value that is sent: for every command, or by name.
    exploration: Annotated[Positive | dict[str, Positive], WrapValidator(_sizes)] | None = None
    max_failures: Count | None = None
    max_time_s: Seconds | None = None
    practice_s: Seconds | None = None
    hold_s: Seconds | None = None
    max_cost: Number | None = None
    watch: Annotated[tuple[Watched, ...], Field(max_length=16)] = ()

    def cap_of(self, command: str) -> float:
        sizes = self.exploration
        return (sizes.get(command) if isinstance(sizes, dict) else sizes) or math.inf

    def on_the_wire(self, interface: Interface) -> Interface:
        """With the watched signals after its own. Raises InputError."""
        if not self.watch:
            return interface
        signals = (*interface.signals, *(item.signal for item in self.watch))
        parts = {key: getattr(interface, key) for key in Interface.model_fields}
        return Interface.parse(parts | {"signals": signals}, "rig.watch")

    def check(self, interface: Interface) -> None:
        self.on_the_wire(interface)
        for name in self.exploration if isinstance(self.exploration, dict) else ():
            with within("rig.exploration"):
                interface.command_named(name)
        if self.learner is not None:
            with within("rig.learner"):
                find_learner(self.learner)
