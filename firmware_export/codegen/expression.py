"""C integers whose bounds are known at export, so that each gets a type that cannot overflow."""

import re
from dataclasses import dataclass

import numpy as np

_OPERATOR = re.compile(r" [-+*?&<>]+ ")
_NARROWEST_FIRST = [np.dtype(code) for code in ("i1", "u1", "i2", "u2", "i4", "u4")]


@dataclass(frozen=True)
class Expression:
    """Its text, and the least and the most that it can be."""

    text: str
    low: int
    high: int

    def __str__(self) -> str:
        return self.text

    @property
    def is_short(self) -> bool:
        return self.low >= -(2**15) and self.high < 2**15

    @property
    def type(self) -> str:
        return "int16_t" if self.is_short else "int32_t"

    def declared(self, name: str) -> str:
        """C computes in `int` at least, so a short result of an operator needs a cast."""
        needs_cast = self.is_short and _OPERATOR.search(self.text)
        return f"const {self.type} {name} = {f'(int16_t)({self})' if needs_cast else self};"

    def named(self, name: str) -> "Expression":
        return Expression(name, self.low, self.high)

    def saturated(self, low: int, high: int) -> "Expression":
        """For a variable. A bound that it cannot pass is left out."""
        text = self.text
        if self.high > high:
            text = f"{self} > {high} ? {high} : {text}"
        if self.low < low:
            text = f"{self} < {low} ? {low} : {text}"
        return Expression(text, min(max(self.low, low), high), max(min(self.high, high), low))


def narrowest_type(values: np.ndarray) -> np.dtype:
    low, high = int(values.min()), int(values.max())
    return next(t for t in _NARROWEST_FIRST if np.iinfo(t).min <= low and high <= np.iinfo(t).max)


def index_type(size: int) -> str:
    """For the numbers below `size`."""
    return f"{np.min_scalar_type(size - 1)}_t"
