"""A saturating sum of a signal or an input."""

from ...support import Name
from ..bounded import saturate, shift_to_zero
from ..dataflow import Step
from ._base import Block, Long, Shift


class RunningSum(Block):
    """It is kept in halves of its input's counts, since a signal's zero lies between two."""

    name: Name
    of: Name
    doubled_zero: Long = 0
    low: Long
    high: Long
    shift: Shift = 0

    def emit(self, step: Step) -> None:
        kept = step.state("sum", self.low, self.high)
        total = saturate(kept + (step[self.of] * 2 - self.doubled_zero), kept.low, kept.high)
        step.keep(kept, total)
        step.integrals.append(kept)
        step[self.name] = shift_to_zero(total, self.shift)


BLOCK = RunningSum
