"""C integers whose bounds are known at export, so that each gets a type that cannot overflow."""

import re
from dataclasses import dataclass

import numpy as np

from ...controller.interface import TOP_COUNT

_OPERATOR = re.compile(r" [-+*?] ")
_NARROWEST_FIRST = [np.dtype(code) for code in ("i1", "u1", "i2", "u2", "i4", "u4")]


@dataclass(frozen=True)
class Bounded:
    """A variable or an expression, and the least and the most that it can be."""

    text: str
    low: int
    high: int

    def __str__(self) -> str:
        return self.text

    @property
    def type(self) -> str:
        return "int16_t" if self.low >= -TOP_COUNT and self.high <= TOP_COUNT else "int32_t"

    def declared(self, name: str) -> str:
        """C computes in `int` at least, so a short result of an operator needs a cast."""
        needs_cast = self.type == "int16_t" and _OPERATOR.search(self.text)
        return f"const {self.type} {name} = {f'(int16_t)({self})' if needs_cast else self};"

    def named(self, name: str) -> "Bounded":
        return Bounded(name, self.low, self.high)

    def plus(self, other: "Bounded") -> "Bounded":
        return self._joined(f"+ {other}", self.low + other.low, self.high + other.high)

    def minus(self, other: "Bounded") -> "Bounded":
        return self._joined(f"- {other}", self.low - other.high, self.high - other.low)

    def times(self, factor: int) -> "Bounded":
        """For a variable, and a positive factor."""
        return self._joined(f"* {factor}", self.low * factor, self.high * factor)

    def at_most(self, other: "Bounded") -> "Bounded":
        text = f"{self} > {other} ? {other} : {self}"
        return Bounded(text, min(self.low, other.low), min(self.high, other.high))

    def at_least(self, other: "Bounded") -> "Bounded":
        text = f"{self} < {other} ? {other} : {self}"
        return Bounded(text, max(self.low, other.low), max(self.high, other.high))

    def clamped(self, low: int, high: int) -> "Bounded":
        """For a variable. A bound that it cannot pass is left out."""
        text = self.text
        if self.high > high:
            text = f"{self} > {high} ? {high} : {text}"
        if self.low < low:
            text = f"{self} < {low} ? {low} : {text}"
        return Bounded(text, min(max(self.low, low), high), max(min(self.high, high), low))

    def _joined(self, rest: str, low: int, high: int) -> "Bounded":
        """On AVR an `int` has 16 bits, so a larger result needs a wider operand."""
        result = Bounded(f"{self} {rest}", low, high)
        needs_widening = result.type == "int32_t" and self.type == "int16_t"
        return Bounded(f"(int32_t){result}", low, high) if needs_widening else result


def constant(number: int) -> Bounded:
    return Bounded(f"({number})" if number < 0 else str(number), number, number)


def narrowest_type(values: np.ndarray) -> np.dtype:
    low, high = int(values.min()), int(values.max())
    return next(t for t in _NARROWEST_FIRST if np.iinfo(t).min <= low and high <= np.iinfo(t).max)


def index_type(size: int) -> str:
    """For the numbers below `size`."""
    return f"{np.min_scalar_type(size - 1)}_t"
