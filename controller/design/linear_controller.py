"""A linear controller in the task's units, and the integer policy that follows it."""

from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..interface import TOP_COUNT, Interface, LogScale, Scale
from ..policy import Policy, requests_of
from ..policy.blocks import Block, Delay, Difference, Linear, Rate, TakeOver
from ..support import InputError
from .fixed_point import WINDUP_SPANS, CountSystem, realisations, row_for
from .recursion import impulse_response, propagate
from .trials import trial_samples

TOLERANCE = 1e-3  # of a command's span
_MARGIN = 0.6  # of the tolerance, since the trials cannot be the worst inputs
_CHECKED_SPANS = 2  # from a command's middle; beyond, it is saturated whatever the error
_NOISE_STEPS = 4096
_LOAD_ERROR = 8.0  # counts that the rounding of a gain may add to a load
_INNOVATION_SPAN = 0.1  # of its limit: the tolerance of an innovation is a fraction of this
# High gains on a coarse signal cannot meet the first, and need not.
_LOOSER_TOLERANCES = (0.002, 0.006, 0.02, 0.06, 0.2, 1.0, 10.0, 1e3)


class StartUp(NamedTuple):
    """In the first steps, x also gets G e, where e = C x + D v is saturated to ± 1."""

    starts: Sequence[int]  # the first step of each stage, and then the first without any
    G: np.ndarray  # one for each stage
    C: np.ndarray
    D: np.ndarray


class Loads(NamedTuple):
    """In a take-over, the first x also gets S D v. D v is a load at each command, in its unit."""

    S: np.ndarray
    D: np.ndarray


