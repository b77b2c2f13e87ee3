"""A linear system with other gains in its first steps, as a Kalman filter has.

Until its last stage ends, each state also changes by the stage's gains times the innovations.
"""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from ...interface import TOP_COUNT
from ...support import InputError, Items, Model, Rising, Whole
from ..bounded import Bounded, minimum, reached, read, saturate
from ..dataflow import Step
from .linear import MAX_STATES, Linear, Row

MAX_STAGES, MAX_INNOVATIONS = 32, 64
Short = Annotated[Whole, Field(ge=-TOP_COUNT, le=TOP_COUNT)]


class StagedGain(Model):
    """Adds gain * innovation >> shift to a state."""

    state: Annotated[Whole, Field(ge=0)]
    innovation: Annotated[Whole, Field(ge=0)]
    gains: Annotated[Items[Short], Field(max_length=MAX_STAGES)]  # one for each stage
    shift: Annotated[Whole, Field(ge=0, le=30)]


class ScheduledLinear(Linear):
    # The first step of each stage, and then the first after them all.
    stages: Annotated[Rising[Short], Field(max_length=MAX_STAGES + 1)]
    innovations: Annotated[Items[Row], Field(max_length=MAX_INNOVATIONS)]  # saturated to 16 bits
    staged: Annotated[Items[StagedGain], Field(max_length=MAX_STATES * MAX_INNOVATIONS)]

    @property
    def rows(self) -> tuple[Row, ...]:
        return *super().rows, *self.innovations

    def _changes(
        self, step: Step, states: Sequence[Bounded], inputs: Sequence[Bounded]
    ) -> list[Bounded]:
        changes, last = super()._changes(step, states, inputs), self.stages[-1]
        steps = step.state("steps", 0, last)
        step.keep(steps, minimum(steps, last - 1) + 1)
        stage = reached(self.stages, steps)
        innovations = [saturate(row.of(states, inputs)) for row in self.innovations]
        for item in self.staged:
            product = read((0, *item.gains, 0), stage) * innovations[item.innovation]
            changes[item.state] += product >> item.shift
        return changes

    @model_validator(mode="after")
    def _check_stages(self) -> Self:
        if len(self.stages) < 2 or self.stages[0] < 0:
            raise InputError("stages needs at least two steps, from 0 up")
        for item in self.staged:
            if item.state >= len(self.changes) or item.innovation >= len(self.innovations):
                raise InputError("a staged gain names a state or an innovation that it lacks")
            if len(item.gains) != len(self.stages) - 1:
                raise InputError("a staged gain needs a value for each stage")
        return self


BLOCK = ScheduledLinear
