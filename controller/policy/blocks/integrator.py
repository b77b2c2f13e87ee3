"""An integrator with anti-windup by conditional integration."""

from typing import Annotated

from pydantic import Field

from ...support import Name
from ..axes import Short
from ..bounded import low_bits, saturate, select
from ..dataflow import Step
from ._base import Block, Long, Shift


class Integrator(Block):
    """y += gain * input / 2**shift, within ±limit. The remainder is carried, so nothing is lost.

    A larger y must ask for a larger `command`. It does not integrate further in a direction in
    which the last command sent fell short of its request, for its range, slew rate or budget.
    """

    name: Name
    of: Name
    gain: Short
    shift: Shift = 0
    limit: Annotated[Long, Field(gt=0)]
    command: Name

    def emit(self, step: Step) -> None:
        excess = step.excess_signs[step.interface.command_named(self.command).name]
        change = saturate(step[self.of]) * self.gain
        is_winding_up = select(change > 0, excess > 0, excess < 0)
        remainder = step.state("remainder", 0, (1 << self.shift) - 1, 1 << self.shift >> 1)
        fine = remainder + select(is_winding_up, 0, change)
        step.keep(remainder, low_bits(fine, self.shift))
        kept = step.state("integral", -self.limit, self.limit)
        step[self.name] = total = saturate(kept + (fine >> self.shift), kept.low, kept.high)
        step.keep(kept, total)
        step.integrals.append(kept)


BLOCK = Integrator