@dataclass(frozen=True)
class LinearController:
    """u = C x + D v, then x = A x + B v, from x = S v at the first sample.

    v is the signals, the references, and then the commands that were really sent one step ago, two
    steps ago and so on, for as many columns as there are. u and v are deviations from `trim`.
    """

    interface: Interface
    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    D: np.ndarray
    S: np.ndarray
    trim: Mapping[str, float] = field(default_factory=dict)  # by name; the others are 0
    set_points: Mapping[str, str] = field(default_factory=dict)  # signals that another follows
    start_up: StartUp | None = None
    loads: Loads | None = None

    def __post_init__(self) -> None:
        """A set point's trim goes into its angle's turn, or the error would be a turn out."""
        trim = dict(self.trim)
        for name, followed in self.followed.items():
            signal, zero = (
                self.interface.observed[self.interface.index(followed)],
                trim.get(followed, 0.0),
            )
            if signal.wrap and self.interface.wrap(name):
                trim[name] = zero + signal.shortest(trim.get(name, 0.0) - zero)
        object.__setattr__(self, "trim", trim)

    @property
    def followed(self) -> dict[str, str]:
        """The signal of each reference, and of each signal that is a set point."""
        return {item.name: item.of for item in self.interface.references} | {**self.set_points}

    @cached_property
    def sources(self) -> list[str]:
        """The signal, reference or command of each entry of v."""
        names, commands = [item.name for item in self.interface.observed], self.interface.commands
        ages = (self.D.shape[1] - len(names)) // len(commands)
        return names + self.interface.command_names * ages

    def respond(self, samples: np.ndarray, sent: np.ndarray) -> np.ndarray:
        """In floating point: u for each row of samples, given the commands that were sent."""
        interface, columns = self.interface, [samples]
        while sum(part.shape[1] for part in columns) < len(self.sources):
            sent = np.vstack([[command.safe for command in interface.commands], sent[:-1]])
            columns.append(sent)
        v = np.hstack(columns) - self._trims(self.sources)
        states = np.ascontiguousarray(np.vstack([self.S @ v[0], v[:-1] @ self.B.T]), float)
        A, start_up = np.ascontiguousarray(self.A, float), self.start_up
        start_up_steps = min(max(start_up.starts, default=0), len(v) - 1) if start_up else 0
        for step in range(start_up_steps):
            if start_up and (stage := bisect(start_up.starts, step)):
                innovations = start_up.C @ states[step] + start_up.D @ v[step]
                states[step + 1] += start_up.G[stage - 1] @ innovations.clip(-1, 1)
            propagate(A, states[step : step + 2])
        propagate(A, states[start_up_steps:])
        return states @ self.C.T + v @ self.D.T + self._trims(interface.command_names)

    def policy(self, tolerance: float = TOLERANCE) -> Policy:
        """The cheapest that stays within this fraction of each span. Raises InputError."""
        front = CountInputs(self)
        if front.system.radius > 1 + 1e-6:
            raise InputError(
                f"it is unstable by itself, with a pole of size {front.system.radius:.6g}, so any "
                "rounding would grow without bound. If it is an observer with feedback, give the "
                "observer the commands really sent, through E"
            )
        self._check_resolution(tolerance)
        least = np.inf
        with np.errstate(all="ignore"):
            for block in realisations(front.system, tolerance):
                with suppress(InputError):  # this realisation could overflow
                    policy = Policy(self.interface, blocks=[*front.blocks, block])
                    error = self._worst_error(policy, front.system.is_marginal, _MARGIN * tolerance)
                    if error <= _MARGIN * tolerance:
                        return policy
                    least = min(least, error)
        found = (
            f"it strayed by {least:.2%} or more"
            if np.isfinite(least)
            else "its gains are too large"
        )
        raise InputError(
            f"32-bit integers cannot follow it to {tolerance:.2%} of the command's span: {found}. "
            "Narrow the signals' ranges, or take out poles that nearly cancel with zeros"
        )

    @cached_property
    def _runs(self) -> list[np.ndarray]:
        return [*trial_samples(self.interface, self.trim)]

    def _trims(self, names: list[str]) -> np.ndarray:
        return np.array([self.trim.get(name, 0.0) for name in names])

    def _check_resolution(self, tolerance: float) -> None:
        """Rounding a value to its count is white noise of 1/12 count squared."""
        interface, count = self.interface, len(self.interface.signals)
        squares = self.D[:, :count] ** 2
        for responses in impulse_response(self.A, self.B[:, :count], _NOISE_STEPS):
            squares = squares + ((self.C @ responses) ** 2).sum(axis=0)
        steps = np.array([signal.counts.step for signal in interface.signals])
        for command, row in zip(interface.commands, squares * steps**2 / 12, strict=True):
            span, worst = np.ptp(command.span), interface.signals[int(row.argmax())]
            if command.counts.step / 2 > _MARGIN * tolerance * span:
                raise InputError(
                    f"{command.name} moves in steps of {command.counts.step:g}, too coarse for "
                    f"{tolerance:.2%} of its span; measure it from an offset, or raise `tolerance`"
                )
            if (noise := np.sqrt(row.sum()) / span) > tolerance:
                raise InputError(
                    f"{worst.name} is read in steps of {worst.counts.step:.3g}, and at these gains "
                    f"that alone moves {command.name} by {noise:.2%} of its span, which is over "
                    f"{tolerance:.2%}; narrow the range of {worst.name}, or raise `tolerance`"
                )

    def _worst_error(self, policy: Policy, is_marginal: bool, enough: float) -> float:
        """Or the first that is found above `enough`."""
        commands, worst = self.interface.commands, 0.0
        low, high = np.array([command.span for command in commands]).T
        gaps = np.array([command.half_gap_counts * command.counts.step for command in commands])
        for samples, (requests, sent) in zip(
            self._runs, requests_of(policy, self._runs), strict=True
        ):
            exact = self.respond(samples, sent)
            spans_out = np.abs(exact - (low + high) / 2) / (high - low)
            has_wound_up = np.maximum.accumulate(spans_out.max(axis=1) > WINDUP_SPANS - 1)
            is_checked = (spans_out < _CHECKED_SPANS) & ~(has_wound_up & is_marginal)[:, None]
            errors = np.abs(requests - gaps - exact) / (high - low)
            worst = max(worst, float(errors.max(where=is_checked, initial=0.0)))
            if worst > enough:
                break
        return worst


