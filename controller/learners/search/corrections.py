"""Corrections: u = the request of a given policy + a table of each error and each rate.

Every table is zero where its error or rate is, so the policy's state of rest stays where it was.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from ...interface import TOP_COUNT, Cost, Interface
from ...policy import MAX_TABLES, Block, Knots, Policy, Table, Trace, counts_of
from ...policy.blocks import Linear, Lookup, Row
from ...support import InputError
from .._base import Brief, Start
from .._inputs import is_continuous, with_input
from .space import Space

_KNOTS = np.array([0.08, 0.3, 1.0])  # each side of zero, over the largest value seen
_LEAST_COUNTS = 16  # to the outer knots, so that all are distinct
# Weights of 1 together change a command by about these fractions of its deviation and its travel.
_SIZE, _TRAVEL = 0.4, 0.8
_LEAST_SIZE = 0.01  # of its span, for the deviation of a command that hardly moves
_LEAST_TRAVEL = 0.005  # likewise, in a mean step


class _Feature(NamedTuple):
    knots: Knots
    shapes: np.ndarray  # a column of the knots' values for each
    effects: np.ndarray  # likewise, for each step that was seen


class Corrections(Space):
    def __init__(self, brief: Brief, start: Start, uses_mirror: bool) -> None:
        """The policy's episodes show how large each error, rate and command gets."""
        policy, is_odd = start.policy, uses_mirror and bool(brief.mirror)
        traces = [trace for trace in start.traces if len(trace.commands) > 1]
        if not traces:
            raise InputError("the policy to be corrected fails every episode at its start")
        interface, zeros = _with_features(policy.interface, brief.cost, traces)
        counts = np.concatenate([counts_of(interface, trace) for trace in traces])
        features = [
            feature
            for name, zero in zeros.items()
            if (feature := _feature(interface, name, zero, counts, is_odd))
        ][: (MAX_TABLES - len(policy.tables)) // len(interface.commands)]
        if not features:
            raise InputError("there is no error or rate to correct the policy by")

        self._interface, self._blocks = interface, policy.blocks
        self._tables = [Table.zeros([feature.knots]) for feature in features]
        self._shapes = []
        together = np.sqrt(sum(feature.shapes.shape[1] for feature in features))
        sent = np.concatenate([trace.command_rows for trace in traces])
        for command, values in zip(interface.commands, sent.T, strict=True):
            span, step = np.ptp(command.span), command.counts.step
            size = max(values.std(), _LEAST_SIZE * span) / step
            travel = max(_travel(values), _LEAST_TRAVEL * span) / step
            for _, shapes, effects in features:
                sizes = np.sqrt(np.square(effects).mean(axis=0)) / (_SIZE * size)
                sizes = np.maximum(sizes, _travel(effects) / (_TRAVEL * travel))
                self._shapes.append(shapes / (together * sizes))
        self._ends = np.cumsum([shapes.shape[1] for shapes in self._shapes])
        self.weight_count = int(self._ends[-1])

    def values(self, weights: np.ndarray) -> list[np.ndarray]:
        parts = zip(np.split(weights, self._ends[:-1], axis=1), self._shapes, strict=True)
        return [
            np.rint(part @ shapes.T).clip(-TOP_COUNT, TOP_COUNT).astype(np.int16)
            for part, shapes in parts
        ]

    def policy(self, weights: np.ndarray) -> Policy:
        values, blocks = iter(self.values(weights[np.newaxis])), self._blocks
        taken = {*self._interface.names, *self._interface.command_names}
        taken |= {name for block in blocks for name in _outputs(block)}
        pairs = ((f"request{number}", f"correction{number}") for number in count())
        free = (pair for pair in pairs if taken.isdisjoint(pair))
        for command, (request, correction) in zip(
            self._interface.command_names, free, strict=False
        ):
            tables = tuple(table.holding(next(values)) for table in self._tables)
            blocks = [
                *(_renamed(block, command, request) for block in blocks),
                Lookup(name=correction, tables=tables),
                Linear(inputs=(request, correction), outputs={command: Row(gains=(2**16, 2**16))}),
            ]
        return Policy(self._interface, blocks=blocks)


def _with_features(
    interface: Interface, cost: Cost, traces: Sequence[Trace]
) -> tuple[Interface, dict[str, float]]:
    """With an input for each error and rate; and the value at which each feature is at rest."""
    zeros = {}
    observed = {item.name: item for item in interface.observed if is_continuous(item)}

    def column(name: str) -> Iterator[np.ndarray]:
        return (trace.signals[:, interface.index(name)] for trace in traces)

    for term in cost.terms:
        signal, other = observed.get(term.of), observed.get(term.minus or "")
        if signal and term.minus is None:
            zeros[term.of] = signal.reduced(term.target)
        elif signal and other and (signal.counts, signal.wrap) == (other.counts, other.wrap):
            errors = np.hstack([*column(signal.name)]) - np.hstack([*column(other.name)])
            size = np.abs(signal.shortest(errors)).max()
            interface, name = with_input(interface, "difference", (signal.name, other.name), size)
            zeros[name] = term.target
    for signal in filter(is_continuous, interface.signals):
        changes = signal.shortest(np.hstack([*map(np.diff, column(signal.name))]))
        size = np.abs(changes).max() / interface.period_s
        interface, name = with_input(interface, "rate", (signal.name,), size)
        zeros[name] = 0.0
    return interface, zeros


def _feature(
    interface: Interface, name: str, zero: float, counts: np.ndarray, is_odd: bool
) -> _Feature | None:
    """Lines through zero that saturate at each knot; and unless it must be odd, a V."""
    scale = interface.scales[name]
    middle = scale.nearest(zero)
    seen = counts[:, interface.index(name)] - middle
    room = min(middle - scale.lowest, scale.highest - middle)
    if room < _LEAST_COUNTS or not np.ptp(seen):
        return None
    ends = np.rint(_KNOTS * np.clip(np.abs(seen).max(), _LEAST_COUNTS, room)).astype(int)
    points = np.concatenate([-ends[::-1], [0], ends])
    shapes = [*(points.clip(-end, end) for end in ends), *[np.abs(points)] * (not is_odd)]
    effects = np.column_stack([np.interp(seen, points, shape) for shape in shapes])
    knots = Knots(input=name, points=tuple((middle + points).tolist()))
    return _Feature(knots, np.column_stack(shapes), effects)


def _travel(values: np.ndarray) -> np.ndarray:
    return np.abs(np.diff(values, axis=0)).mean(axis=0)


def _outputs(block: Block) -> list[str]:
    return [*block.outputs] if isinstance(block, Linear) else [dict(block)["name"]]


def _renamed(block: Block, old: str, new: str) -> Block:
    """Only what it writes. To read a command's name is to read the last one sent, as before."""
    if old not in _outputs(block):
        return block
    if isinstance(block, Linear):
        outputs = {new if name == old else name: row for name, row in block.outputs.items()}
        return block.model_copy(update={"outputs": outputs})
    return block.model_copy(update={"name": new})
