"""A policy as kernels run it. The exported C is written from the same numbers."""

from .assemble import assemble
from .decide import hold, locate, step
from .layout import (
    AxisKind,
    InputKind,
    Program,
    ProgramAxis,
    ProgramCurve,
    ProgramSignal,
    ProgramTable,
)
from .sense import quantise, reset, sense

__all__ = [
    "AxisKind",
    "InputKind",
    "Program",
    "ProgramAxis",
    "ProgramCurve",
    "ProgramSignal",
    "ProgramTable",
    "assemble",
    "hold",
    "locate",
    "quantise",
    "reset",
    "sense",
    "step",
]