def closest_policy(policy_within: Callable[[float], Policy], tightest: float = 0.0) -> Policy:
    """With the tightest tolerance that can be met. Raises InputError."""
    for tolerance in (item for item in _LOOSER_TOLERANCES[:-1] if item >= tightest):
        with suppress(InputError):
            return policy_within(tolerance)
    return policy_within(_LOOSER_TOLERANCES[-1])


def require_interface(given: object) -> None:
    """The usual slip is to give the task. Raises InputError."""
    if not isinstance(given, Interface):
        raise InputError(
            f"give an Interface first, as in load_task(...).interface, not a {type(given).__name__}"
        )
    if given.measuring:
        raise InputError(
            f"this controller needs a fresh reading in every sample, but {given.measuring.name} "
            "pays for each; use design(task), or interface.fully_measured for a rig that gives all"
        )


def unused_name(interface: Interface, name: str) -> str:
    """For a block, whatever the task calls its own quantities."""
    while name in (*interface.names, *interface.command_names):
        name += "_"
    return name


class CountInputs:
    """The controller over counts, and the blocks that go before it.

    A set point enters as its error, and an angle moves the states by its change: so both go the
    short way round. A signal that starts at rest enters by its change too, which needs no S.
    """

    def __init__(self, controller: LinearController) -> None:
        self._interface = interface = controller.interface
        self.blocks: list[Block] = []
        self._size = size = len(controller.A)
        self._names: list[str] = []
        self._bounds: list[tuple[float, float, float]] = []
        self._columns: list[np.ndarray] = []  # of B, D and S
        start_up = controller.start_up or StartUp(
            (), np.zeros((0, size, 0)), controller.C[:0], controller.D[:0]
        )
        loads = controller.loads or Loads(np.zeros((size, 0)), controller.D[:0])
        self._C = np.vstack([controller.C, start_up.C, np.zeros((len(loads.D), size))])
        self._constant = np.zeros(2 * size + len(self._C))
        rows = controller.B, controller.D, start_up.D, loads.D, controller.S
        columns = np.vstack(rows).T.astype(float)
        sources, trim = controller.sources, controller.trim
        for name, signal in controller.followed.items():
            if interface.scales[name] == interface.scales[signal]:
                column = columns[sources.index(name)].copy()
                columns[sources.index(signal)] += column
                columns[sources.index(name)] = 0
                error = self._block(Difference, of=name, minus=signal)
                gap = trim.get(name, 0.0) - trim.get(signal, 0.0)
                self._add(error, Scale(0.0, interface.scales[name].step), column, gap)
        newest: dict[str, str] = {}
        for name, column in zip(sources, columns, strict=True):
            value = name
            if name in interface.command_names:
                value = newest[name] = (
                    self._block(Delay, of=newest[name]) if name in newest else name
                )
            self._add_source(controller, name, value, column)

        commands, innovations = interface.commands, len(start_up.C)
        steps = np.array([item.counts.step for item in commands] + [1 / TOP_COUNT] * innovations)
        spans = np.array(
            [np.ptp(item.span) for item in commands] + [_INNOVATION_SPAN] * innovations
        )
        self._add_loads(loads)
        B, D, _, S = np.split(
            np.column_stack([*self._columns, self._constant]),
            np.cumsum([size, len(steps), len(loads.D)]),
        )
        D = D / steps[:, np.newaxis]
        D[: len(commands), -1] += [
            trim.get(c.name, 0.0) / c.counts.step + c.half_gap_counts for c in commands
        ]
        self.system = CountSystem(
            A=controller.A,
            B=B,
            C=self._C[: len(steps)] / steps[:, np.newaxis],
            D=D,
            S=S,
            inputs=self._names,
            bounds=np.reshape(self._bounds, (-1, 3)),
            outputs=interface.command_names,
            spans=spans / steps,
            stages=start_up.starts,
            G=start_up.G / TOP_COUNT,
        )

    def _add_loads(self, loads: Loads) -> None:
        """Each is a block of its own, and then an input that only the first state sees."""
        names, bounds = [*self._names], np.reshape(self._bounds, (-1, 3))
        rows = np.column_stack([*self._columns, self._constant])[self._size :][: len(self._C)]
        for command, row, S in zip(
            self._interface.commands, rows[len(rows) - len(loads.D) :], loads.S.T, strict=False
        ):
            if S.any():
                step, name = command.counts.step, self._new_name()
                outputs = {name: row_for(row / step, bounds, _LOAD_ERROR)}
                self.blocks.append(Linear(inputs=(*names,), outputs=outputs))
                column = np.pad(S, (self._size + len(self._C), 0))
                scale = Scale(0.0, step, -TOP_COUNT, TOP_COUNT)
                self._add(self._block(TakeOver, of=name), scale, column, 0.0)

    def _add_source(
        self, controller: LinearController, name: str, value: str, column: np.ndarray
    ) -> None:
        interface, size, trim = self._interface, self._size, controller.trim.get(name, 0.0)
        is_command = name in interface.command_names
        scale = interface.command_named(name).counts if is_command else interface.scales[name]
        if isinstance(scale, LogScale) and column.any():
            raise InputError(f"{name} has a logarithmic scale, so it cannot enter linearly")
        is_angle = not is_command and interface.wrap(name) is not None
        B, D, S = np.split(column, [size, len(column) - size])
        # With x = z + X v, the state z moves only when v does. X is the state at rest.
        X = self._rest_per_unit(controller, name, B)
        starts_at_rest = X is not None and np.allclose(S, X, 1e-6, 1e-9 * np.abs(X).max())
        is_short = scale.highest - scale.lowest <= TOP_COUNT  # a command's change may take 17 bits
        if X is not None and (is_angle or starts_at_rest) and is_short:
            change = np.concatenate([-controller.A @ X, -self._C @ X, 0 * S])
            self._add(self._block(Rate, of=value), Scale(0.0, scale.step), change, 0.0)
            column = np.concatenate([0 * B, D + self._C @ X, (S - X) * (not starts_at_rest)])
        if is_angle and column.any():
            zero = scale.nearest(interface.observed[interface.index(name)].reduced(trim))
            value = self._block(Difference, of=name, minus=zero)
            angle = interface.observed[interface.index(name)]
            offset = angle.shortest(scale.value(zero) - trim)
            reach = TOP_COUNT if angle.limits else TOP_COUNT // 2 + 1  # maybe the long way round
            scale, trim = Scale(offset, scale.step, -reach, reach), 0.0
        self._add(value, scale, column, trim)

    def _rest_per_unit(
        self, controller: LinearController, name: str, B: np.ndarray
    ) -> np.ndarray | None:
        """The state at which this input, whose column is B, leaves it at rest; if there is one."""
        X = np.linalg.lstsq(np.eye(len(B)) - controller.A, B, rcond=None)[0]
        has_rest = B.any() and np.allclose(X - controller.A @ X, B, 1e-9, 1e-9 * np.abs(B).max())
        return X if has_rest else None

    def _add(self, name: str, scale: Scale, column: np.ndarray, trim: float) -> None:
        if column.any():
            self._names.append(name)
            self._bounds.append((scale.lowest, scale.nearest(trim), scale.highest))
            self._columns.append(column * scale.step)
            self._constant += column * (scale.origin - trim)

    def _block(self, kind: type[Difference | Delay | Rate | TakeOver], **keys: str | int) -> str:
        self.blocks.append(kind.parse({"name": (name := self._new_name()), **keys}))
        return name

    def _new_name(self) -> str:
        return unused_name(self._interface, f"v{len(self.blocks)}")
