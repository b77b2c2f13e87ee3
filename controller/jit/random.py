"""SplitMix64 random numbers: one word of state, so any episode can be replayed from its number."""

import math

import numpy as np

from .elementary import log, sine_and_cosine
from .kernel import kernel
from .struct import Struct

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


class Random(Struct):
    state: int = 0


@kernel
def _next_word(random: Random) -> int:
    word = np.uint64(random.state) + _GOLDEN_GAMMA
    random.state = int(np.int64(word))
    word = (word ^ (word >> np.uint64(30))) * _MIX_1
    word = (word ^ (word >> np.uint64(27))) * _MIX_2
    return int(np.int64(word ^ (word >> np.uint64(31))))


@kernel
def reseed(random: Random, seed: int, stream: int) -> None:
    """Start the sequence that this pair of numbers names."""
    random.state = seed
    random.state = _next_word(random) ^ stream
    random.state = _next_word(random)


@kernel
def uniform(random: Random) -> float:
    """Uniform on [0, 1)."""
    return (_next_word(random) & (2**53 - 1)) * 2.0**-53


@kernel
def below(random: Random, count: int) -> int:
    """Uniform on 0, 1, ..., count - 1."""
    return int(uniform(random) * count)


@kernel
def normal(random: Random) -> float:
    """Standard normal, by Box and Muller's transform."""
    radius = math.sqrt(-2.0 * log(1.0 - uniform(random)))
    # cos(2 pi u), from an angle that needs no reduction
    sine, cosine = sine_and_cosine(math.pi * (abs(uniform(random) - 0.5) - 0.25))
    return 2 * radius * sine * cosine
