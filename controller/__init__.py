"""Everything that decides: the interface, the policy and its file, and the learners."""

from .axes import Cells, Edges, Knots
from .command import Command
from .errors import InputError
from .interface import Interface
from .policy import History, Origin, Policy
from .signals import Input, Signal
from .tables import Curve, Hashing, Head, Table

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
    "Signal",
    "Table",
]
