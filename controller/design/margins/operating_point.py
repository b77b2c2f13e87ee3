"""Where a policy brings a linear plant to rest, by Newton's method, and the linear loop there."""

from typing import NamedTuple

import numpy as np

from ...interface import Signal
from ...jit import Floats
from ...policy import Policy, State, record
from ...support import InputError
from ..lqg import LinearPlant
from .differentiation import Differentiation, Dual
from .feedback import FeedbackLoop

_MOST_STATES = 400  # with the delays; the time grows as their cube
_ITERATIONS = 30
_CONVERGED, _DIVERGED = 1e-5, 1e9  # of each state's span
# Of the distance from L to -1: how far the slopes on one side of a corner may move L.
_NEARLY_LINEAR = 0.35
_DRIFT_IN_AN_EPISODE, _LEAST_DRIFT, _MOST_DRIFT = 0.01, 1e-7, 1e-5
# States that only round, count time or note a saturation. Each is held at this part of its span.
_HELD = {"remainder": 0.5, "excess": 0.5, "taking_over": 0.0, "started": 1.0, "steps": 1.0}


class _Linearised(NamedTuple):
    loop: FeedbackLoop
    following: Floats  # the loop's next state
    rest: dict[str, float]  # the signals, references and commands
    bends: list[str]


def linearise_loop(
    policy: Policy, plant: LinearPlant, episode_steps: int
) -> tuple[FeedbackLoop, dict[str, float]]:
    """The loop, and each signal, reference and command at its rest.

    Raises InputError, with the reason, unless the policy is nearly linear there.
    """
    for command in policy.interface.commands:
        if command.levels:
            raise InputError(f"the policy is not linear: {command.name} has only a few levels")
    drift = float(np.clip(_DRIFT_IN_AN_EPISODE / episode_steps, _LEAST_DRIFT, _MOST_DRIFT))
    system = _System(policy, plant, drift)
    start = system.start()
    rest = _fixed_point(system, start)
    state = start if rest is None else rest
    found = system.at(state)
    for side in (-1, 1):
        seen = system.at(state, side)
        if seen.bends and _change(found.loop, seen.loop) > _NEARLY_LINEAR:
            bends = ", and ".join([*dict.fromkeys(seen.bends)][:2])
            raise InputError(f"the policy is not linear at its set point: {bends}")
    if rest is None or not all(_is_read(item, found.rest) for item in policy.interface.signals):
        raise InputError("the loop has no state of rest near its set point")
    for command in policy.interface.commands:
        (low, high), value = command.span, found.rest[command.name]
        if not low + command.counts.step < value < high - command.counts.step:
            raise InputError(f"the policy is not linear at its set point: {command.name} saturates")
    if not any(_response(found.loop, index).any() for index in range(len(plant.delays))):
        raise InputError("the policy does not answer a small error at its set point")
    return found.loop, found.rest


