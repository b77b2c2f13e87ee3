"""The joint of a machine that may have to be swung up, as its task's signals and cost show it."""

from typing import NamedTuple

from .cost import Cost
from .interface import Interface
from .signals import Signal


class FreeAngle(NamedTuple):
    signal: Signal
    target: float


def free_angles(interface: Interface, cost: Cost) -> list[FreeAngle]:
    """Those that wrap, have no limits, and are priced against a fixed target that they need not
    start near. There are none if the task has references, or several commands."""
    if interface.references or len(interface.commands) > 1:
        return []
    targets = {term.of: term.target for term in cost.terms if term.weight and not term.minus}
    return [
        FreeAngle(signal, targets[signal.name])
        for signal in interface.signals
        if signal.wrap and not signal.limits and signal.name in targets
        if not signal.ready
        or not signal.is_within(signal.ready_window, targets[signal.name])
        or signal.is_within(signal.ready_window, targets[signal.name] + signal.wrap / 2)
    ]
