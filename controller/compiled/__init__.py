"""What every kernel is built from: the decorator, plain data, and random numbers."""

from .arrays import Bytes, Floats, FloatTable, Ints, IntTable, Shorts
from .kernel import compiled, is_kernel, kernel, signature_of
from .random import Random, below, normal, reseed, uniform
from .struct import Struct

__all__ = [
    "Bytes",
    "FloatTable",
    "Floats",
    "IntTable",
    "Ints",
    "Random",
    "Shorts",
    "Struct",
    "below",
    "compiled",
    "is_kernel",
    "kernel",
    "normal",
    "reseed",
    "signature_of",
    "uniform",
]
