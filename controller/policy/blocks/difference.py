"""A difference, which for angles goes the short way round, unless that would pass a limit."""

from ...interface import TOP_COUNT
from ...support import Name
from ..bounded import bounded, saturate, short_way
from ..dataflow import Step
from ..quantiser import counts_within
from ._base import Block, Long


class Difference(Block):
    name: Name
    of: Name
    minus: Name | Long  # or a fixed count

    def emit(self, step: Step) -> None:
        first = step[self.of]
        second = step[self.minus] if isinstance(self.minus, str) else bounded(self.minus)
        if (middle := self._middle_of_travel(step)) is not None:
            step[self.name] = short_way(first - middle) - short_way(second - middle)
            return
        step[self.name] = saturate(step.difference(self.of, second))
        if self.of in step.angles:
            step.angles.add(self.name)

    def _middle_of_travel(self, step: Step) -> int | None:
        """If these are an angle and its set point, and its limits are over half a turn apart."""
        followed = {reference.name: reference.of for reference in step.interface.references}
        for signal in step.interface.signals:
            if signal.wrap and signal.limits and signal.name in (self.of, self.minus):
                other = self.minus if signal.name == self.of else self.of
                is_set_point = not isinstance(other, str) or followed.get(other) == signal.name
                first, last = counts_within(signal, signal.limits)
                width = (last - first) & TOP_COUNT
                if is_set_point and width > TOP_COUNT // 2:
                    return first + width // 2
        return None


BLOCK = Difference
