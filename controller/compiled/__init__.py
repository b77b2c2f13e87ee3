"""What every kernel is built from: the decorator, plain data, and random numbers."""

from .arrays import Bytes, Floats, FloatTable, Index, Ints, IntTable, Shorts
from .kernel import compiled, is_kernel, kernel, signature_of
from .random import Random, below, normal, reseed, uniform
from .struct import Struct
from .struct_lowering import with_constants
from .views import as_floats

__all__ = [
    "Bytes",
    "FloatTable",
    "Floats",
    "Index",
    "IntTable",
    "Ints",
    "Random",
    "Shorts",
    "Struct",
    "as_floats",
    "below",
    "compiled",
    "is_kernel",
    "kernel",
    "normal",
    "reseed",
    "signature_of",
    "uniform",
    "with_constants",
]
