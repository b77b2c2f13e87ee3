"""The cost of a step. Its terms depend on a sample and the commands alone, so they work on a rig.

A scheduler's plant prices its own steps, and needs no terms.
"""

from collections.abc import Sequence
from typing import Annotated, Final, Literal

import numpy as np
from pydantic import Field

from ..jit import Floats, Struct, kernel
from ..support import Fraction, Model, Name, NonNegative, Number, Positive, Whole, unknown
from .interface import Interface


class Term(Model):
    """weight * |(of - minus - target) / scale| ** power. An angle goes the short way round."""

    of: Name
    minus: Name | None = None
    target: Number = 0.0
    scale: Positive = 1.0
    power: Annotated[Whole, Field(ge=1, le=2)] = 2
    weight: NonNegative = 1.0


class TermData(Struct):
    """`of` and `minus` index the signals, references and commands, then a zero."""

    of: Final[int]
    minus: Final[int]
    target: float
    turn: Final[float]  # 0 unless it is an angle
    per_scale: float
    squared: Final[int]
    weight: float


class Cost(Model):
    terms: Annotated[tuple[Term, ...], Field(max_length=256)] = ()
    episode: Literal["mean", "rms", "sum"] = "mean"
    discount: Annotated[Fraction, Field(gt=0)] = 1.0  # a step's weight, over the last one's
    warm_up_s: NonNegative = 0.0  # the start of an episode, which does not count
    settled_for_s: Positive = 10.0  # the end of an episode, over which it counts as settled
    unit: Annotated[str, Field(max_length=40)] = ""

    def error_terms(self, interface: Interface) -> list[Term]:
        """Those on signals alone, which have a weight."""
        commands = {*interface.command_names}
        return [term for term in self.terms if term.weight and not {term.of, term.minus} & commands]

    def data(self, interface: Interface) -> list[TermData]:
        """Raises InputError for a name that is not a signal, a reference or a command."""
        turns = {signal.name: signal.wrap for signal in interface.observed}
        names = [*turns, *interface.command_names]

        def index(name: str | None) -> int:
            if name is not None and name not in names:
                raise unknown("signal or command", name, names)
            return len(names) if name is None else names.index(name)

        return [
            TermData(
                of=index(term.of),
                minus=index(term.minus),
                target=term.target,
                turn=turns.get(term.of) or 0.0,
                per_scale=1 / term.scale,
                squared=term.power == 2,
                weight=term.weight,
            )
            for term in self.terms
        ]


@kernel
def short_way(difference: float, turn: float) -> float:
    """Of two angles. A turn of 0 leaves the difference as it is."""
    return difference - turn * np.rint(difference / turn) if turn else difference


@kernel
def term_error(term: TermData, operands: Floats) -> float:
    """In its scale."""
    error = operands[term.of] - operands[term.minus] - term.target
    return short_way(error, term.turn) * term.per_scale


@kernel
def step_cost(terms: Sequence[TermData], operands: Floats) -> float:
    cost = 0.0
    for term in terms:
        size = abs(term_error(term, operands))
        cost += term.weight * (size * size if term.squared else size)
    return cost
