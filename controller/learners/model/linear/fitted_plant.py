"""A linear model of the machine in the task's units, from recorded episodes alone."""

from dataclasses import dataclass

import numpy as np

from ....design import Dynamics, IdentifiedModel, LinearPlant, Recording, identify
from ..._base import Brief
from ..signals import linear_signals, sensor_step, unrolled
from .experience import Experience
from .outputs import find_centres, find_set_points, turns_freely

_OFFSET = 0.01  # of half its span: a sensor's zero moves from one start-up to the next
_RELEASE = 0.7  # of the ready window
_MEMBERS = 40  # always, so that one compiled loop serves
_ONLY_STEPS = 1.2  # a noise within this factor of a sensor's rounding is taken for that alone


@dataclass(frozen=True)
class Ensemble:
    """The machines that were met, along the first axis, in the states and units of their mean.

    x = A x + B (the delayed commands + frictions (the directions of movement)) + drift
    """

    A: np.ndarray
    B: np.ndarray
    frictions: np.ndarray  # of each command, while each of `speeds` is above its standstill
    drift: np.ndarray
    offsets: np.ndarray  # of each signal's sensor
    starts: np.ndarray  # of the state
    set_points: np.ndarray  # of each signal that is one, less its trim


@dataclass(frozen=True)
class FittedPlant:
    linear: LinearPlant  # the mean
    ensemble: Ensemble
    speeds: np.ndarray  # which states friction acts against
    standstills: np.ndarray
    noises: np.ndarray  # of each signal's sensor, before it rounds
    steps: np.ndarray  # that it rounds to, or 0


def fit_plant(
    brief: Brief, experience: Experience, max_delay: int, is_on_a_rig: bool
) -> FittedPlant | None:
    """None while there is too little to go on."""
    if not (traces := experience.traces):
        return None
    interface, first_command = brief.interface, len(brief.interface.observed)
    set_points = find_set_points(brief, traces, max_delay)
    outputs = [signal for signal in linear_signals(interface) if signal.name not in set_points]
    centres, is_priced = find_centres(brief, traces, set_points)
    shown = [interface.index(signal.name) for signal in outputs]
    sizes = np.ptp([interface.span(signal.name) for signal in outputs], axis=1) / 2
    safe = np.array([command.safe for command in interface.commands])
    halves = np.ptp([command.span for command in interface.commands], axis=1) / 2
    recordings, firsts = [], []
    for trace in traces:
        columns = map(unrolled, interface.signals, (trace[:, :first_command] - centres).T)
        signals = np.column_stack([*columns])
        commands = (trace[:, first_command:] - safe) / halves
        recordings.append(Recording(signals[:, shown] / sizes, commands, is_on_a_rig))
        firsts.append(signals[0])
    rated = [i for i, signal in enumerate(outputs) if interface.find_input("rate", signal.name)]
    cyclic = [i for i, signal in enumerate(outputs) if turns_freely(interface, signal)]
    zeros = -centres[shown] / sizes
    stretches = experience.local_stretches(recordings)
    model = identify(stretches, max_delay, rated, cyclic, experience.pace, is_on_a_rig, zeros)
    if model is None:
        return None

    count, size, signal_count = len(shown), len(model.mean.A), len(interface.signals)
    rest, pushes = _rest(model.mean, np.flatnonzero(is_priced[shown]))
    if brief.mirror:  # which leaves only the centre
        rest, pushes = 0 * rest, 0 * pushes
    trim = np.concatenate([centres, safe + pushes * halves])
    trim[shown] += rest[:count] * sizes
    releases = _starts(brief, firsts + (centres - trim[:first_command])[:signal_count])
    members = _members(model, len(releases), is_on_a_rig)
    drift = _times(members.A, rest) - rest + members.B @ pushes + members.drift
    shifts = _offsets(members._replace(drift=drift), count)
    starts = np.zeros(shifts.shape)  # the hidden states are rates, so it starts still
    starts[:, :count] = releases[:, shown] / sizes - shifts[:, :count]

    units = _reach(model.mean)
    C = np.zeros((signal_count, size))
    C[shown, range(count)] = sizes * units[:count]
    ensemble = Ensemble(
        A=members.A * units / units[:, np.newaxis],
        B=members.B / halves / units[:, np.newaxis],
        frictions=members.frictions * halves[:, np.newaxis],
        drift=(drift + _times(members.A, shifts) - shifts) / units,
        offsets=shifts / units @ C.T,
        starts=starts / units,
        set_points=releases * ~C.any(axis=1),
    )
    noises, steps, least_offsets = np.zeros((3, signal_count))
    noises[shown], least_offsets[shown] = model.noises * sizes, _OFFSET * sizes
    steps[shown] = [sensor_step(interface.signals[index], traces, index) for index in shown]
    rounding, names = steps / 12**0.5, [item.name for item in interface.observed]
    linear = LinearPlant(
        A=model.mean.A * units / units[:, np.newaxis],
        B=model.mean.B / halves / units[:, np.newaxis],
        C=C,
        delays=model.delays,
        trim=dict(zip(names + interface.command_names, trim.tolist(), strict=True)),
        noises=np.maximum(noises, rounding),
        offsets=np.maximum(np.sqrt(np.square(ensemble.offsets).mean(axis=0)), least_offsets),
        starts=ensemble.starts.T @ ensemble.starts / len(starts),
    )
    speeds = np.array(model.speeds)
    standstills = (np.where(speeds < count, zeros, 0) - rest[speeds]) / units[speeds]
    noises = np.sqrt((noises**2 - rounding**2) * (noises > _ONLY_STEPS * rounding))
    return FittedPlant(linear, ensemble, speeds, standstills, noises, steps)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., np.newaxis])[..., 0]


