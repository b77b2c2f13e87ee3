"""A delay line: y[k] = x[k - samples]."""

from typing import Annotated

from pydantic import Field

from ...support import Name, Whole
from ..bounded import select
from ..dataflow import Step
from ._base import Block, Long

MAX_SAMPLES = 256


class Delay(Block):
    """After a reset the line is full of `start`, or else of its first input."""

    name: Name
    of: Name
    samples: Annotated[Whole, Field(ge=0, le=MAX_SAMPLES)] = 1
    start: Long | None = None

    def emit(self, step: Step) -> None:
        value = first = step[self.of]
        for _ in range(self.samples):
            start = value.low if self.start is None else self.start
            kept = step.state("previous", value.low, value.high, start)
            step.keep(kept, value)
            value = select(step.has_started, kept, first) if self.start is None else kept
        step[self.name] = value
        if self.of in step.angles:
            step.angles.add(self.name)


BLOCK = Delay
