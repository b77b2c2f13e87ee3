"""Kernels specialised for the constants of their arguments, and run in vector lanes.

Numba takes about a millisecond to type each operation, and vectorises no branch or inner loop. So
`evaluator` reads the kernels' own source, and writes their operations on vectors into an intrinsic,
which Numba optimises and caches as it does any other.
"""

from .batch import Rows, Shaped, batch_for, register_lanes
from .specialise import in_one_lane
from .trial import Obstacle, Outline, outline
from .values import NoLanesError

__all__ = [
    "NoLanesError",
    "Obstacle",
    "Outline",
    "Rows",
    "Shaped",
    "batch_for",
    "in_one_lane",
    "outline",
    "register_lanes",
]
