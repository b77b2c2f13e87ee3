"""A task's whole episode loop under a frozen policy, generated as scalar C: the rival of lanes."""

from .printer import UnprintableError
from .program import ScalarC

__all__ = ["ScalarC", "UnprintableError"]
