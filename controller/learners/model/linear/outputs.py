"""Which signals a linear model describes, and about which values."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ....interface import Interface, Signal
from ..._base import Brief
from ..signals import unrolled

_CAUSAL = 4.0  # the F statistic from which the commands count as moving a signal


def turns_freely(interface: Interface, signal: Signal) -> bool:
    """Over more than half a turn, nothing can depend linearly on an angle."""
    arcs = [
        np.ptp(signal.arc(item.range)) for item in interface.references if item.of == signal.name
    ]
    return bool(signal.wrap and max(arcs, default=0) > signal.wrap / 2)


def find_set_points(brief: Brief, traces: Sequence[np.ndarray], max_delay: int) -> set[str]:
    """Of two signals whose difference the cost prices, one that the commands do not move."""
    interface, found = brief.interface, set()
    names = {signal.name for signal in interface.signals}
    for term in brief.cost.terms:
        if term.minus in names and term.of in names:
            sides = str(term.minus), term.of
            tests = {name: _causality(interface, name, traces, max_delay + 2) for name in sides}
            if tests[least := min(sides, key=tests.__getitem__)] < _CAUSAL:
                found.add(least)
    return found


def _causality(interface: Interface, name: str, traces: Sequence[np.ndarray], lags: int) -> float:
    """Granger's F test: how much the past commands add to a signal's own past, in predicting it."""
    index, rows = interface.index(name), []
    for trace in (trace for trace in traces if len(trace) > lags + 1):
        changes = np.diff(unrolled(interface.signals[index], trace[:, index]))
        steps = np.column_stack([changes, trace[:-1, len(interface.observed) :]])
        windows = sliding_window_view(steps, lags + 1, axis=0)
        rows.append(windows.reshape(len(windows), -1))
    if not rows:
        return 0.0
    own, change, commands = np.hsplit(np.vstack(rows), [lags, lags + 1])
    own = np.column_stack([own, np.ones(len(own))])
    without, given = (
        np.square(change - known @ np.linalg.lstsq(known, change, rcond=None)[0]).sum()
        for known in (own, np.hstack([own, commands]))
    )
    spare = max(len(own) - own.shape[1] - commands.shape[1], 0)
    return float((without - given) / commands.shape[1] * spare / (given + 1e-30))


def find_centres(
    brief: Brief, traces: Sequence[np.ndarray], set_points: set[str]
) -> tuple[np.ndarray, np.ndarray]:
    """A sample at which the cost is least, and which of its values the cost decides."""
    interface, names = brief.interface, [item.name for item in brief.interface.observed]
    centres = {name: float(np.mean(interface.span(name))) for name in names}
    for name in set_points:
        centres[name] = float(np.median(np.vstack(traces)[:, interface.index(name)]))
    centres |= {item.name: interface.middle_of(item) for item in interface.references}
    given, priced = set_points | {item.name for item in interface.references}, set()
    for term in sorted(brief.cost.terms, key=lambda term: term.minus is not None):
        if term.of in given and term.minus in centres:
            centres[term.minus] = centres[term.of] - term.target
            priced.add(term.minus)
        elif term.of in centres and term.minus not in interface.command_names:
            centres[term.of] = centres.get(term.minus or "", 0.0) + term.target
            priced |= {term.of, term.minus}
    return np.array([*centres.values()]), np.array([name in priced for name in names])