class _System:
    """The loop's step, without the bounds on its commands.

    Its state is the plant's, with the delays, and then the policy's, each over its span.
    """

    def __init__(self, policy: Policy, plant: LinearPlant, drift: float) -> None:
        self._interface = interface = policy.interface
        self._drift, self._trim = drift, plant.trim
        self._step = step = record(interface, policy.blocks, can_take_over=False)
        self._spans = np.ptp([command.span for command in interface.commands], axis=1)
        self._A, self._B, self._C = _with_delays(plant, self._spans, len(interface.references))
        live = step.live_states(step.commands)
        self._states = [state for state in live if state.role not in _HELD]
        self._sent = {step[name]: index for index, name in enumerate(interface.command_names)}
        self._size = len(self._A) + len(self._states)
        if self._size > _MOST_STATES:
            raise InputError(f"the loop has {self._size} states, and the limit is {_MOST_STATES}")

    def start(self) -> Floats:
        """After the policy's first step, at the plant's trim."""
        counts = [float(state.start) for state in self._states]
        for place, state in enumerate(self._states):
            if state.value in self._sent:
                command = self._interface.commands[self._sent[state.value]]
                counts[place] = command.counts.position(self._trim[command.name])
        at_trim = np.zeros(len(self._A))
        reset = np.append(at_trim, np.divide(counts, [*map(_span, self._states)]))
        return np.append(at_trim, self.at(reset, is_first=True).following[len(at_trim) :])

    def at(self, point: Floats, side: int = 0, is_first: bool = False) -> _Linearised:
        interface, step, order = self._interface, self._step, len(self._A)
        seeds, rest = np.eye(self._size), {}
        given = {}
        for state in step.states.values():
            held = state.value.low + _HELD.get(state.role, 0.0) * _span(state)
            given[state.value] = Dual(state.start if is_first else held, np.zeros(self._size))
        for state, value, seed in zip(self._states, point[order:], seeds[order:], strict=True):
            given[state.value] = Dual(value * _span(state), seed * _span(state))
        for signal, sample, row in zip(interface.observed, step.samples, self._C, strict=True):
            scale, trim = signal.counts, signal.reduced(self._trim[signal.name])
            count = scale.position(trim)
            per_count = scale.value(count + 0.5) - scale.value(count - 0.5)
            change = row @ point[:order]
            given[sample] = Dual(count + change / per_count, row @ seeds[:order] / per_count)
            rest[signal.name] = float(trim + change)

        duals, requests = Differentiation(given, side), []
        for name in interface.command_names:
            request = step.requests[name]
            requests.append(duals[request + step[name] if name in step.increments else request])
        # Each row is a value, and then its slopes.
        u = np.array([[value, *slopes] for value, slopes in requests])
        u *= [[command.counts.step] for command in interface.commands]
        rest |= zip(interface.command_names, u[:, 0].tolist(), strict=True)
        u[:, 0] -= [self._trim[name] for name in interface.command_names]
        u /= self._spans[:, np.newaxis]
        rows = [*(self._A @ np.column_stack([point, seeds])[:order] + self._B @ u)]
        for state in self._states:
            is_sent = state.value in self._sent
            value, slopes = requests[self._sent[state.value]] if is_sent else duals[state.following]
            rows.append(np.append(value, slopes) / _span(state))
        following, B = np.array(rows), np.pad(self._B, ((0, len(self._states)), (0, 0)))
        loop = FeedbackLoop(following[:, 1:], B, u[:, 1:], self._drift)
        return _Linearised(loop, following[:, 0], rest, duals.bends)


def _is_read(signal: Signal, rest: dict[str, float]) -> bool:
    return signal.is_within(signal.extent, rest[signal.name])


def _span(state: State) -> int:
    return max(state.value.high - state.value.low, 1)


def _with_delays(plant: LinearPlant, spans: Floats, references: int) -> tuple[np.ndarray, ...]:
    """A, B and C, with a state for each sample of delay, and for commands over their spans."""
    size, pending = len(plant.A), sum(plant.delays)
    states, commands = np.split(np.eye(size + pending + len(spans)), [size + pending])
    lines = np.split(states[size:], np.cumsum(plant.delays)[:-1])
    chains = [np.vstack([command, line]) for command, line in zip(commands, lines, strict=True)]
    moved = plant.A @ states[:size] + plant.B * spans @ [chain[-1] for chain in chains]
    A, B = np.hsplit(np.vstack([moved, *(chain[:-1] for chain in chains)]), [size + pending])
    return A, B, np.pad(plant.C, ((0, references), (0, pending)))


def _fixed_point(system: _System, state: Floats) -> Floats | None:
    """A mode that nothing moves, such as a wheel's free angle, stays where it starts."""
    for _ in range(_ITERATIONS):
        loop, following, *_ = system.at(state)
        move = np.linalg.lstsq(np.eye(len(state)) - loop.A, following - state, rcond=1e-10)[0]
        state = state + move
        if np.abs(move).max() < _CONVERGED:
            return state
        if np.abs(move).max() > _DIVERGED:
            break
    return None


def _response(loop: FeedbackLoop, command: int) -> np.ndarray:
    """Coarsely, and with rounding as 0."""
    response = loop.response(command, np.geomspace(100 * loop.drift, np.pi, 100))
    return np.where(np.abs(response) > 1e-9, response, 0)


def _change(loop: FeedbackLoop, other: FeedbackLoop) -> float:
    """The largest move of any L, over its distance from -1."""
    ours, theirs = (
        np.array([_response(item, index) for index in range(len(item.C))]) for item in (loop, other)
    )
    return float(np.abs((theirs - ours) / (1 + ours)).max())