def _rest(dynamics: Dynamics, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The state and the commands that best cancel the drift, with the `held` states at zero."""
    size = len(dynamics.A)
    moves = np.hstack([dynamics.A - np.eye(size), dynamics.B])
    moves[:, held] = 0
    rest = np.linalg.lstsq(moves, -dynamics.drift, rcond=1e-3)[0]
    return rest[:size], rest[size:]


def _members(model: IdentifiedModel, count: int, is_on_a_rig: bool) -> Dynamics:
    """Each episode's machine in turn. A rig shows one start-up, so offsets are drawn too."""
    turns = -np.arange(1, count + 1) % len(model.episodes.A)
    members = Dynamics(*(part[turns] for part in model.episodes))
    shifts = np.zeros(members.drift.shape)
    if is_on_a_rig:
        draws = np.random.default_rng(0).standard_normal((count, len(model.orders)))
        shifts[:, : len(model.orders)] = _OFFSET * draws
    return members._replace(drift=members.drift + shifts - _times(members.A, shifts))


def _offsets(members: Dynamics, outputs: int) -> np.ndarray:
    """Each one's rest state whose outputs are least. What no command can null is a sensor's."""
    size, commands = members.B.shape[1:]
    moves = np.concatenate([members.A - np.eye(size), members.B], axis=2)
    rests = -_times(np.linalg.pinv(moves), members.drift)
    free = np.linalg.svd(moves)[2][:, size:].transpose(0, 2, 1)
    # A little weight on the commands, so that none is asked to null what it barely moves.
    weights = np.concatenate([np.ones(outputs), np.zeros(size - outputs), np.full(commands, 0.01)])
    moved = _times(np.linalg.pinv(weights[:, np.newaxis] * free), weights * rests)
    return (rests - _times(free, moved))[:, :size]


def _starts(brief: Brief, firsts: np.ndarray) -> np.ndarray:
    """As recorded; but a rig goes live anywhere in a ready window, so near the ends of those."""
    random = np.random.default_rng(0)
    following = {name for term in brief.cost.terms if term.minus for name in (term.of, term.minus)}
    starts = random.permutation(np.resize(firsts[::-1], (_MEMBERS, firsts.shape[1])))
    for column, signal in zip(starts.T, brief.interface.signals, strict=True):
        if signal.ready and signal.name not in following:
            reach = _RELEASE * np.ptp(signal.ready_window) / 2
            column[:] = reach * random.choice([-1, 1], len(column))
    return starts


def _reach(model: Dynamics) -> np.ndarray:
    """How far a full command moves each state, in as many steps as there are."""
    response, reach = 0 * model.B, np.zeros(len(model.A))
    for _ in model.A:
        response = model.A @ response + model.B
        reach = np.maximum(reach, np.abs(response).max(axis=1))
    return np.maximum(reach, 1e-3 * reach.max() + 1e-12)
