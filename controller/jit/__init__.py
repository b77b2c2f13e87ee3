"""What every kernel is built from: the decorator, plain data, and random numbers."""

from . import elementary
from .arrays import Bytes, Floats, FloatTable, Index, Ints, IntTable, Shorts
from .bits import bits_of, narrow
from .hints import in_every_lane, rarely
from .kernel import cache_folder, compiled, entry_point, is_kernel, kernel, signature_of, source_of
from .lanes import (
    NoLanesError,
    Obstacle,
    Outline,
    Rows,
    Shaped,
    batch_for,
    in_one_lane,
    outline,
    register_lanes,
)
from .random import Random, below, normal, reseed, uniform
from .struct import ANY_LENGTH, Struct, slot_within

__all__ = [
    "ANY_LENGTH",
    "Bytes",
    "FloatTable",
    "Floats",
    "Index",
    "IntTable",
    "Ints",
    "NoLanesError",
    "Obstacle",
    "Outline",
    "Random",
    "Rows",
    "Shaped",
    "Shorts",
    "Struct",
    "batch_for",
    "below",
    "bits_of",
    "cache_folder",
    "compiled",
    "elementary",
    "entry_point",
    "in_every_lane",
    "in_one_lane",
    "is_kernel",
    "kernel",
    "narrow",
    "normal",
    "outline",
    "rarely",
    "register_lanes",
    "reseed",
    "signature_of",
    "slot_within",
    "source_of",
    "uniform",
]
