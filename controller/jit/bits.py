"""A number's bits, and the fused multiply-add. They work in kernels only."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic


@intrinsic
def _fma(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float64(types.float64, types.float64, types.float64), generate


@intrinsic
def _bits_of(typing_context: Any, value: Any) -> Any:
    """Those of a float64 or a float32, as an int64."""
    kind = value if value == types.float32 else types.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(kind.bitwidth))
        return builder.sext(bits, ir.IntType(64))

    return types.int64(kind), generate


@intrinsic
def _from_bits(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.DoubleType())

    return types.float64(types.int64), generate


@intrinsic
def _narrow(typing_context: Any, number: Any) -> Any:
    """`int(number)`, for one that fits 32 bits. Twice as many lanes then fit in a register."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        short = context.cast(builder, arguments[0], number, types.int32)
        return builder.sext(short, ir.IntType(64))

    return types.int64(number), generate


# Their callers pass no typing context.
fma: Any = _fma
bits_of: Any = _bits_of
from_bits: Any = _from_bits
narrow: Any = _narrow
