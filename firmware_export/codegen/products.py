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
    is_short: bool = False  # the result fits 16 bits, so its upper bytes need not be formed
    is_rounded: bool = False  # to the nearest, and not down; `first` must be 0

    @classmethod
    def for_gain(cls, gain: int, has_short_result: bool) -> Self:
        last = max(max(gain, ~gain).bit_length() // 8, 1)
        product = cls(min(((gain & -gain).bit_length() - 1) // 8, last), last)
        # A second form of a called function would cost more flash than its cycles are worth.
        return product._replace(is_short=has_short_result and product.is_inline)

    @property
    def name(self) -> str:
        suffix = "_short" * self.is_short + "_rounded" * self.is_rounded
        return f"add_product{self.first}{self.last}{suffix}"

    @property
    def type(self) -> str:
        return "int16_t" if self.is_short else "int32_t"

    @property
    def is_inline(self) -> bool:
        """For one byte or two, a call would take half as long again."""
        return self.last - self.first < 2

    @property
    def operand(self) -> str:
        bits = 8 * (1 + self.last - self.first)
        return f"(int{bits}_t)(b >> {8 * self.first})" if self.is_inline else "b"

    @property
    def portable(self) -> str:
        """The product in C. With two bytes of b it fits 32 bits, and takes one multiplication."""
        if not self.is_inline:
            return "((int32_t)a * (int16_t)(b >> 16) + ((int32_t)a * (uint16_t)b >> 16))"
        if self.first == 0:
            return "((a * b + 32768) >> 16)" if self.is_rounded else "(a * b >> 16)"
        return "(a * (b >> 8) >> 8)" if self.first == 1 else "a * (b >> 16)"

    def instructions(self) -> Iterator[list[str]]:
        """For each partial product. Byte 1 of their sum is kept for its carry alone."""
        total = [f"%{byte}[sum]" for byte in _BYTES[: 2 if self.is_short else 4]]
        sums = ["", "%[low]" * (self.first == 0), *total]
        for place in range(self.first, self.last + 1):
            for half in (0, 1):
                short, long = (
                    f"%{_BYTES[half]}[a]",
                    f"%{_BYTES[place - self.first * self.is_inline]}[b]",
                )
                is_top, targets = place == self.last, sums[place + half :]
                if not targets:
                    continue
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
        if self.is_rounded:
            yield ["lsl %[low]", *(f"adc {byte}, %[zero]" for byte in total)]
