"""How values in the task's units correspond to the integer counts that a policy works in."""

from dataclasses import dataclass
from math import ceil, floor

import numpy as np

TOP_COUNT = 32767  # signals run from 0 to this, and everything else within plus or minus this
NO_SLEW_LIMIT = 2 * TOP_COUNT  # counts in a step


@dataclass(frozen=True)
class Scale:
    """An even scale, on which count n stands for the values around `origin + n * step`."""

    origin: float
    step: float
    lowest: int = -TOP_COUNT
    highest: int = TOP_COUNT

    def position(self, value: float) -> float:
        """Where `value` lies among the counts, as a real number."""
        # Rounding removes float noise, which would tip a value that lies just on a count.
        return round((value - self.origin) / self.step, 6)

    def value(self, count: float) -> float:
        return self.origin + count * self.step

    def nearest(self, value: float) -> int:
        return min(max(floor(self.position(value) + 0.5), self.lowest), self.highest)

    @property
    def doubled_zero(self) -> int:
        """Twice the position of the value 0, which is whole on a symmetric range."""
        return round(2 * self.position(0.0))

    def edge(self, value: float) -> int:
        """The first count that stands for `value` or more."""
        return min(max(ceil(self.position(value)), self.lowest), self.highest)


@dataclass(frozen=True)
class LogScale(Scale):
    """A scale that is even in a float32's bits; `origin` and `step` are in octaves of 2**23."""

    def position(self, value: float) -> float:
        return super().position(float_bits(max(value, 0.0)) / 2**23)

    def value(self, count: float) -> float:
        return float(np.int32(super().value(count) * 2**23).view(np.float32))


def float_bits(value: float) -> int:
    """The bits of the nearest float32. Among positive numbers they rise with the number."""
    return int(np.float32(value).view(np.int32))
