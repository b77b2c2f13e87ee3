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
        # More than this fills it from end to end. Without the rest, 16 bits often suffice.
        most, (zero, half) = (kept.high - kept.low) // 2 + 1, divmod(self.doubled_zero, 2)
        change = saturate(step[self.of] - zero, -most, most) * 2 - half
        total = saturate(kept + change, kept.low, kept.high)
        step.keep(kept, total)
        step.integrals.append(kept)
        step[self.name] = shift_to_zero(total, self.shift)


BLOCK = RunningSum
