"""A difference, which for angles goes the short way round."""

from ...support import Name
from ..bounded import saturate
from ..dataflow import Step
from ._base import Block


class Difference(Block):
    name: Name
    of: Name
    minus: Name

    def emit(self, step: Step) -> None:
        step[self.name] = saturate(step.difference(self.of, step[self.minus]))
        if self.of in step.angles:
            step.angles.add(self.name)


BLOCK = Difference
