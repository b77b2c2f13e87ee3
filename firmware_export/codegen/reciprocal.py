"""Division of a count by a power of ten, as a product of integers that rounds as float32 does."""

from typing import NamedTuple, Self

_BITS = 48
# The quotient is at least 1 / (2 * 5**decimals) of its last place from a tie, and the reciprocal
# errs by under 2**-23 of that place.
_MOST_DECIMALS = 9
_EXPONENT_BIAS = 127


class Reciprocal(NamedTuple):
    words: tuple[int, ...]  # of its significand, rounded up: 16 bits each, the highest first
    exponent: int  # biased, of 2**16 over the divisor

    @classmethod
    def for_decimals(cls, decimals: int) -> Self | None:
        """None where there is nothing to divide by, or the product could round otherwise."""
        if not 0 < decimals <= _MOST_DECIMALS:
            return None
        divisor = 10**decimals
        places = divisor.bit_length()
        significand = -(-(1 << _BITS - 1 + places) // divisor)
        words = tuple(significand >> shift & 0xFFFF for shift in (32, 16, 0))
        return cls(words, _EXPONENT_BIAS + 16 - places)
