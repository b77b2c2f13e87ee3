"""Everything that decides: the interface, the policy and its file, and the learners."""

from .design import pid, state_space
from .interface import Command, Input, Interface, Reference, Signal
from .policy import Cells, Curve, Edges, Hashing, Head, History, Knots, Origin, Policy, Table
from .support import InputError

__all__ = [
    "Cells",
    "Command",
    "Curve",
    "Edges",
    "Hashing",
    "Head",
    "History",
    "Input",
    "InputError",
    "Interface",
    "Knots",
    "Origin",
    "Policy",
    "Reference",
    "Signal",
    "Table",
    "pid",
    "state_space",
]
