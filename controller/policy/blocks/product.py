"""A product of two values, as for a scheduled gain."""

from ...support import Name
from ..bounded import saturate
from ..dataflow import Step
from ._base import Block, Shift


class Product(Block):
    """of * times / 2**shift, with halves rounded up. Both are first saturated to 16 bits."""

    name: Name
    of: Name
    times: Name
    shift: Shift = 15

    def emit(self, step: Step) -> None:
        product = saturate(step[self.of]) * saturate(step[self.times])
        step[self.name] = (product + (1 << self.shift >> 1)) >> self.shift


BLOCK = Product
