"""A policy as kernels run it. The exported C is printed from the same recorded step."""

from .assemble import as_table, assemble, lay_out
from .execute import decide, load_state, request, reset, save_state, send, sense, step, take_over
from .layout import AxisKind, Program, ProgramAxis, ProgramTable
from .lookups import even_cell, locate, mark_visits, points_reached

__all__ = [
    "AxisKind",
    "Program",
    "ProgramAxis",
    "ProgramTable",
    "as_table",
    "assemble",
    "decide",
    "even_cell",
    "lay_out",
    "load_state",
    "locate",
    "mark_visits",
    "points_reached",
    "request",
    "reset",
    "save_state",
    "send",
    "sense",
    "step",
    "take_over",
]
