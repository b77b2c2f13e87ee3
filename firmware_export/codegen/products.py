"""Multiply-accumulate, total + (short * long >> 16), as the AVR's 8-bit multiplier does it.

The compiler's own routines take twice as long: they form every byte, and cannot accumulate.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

_BYTES = "ABCD"  # as GCC names those of an operand


class Product(NamedTuple):
    """The long factor's bytes are zero below `first`, and only its sign above `last`."""

    first: int = 0
    last: int = 3

    @classmethod
    def for_gain(cls, gain: int) -> Self:
        last = max(max(gain, ~gain).bit_length() // 8, 1)
        return cls(min(((gain & -gain).bit_length() - 1) // 8, last), last)

    @property
    def name(self) -> str:
        return f"add_product{self.first}{self.last}"

    @property
    def is_inline(self) -> bool:
        """For one byte or two, a call would take half as long again."""
        return self.last - self.first < 2

    @property
    def operand(self) -> str:
        bits = 8 * (1 + self.last - self.first)
        return f"(int{bits}_t)(b >> {8 * self.first})" if self.is_inline else "b"

    def instructions(self) -> Iterator[list[str]]:
        """For each partial product. Byte 1 of their sum is kept for its carry alone."""
        sums = ["", "%[low]" * (self.first == 0), *(f"%{byte}[total]" for byte in _BYTES)]
        for place in range(self.first, self.last + 1):
            for half in (0, 1):
                short, long = (
                    f"%{_BYTES[half]}[a]",
                    f"%{_BYTES[place - self.first * self.is_inline]}[b]",
                )
                is_top, targets = place == self.last, sums[place + half :]
                if not (half or is_top):
                    multiply, sign = [f"mul {short}, {long}"], "%[zero]"
                else:
                    pair = f"{short}, {long}" if half else f"{long}, {short}"
                    multiply, sign = [f"muls{'' if half and is_top else 'u'} {pair}"], "%[sign]"
                    multiply += ["sbc %[sign], %[sign]"] * (len(targets) > 2)
                if place + half == 0:
                    yield [*multiply, "mov %[low], r1"]
                    continue
                sources = zip(targets, ["r0", "r1", sign, sign, sign], strict=False)
                first, *rest = (f"{target}, {source}" for target, source in sources if target)
                yield [*multiply, f"add {first}", *(f"adc {pair}" for pair in rest)]
