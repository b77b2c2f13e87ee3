"""Reading recorded signals."""

from collections.abc import Sequence

import numpy as np

from ...interface import Interface, Signal
from .._grid import categories_of


def linear_signals(interface: Interface) -> list[Signal]:
    signals = interface.signals
    return [s for s in signals if s.scale == "even" and not categories_of(interface, s.name)]


def unrolled(signal: Signal, values: np.ndarray) -> np.ndarray:
    return np.unwrap(signal.shortest(values), period=signal.wrap) if signal.wrap else values


def sensor_step(signal: Signal, traces: Sequence[np.ndarray], column: int) -> float:
    """The least change, if nearly every change is a multiple of it; else 0."""
    changes = np.abs(np.concatenate([np.diff(trace[:, column]) for trace in traces]))
    changes = changes[changes > signal.counts.step / 100]
    if not len(changes):
        return 0.0
    multiples = changes / changes.min()
    is_whole = np.abs(multiples - np.rint(multiples)) < 0.1
    return float(changes.min()) if is_whole.mean() > 0.9 else 0.0
