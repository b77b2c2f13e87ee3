"""A policy as kernels run it. The exported C is written from the same numbers."""

from .assemble import assemble
from .decide import count_visits, even_cell, hold, locate, read_head, step
from .layout import (
    AxisKind,
    InputKind,
    Program,
    ProgramAxis,
    ProgramCurve,
    ProgramInput,
    ProgramSignal,
    ProgramTable,
)
from .sense import load_state, quantise, reset, save_state, sense

__all__ = [
    "AxisKind",
    "InputKind",
    "Program",
    "ProgramAxis",
    "ProgramCurve",
    "ProgramInput",
    "ProgramSignal",
    "ProgramTable",
    "assemble",
    "count_visits",
    "even_cell",
    "hold",
    "load_state",
    "locate",
    "quantise",
    "read_head",
    "reset",
    "save_state",
    "sense",
    "step",
]
