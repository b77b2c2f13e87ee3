"""A weighted sum with saturation. With a gain on itself, it is a first-order filter."""

from typing import Annotated

from pydantic import Field

from ...interface import TOP_COUNT
from ...support import Name, Whole
from ..axes import Short
from ..bounded import high_product, saturate
from ..dataflow import Step
from ._base import Block

MAX_GAIN = 2**26  # Q16.16: so the sum of all terms fits 32 bits
_MAX_TERMS = 48
_Gain = Annotated[Whole, Field(ge=-MAX_GAIN, le=MAX_GAIN)]


class Sum(Block):
    """offset + the sum of gain * input >> 16, within ±limit. Inputs are saturated to 16 bits.

    Its own name stands for its last value, which is 0 after a reset. A learner may overwrite the
    offset and the gains, in that order.
    """

    name: Name
    gains: Annotated[dict[Name, _Gain], Field(max_length=_MAX_TERMS)]
    offset: _Gain = 0
    limit: Annotated[Short, Field(gt=0)] = TOP_COUNT

    def emit(self, step: Step) -> None:
        has_state = self.name in self.gains and self.name not in step.interface.command_names
        kept = step.state("last", -self.limit, self.limit) if has_state else None
        total = step.parameter(self.offset, MAX_GAIN)
        for name, gain in self.gains.items():
            value = kept if kept is not None and name == self.name else saturate(step[name])
            total += high_product(value, step.parameter(gain, MAX_GAIN))
        step[self.name] = total = saturate(total, -self.limit, self.limit)
        if kept is not None:
            step.keep(kept, total)


BLOCK = Sum
