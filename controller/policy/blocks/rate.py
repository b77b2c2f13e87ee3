"""A backward difference: y[k] = x[k] - x[k - 1], the short way round for an angle."""

from ...support import Name
from ..bounded import saturate, select
from ..dataflow import Step
from ._base import Block


class Rate(Block):
    """It is 0 in the first step."""

    name: Name
    of: Name

    def emit(self, step: Step) -> None:
        value = step[self.of]
        kept = step.state("previous", value.low, value.high)
        step.keep(kept, value)
        step[self.name] = saturate(step.difference(self.of, select(step.has_started, kept, value)))


BLOCK = Rate
