"""What a header's self-test checks: a checksum of its arrays, and a few of Python's answers."""

import copy
import random
from collections.abc import Sequence

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ...controller import Policy
from .lookups import Array
from .steering import FLOATS_PER_COUNT, Floating

CHECKSUM_FACTOR = 33  # odd, so that no change to a single value cancels
_STEPS = 16


def checksum(arrays: Sequence[Array]) -> int:
    """Of sum = sum * CHECKSUM_FACTOR + value, over all values in turn, in 32 bits."""
    if not arrays:
        return 0
    numbers = [structured_to_unstructured(a.values) if a.is_line else a.values for a in arrays]
    values = np.concatenate([part.astype(np.uint32).ravel() for part in numbers])
    powers = np.full(len(values), CHECKSUM_FACTOR, np.uint32)
    powers[0] = 1
    return int((values[::-1] * powers.cumprod(dtype=np.uint32)).sum(dtype=np.uint32))


def examples(policy: Policy) -> np.ndarray:
    """The bits of each step's signals and commands, from a reset. The last step has a NaN.

    Each signal is at the very edge of a count, where a compiler's other rounding would show.
    """
    # Unlike NumPy's, this generator gives the same numbers in every release.
    chance, floating = random.Random(0), Floating(policy.interface)
    fractions = np.array([[chance.random() for _ in floating.lowest] for _ in range(_STEPS)])
    # Ever larger moves about the middle, so that rates and sums are not all at their ends.
    spreads = 2.0 ** (np.arange(1 - _STEPS, 1) // 2)[:, np.newaxis]
    indices = 0.5 + (fractions - 0.5) * spreads
    counts = (floating.lowest + indices * (floating.highest - floating.lowest)).astype(np.int64)
    signals = floating.floats(counts, np.arange(_STEPS) % FLOATS_PER_COUNT)
    signals[-1, 0] = np.nan
    controller = copy.copy(policy)
    commands = [controller.step(sample) for sample in signals]
    return np.column_stack([signals, np.array(commands, np.float32)]).view(np.uint32)
