"""Inputs that a learner derives for itself: errors and rates."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..interface import TOP_COUNT, Cost, Input, Interface, Signal

_CROSSINGS = 4  # of a signal's span in one hold of the references, at the end of its rate's range
_LEAST_COUNTS = 16  # at the end of a range: enough to divide into cells


def with_tracking_inputs(interface: Interface, cost: Cost, duration_s: float) -> Interface:
    """Where a task has references and lists no inputs: their errors, and rates for damping.

    An error goes the short way round, which tables over an angle and its reference cannot.
    """
    if interface.inputs or not interface.references:
        return interface
    references = interface.references
    for item in references:
        width = np.ptp(interface.span(item.name))
        interface, _ = with_input(interface, "difference", (item.of, item.name), width)
    named = {name for term in cost.terms for name in (term.of, term.minus)}
    named |= {item.of for item in references}
    hold_s = min(duration_s, *(item.hold_s or np.inf for item in references))
    for signal in interface.signals:
        if signal.name in named and _lacks_a_rate(signal, interface.signals):
            fastest = _CROSSINGS * np.ptp(interface.span(signal.name)) / hold_s
            interface, _ = with_input(interface, "rate", (signal.name,), fastest)
    return interface


def with_input(
    interface: Interface, kind: Literal["difference", "rate"], of: tuple[str, ...], size: float
) -> tuple[Interface, str]:
    """As `Interface.with_input`, but it is called NAME_error or NAME_rate, and spans ± `size` as
    nearly as its counts allow."""
    if name := interface.find_input(kind, *of):
        return interface, name
    name = f"{of[-1][:24]}_{'rate' if kind == 'rate' else 'error'}"
    while name in (*interface.names, *interface.command_names):
        name += "2"
    step = interface.scales[of[0]].step / (interface.period_s if kind == "rate" else 1)
    most = TOP_COUNT // 2 if interface.wrap(of[0]) else TOP_COUNT
    size = step * float(np.clip(size / step, _LEAST_COUNTS, most))
    added = Input(name=name, kind=kind, of=of, range=(-size, size))
    return interface.replaced(inputs=(*interface.inputs, added)), name


def is_continuous(signal: Signal) -> bool:
    return signal.scale == "even" and not signal.categories


def _lacks_a_rate(signal: Signal, signals: Sequence[Signal]) -> bool:
    """By their units: it is no rate itself, and no signal can be its rate."""
    has_one = signal.unit.endswith("/s") or f"{signal.unit}/s" in [item.unit for item in signals]
    return is_continuous(signal) and not has_one
