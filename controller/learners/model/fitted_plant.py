"""A linear model of the machine in the task's units, from recorded episodes alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...design import IdentifiedModel, LinearPlant, Recording, identify
from ...interface import Interface, Signal
from .._base import Brief
from .._grid import categories_of

_LONG_EPISODE = 50  # steps
_OFFSET = 0.01  # of half its span: a sensor's zero moves from one start-up to the next
_RELEASE = 0.7  # of the ready window
_CAUSAL = 4.0  # the F statistic from which the commands count as moving a signal


@dataclass(frozen=True)
class FittedPlant:
    linear: LinearPlant
    frictions: np.ndarray  # column i is added to the state while state i is positive
    drift_covariance: np.ndarray  # of what is added to the state at every step of an episode
    starts: np.ndarray  # rows of signals, less their trim, that episodes may begin with


def linear_signals(interface: Interface) -> list[Signal]:
    signals = interface.signals
    return [s for s in signals if s.scale == "even" and not categories_of(interface, s.name)]


def fit_plant(
    brief: Brief, traces: Sequence[np.ndarray], max_delay: int, pace: int, is_on_a_rig: bool
) -> FittedPlant | None:
    """A trace's rows are a sample, then the commands. None while there is too little to go on."""
    if not traces:
        return None
    interface, first_command = brief.interface, len(brief.interface.observed)
    set_points = _set_points(brief, traces, max_delay)
    outputs = [signal for signal in linear_signals(interface) if signal.name not in set_points]
    centres, is_priced = _centres(brief, traces, set_points)
    shown = [interface.index(signal.name) for signal in outputs]
    sizes = np.ptp([interface.span(signal.name) for signal in outputs], axis=1) / 2
    safe = np.array([command.safe for command in interface.commands])
    halves = np.ptp([command.span for command in interface.commands], axis=1) / 2
    recordings, firsts = [], []
    for trace in traces:
        columns = map(_unrolled, interface.signals, (trace[:, :first_command] - centres).T)
        signals = np.column_stack([*columns])
        # What was sent before an episode on a rig is not known. A short one has no rows to spare.
        lead = max_delay * (is_on_a_rig and len(trace) >= _LONG_EPISODE * pace)
        commands = (trace[:, first_command:] - safe) / halves
        recordings.append(Recording(signals[:, shown] / sizes, commands, lead))
        firsts.append(signals[0])
    rated = [i for i, signal in enumerate(outputs) if interface.find_input("rate", signal.name)]
    cyclic = [i for i, signal in enumerate(outputs) if _turns_freely(interface, signal)]
    model = identify(recordings, max_delay, rated, cyclic, pace, is_on_a_rig)
    if model is None:
        return None

    shifts, pushes, drift = _rest(model, is_priced[shown], bool(brief.mirror))
    trim = np.concatenate([centres, safe + pushes * halves])
    trim[shown] += shifts * sizes
    starts = _starts(brief, firsts + (centres - trim[:first_command])[: len(interface.signals)])
    units, size = _reach(model), len(model.A)
    C = np.zeros((len(interface.signals), size))
    C[shown, range(len(shown))] = sizes * units[: len(shown)]
    noises, offsets = np.zeros((2, len(C)))
    noises[shown], offsets[shown] = model.noises * sizes, _OFFSET * sizes
    states, names = starts @ np.linalg.pinv(C).T, [item.name for item in interface.observed]
    linear = LinearPlant(
        A=model.A * units / units[:, np.newaxis],
        B=model.B / halves / units[:, np.newaxis],
        C=C,
        delays=model.delays,
        trim=dict(zip(names + interface.command_names, trim.tolist(), strict=True)),
        noises=noises,
        offsets=offsets,
        starts=states.T @ states / len(states),
    )
    frictions = np.pad(model.frictions, ((0, 0), (len(shown), 0))) / units[:, np.newaxis]
    # A sensor's offset acts as a drift.
    of_offsets = _OFFSET * (np.eye(size) - model.A)[:, : len(shown)]
    spreads = model.drift_covariance + np.outer(drift, drift), of_offsets @ of_offsets.T
    return FittedPlant(
        linear, frictions, max(spreads, key=np.trace) / np.outer(units, units), starts
    )


def _unrolled(signal: Signal, values: np.ndarray) -> np.ndarray:
    return np.unwrap(signal.shortest(values), period=signal.wrap) if signal.wrap else values


def _turns_freely(interface: Interface, signal: Signal) -> bool:
    """Over more than half a turn, nothing can depend linearly on an angle."""
    arcs = [
        np.ptp(signal.arc(item.range)) for item in interface.references if item.of == signal.name
    ]
    return bool(signal.wrap and max(arcs, default=0) > signal.wrap / 2)


def _set_points(brief: Brief, traces: Sequence[np.ndarray], max_delay: int) -> set[str]:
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
        changes = np.diff(_unrolled(interface.signals[index], trace[:, index]))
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


def _centres(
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


def _rest(
    model: IdentifiedModel, is_priced: np.ndarray, has_mirror: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outputs and commands that best cancel the drift, and what is left of it.

    The priced outputs stay on their targets. A mirror leaves only the centre.
    """
    count = len(is_priced)
    pulls = np.hstack([(model.A - np.eye(len(model.A)))[:, :count] * ~is_priced, model.B])
    rest = np.linalg.lstsq(pulls, -model.drift, rcond=1e-3)[0] * (not has_mirror)
    return rest[:count], rest[count:], model.drift + pulls @ rest


def _starts(brief: Brief, firsts: np.ndarray) -> np.ndarray:
    """As recorded; but a rig goes live anywhere in a ready window, so near the ends of those."""
    random = np.random.default_rng(0)
    following = {name for term in brief.cost.terms if term.minus for name in (term.of, term.minus)}
    starts = random.permutation(np.resize(firsts, (max(len(firsts), 8), firsts.shape[1])))
    for column, signal in zip(starts.T, brief.interface.signals, strict=True):
        if signal.ready and signal.name not in following:
            reach = _RELEASE * np.ptp(signal.ready_window) / 2
            column[:] = reach * random.choice([-1, 1], len(column))
    return starts


def _reach(model: IdentifiedModel) -> np.ndarray:
    """How far a full command moves each state, in as many steps as there are."""
    response, reach = 0 * model.B, np.zeros(len(model.A))
    for _ in model.A:
        response = model.A @ response + model.B
        reach = np.maximum(reach, np.abs(response).max(axis=1))
    return np.maximum(reach, 1e-3 * reach.max() + 1e-12)
