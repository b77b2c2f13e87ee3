"""What every kernel is built from: the decorator, plain data, and random numbers."""

from .arrays import Bytes, Floats, FloatTable, Index, Ints, IntTable, Shorts
from .hints import rarely
from .kernel import compiled, entry_point, is_kernel, kernel, signature_of
from .random import Random, below, normal, reseed, uniform
from .sines import sine_and_cosine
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
    "entry_point",
    "is_kernel",
    "kernel",
    "normal",
    "rarely",
    "reseed",
    "signature_of",
    "sine_and_cosine",
    "uniform",
    "with_constants",
]
