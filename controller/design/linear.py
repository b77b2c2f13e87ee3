"""Linear feedback: LQR design with a delayed command, and gains as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from ..interface import TOP_COUNT, Cost, Interface
from ..policy import Head, Knots, Policy, Table
from ..support import InputError

_KNOTS = 9  # two would do, but these show which part of a line experience has covered
EFFORT_WEIGHT = 0.05  # of a full command, where the cost does not price it
_FAINT_WEIGHT = 1e-9  # keeps the Riccati equation solvable when a state is not priced


@dataclass(frozen=True)
class LinearModel:
    """next = transition @ state + drive * (the command sent `delay` samples ago)

    `states` names the signal or input that stands for each entry of the state.
    """

    states: Sequence[str]
    transition: np.ndarray
    drive: np.ndarray
    delay: int


@dataclass(frozen=True)
class LinearLaw:
    """command = offset + the sum of gain * (signal or input)"""

    interface: Interface
    gains: Mapping[str, float]
    offset: float = 0.0

    def __str__(self) -> str:
        terms = [f"{gain:+.3g} {name}" for name, gain in self.gains.items()]
        return " ".join([*terms, *[f"{self.offset:+.3g}"] * bool(self.offset)])

    def policy(self) -> Policy:
        """A table for each gain, exact over the span of its input."""
        interface, command = self.interface, self.interface.command
        axes = [
            Knots.at(interface, name, np.linspace(*interface.span(name), _KNOTS).tolist())
            for name in self.gains
        ]
        knots = np.array(
            [[interface.scales[axis.input].value(point) for point in axis.points] for axis in axes]
        )
        counts = knots * np.array([*self.gains.values()])[:, np.newaxis]
        counts[0] += self.offset
        counts /= command.counts.step
        counts[0] += command.half_gap_counts
        gain = min(max(ceil(np.abs(counts).max() / TOP_COUNT), 1), TOP_COUNT // len(axes))
        values = np.rint(counts / gain).clip(-TOP_COUNT, TOP_COUNT)
        tables = [Table.zeros([axis]).holding(row) for axis, row in zip(axes, values, strict=True)]
        return Policy(interface, tables, Head(gain=gain))


def priced_quantity(interface: Interface, of: str, minus: str | None) -> str:
    """The signal or difference that a term of the cost prices."""
    name = of if minus is None else interface.find_input("difference", of, minus)
    if name is None:
        raise InputError(f"the cost prices {of} - {minus}, so an input must be that difference")
    return name


def cost_weights(
    interface: Interface, cost: Cost, states: Sequence[str]
) -> tuple[np.ndarray, float]:
    """The weights of the squared states and command. A term of power 1 counts as of power 2."""
    weights = dict.fromkeys([*states, interface.command.name], 0.0)
    for term in cost.terms:
        name = priced_quantity(interface, term.of, term.minus)
        if name not in weights:
            raise InputError(f"the cost prices {name}, which a linear model of this task lacks")
        weights[name] += term.weight / term.scale**2
    for item in interface.inputs:
        if item.kind == "sum" and item.name in weights and item.of[0] in weights:
            # As much as its source, when both are at the end of their spans.
            ratio = np.abs(interface.span(item.of[0])).max() / np.abs(item.range or 1.0).max()
            weights[item.name] += weights[item.of[0]] * ratio**2
    half_span = np.ptp(interface.command.span) / 2
    effort = weights.pop(interface.command.name) or EFFORT_WEIGHT / half_span**2
    floors = [_FAINT_WEIGHT / np.ptp(interface.span(name)) ** 2 for name in states]
    return np.diag(np.array([*weights.values()]) + floors), float(effort)


def lqr_gains(
    transition: np.ndarray,
    drive: np.ndarray,
    weights: np.ndarray,
    effort: float,
    cross: np.ndarray | None = None,
) -> np.ndarray:
    """For one command, and a step's cost of x' weights x + 2 x' cross u + effort u^2."""
    from scipy.linalg import solve_discrete_are

    try:
        with np.errstate(invalid="raise", over="raise"):
            value = solve_discrete_are(transition, drive, weights, [[effort]], s=cross)
    except (ValueError, FloatingPointError) as error:
        raise np.linalg.LinAlgError(error) from None
    pull = drive.T @ value @ transition + (0.0 if cross is None else cross.T)
    return -(pull / (effort + drive.T @ value @ drive))[0]


def design_lqr(
    interface: Interface, cost: Cost, model: LinearModel, caution: float = 1.0
) -> LinearLaw:
    """The discrete LQR about zero. Commands on their way are states, fed back as further inputs.

    `caution` multiplies the price of the command. Raises numpy.linalg.LinAlgError if no feedback
    stabilises the model.
    """
    from scipy.linalg import block_diag

    size, delay = len(model.states), model.delay
    # The columns are the state, the commands from the oldest, and the one to choose now.
    stepping = np.zeros((size + delay, size + delay + 1))
    stepping[:size, :size], stepping[:size, size] = model.transition, model.drive
    stepping[size:, size + 1 :] = np.eye(delay)
    transition, drive = stepping[:, :-1], stepping[:, -1:]
    weights, effort = cost_weights(interface, cost, model.states)
    weights, effort = block_diag(weights, np.zeros((delay, delay))), caution * effort
    gains = lqr_gains(transition, drive, np.asarray(weights), effort)

    sent: list[str] = []
    for _ in range(delay):
        kind = ("previous", sent[0]) if sent else ("last_command",)
        interface, name = interface.with_input(*kind)
        sent.insert(0, name)
    return LinearLaw(interface, dict(zip([*model.states, *sent], gains.tolist(), strict=True)))
