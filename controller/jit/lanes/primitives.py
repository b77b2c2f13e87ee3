"""The functions that are single operations in lanes. Each takes the `Code`, then numbers."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir

from ..bits import bits_of, fma, from_bits, narrow
from ..hints import in_every_lane, rarely
from .values import BOOL, FLOAT, INT, NARROW, SINGLE, UNSIGNED, Code, Value, is_real, kind_of

Primitive = Callable[..., Any]


def quotient(dividend: int, divisor: int) -> int:
    """Rounded towards zero."""
    return int(dividend / divisor)


def _cast(kind: Any) -> Primitive:
    return lambda code, number: code.cast(number, kind)


def _intrinsic(name: str) -> Primitive:
    return lambda code, number: code.intrinsic(name, number)


def _to_whole(name: str) -> Primitive:
    return lambda code, number: code.cast(code.intrinsic(name, number), INT)


def _extreme(symbol: str) -> Primitive:
    """As in Python, the first wins against a NaN."""

    def of(code: Code, *numbers: Any) -> Any:
        items = numbers[0] if len(numbers) == 1 else numbers
        return reduce(lambda a, b: code.select(code.compare(symbol, b, a), b, a), items)

    return of


def negative(code: Code, number: Value) -> Value:
    if is_real(number.kind):
        return code.value(code.builder.fneg(number.ir), number.kind)
    return code.arithmetic("-", 0, number)


def _absolute(code: Code, number: Value) -> Value:
    if is_real(number.kind):
        return code.intrinsic("fabs", number)
    return _extreme(">")(code, number, negative(code, number))


def _float(code: Code, number: Value) -> Value:
    """Numba's does not widen a float32."""
    return number if is_real(number.kind) else code.cast(number, FLOAT)


def _bits_of(code: Code, number: Any) -> Value:
    real = code.cast(number, SINGLE if kind_of(number) is SINGLE else FLOAT)
    bits = code.builder.bitcast(real.ir, code.in_lanes(ir.IntType(real.kind.bitwidth)))
    return code.value(code.builder.sext(bits, code.type_of(INT)), INT)


def _from_bits(code: Code, bits: Any) -> Value:
    return code.value(code.builder.bitcast(code.cast(bits, INT).ir, code.type_of(FLOAT)), FLOAT)


def _hint(name: str) -> Primitive:
    def of(code: Code, condition: Any) -> Any:
        if not isinstance(condition, Value):
            return condition
        hinted = Value(code, code.cast(condition, BOOL).ir, BOOL)
        setattr(hinted, name, True)
        return hinted

    return of


def _quotient(code: Code, dividend: Any, divisor: Any) -> Value:
    # An idle lane must not trap.
    is_safe = code.compare(">", _absolute(code, code.cast(divisor, kind_of(divisor))), 1)
    safe = code.select(is_safe, divisor, 1)
    return code.select(is_safe, code.arithmetic("quotient", dividend, safe), dividend * divisor)


# These work on constants too, for which Python has no form.
OF_KERNELS: dict[Any, Primitive] = {
    fma: lambda code, a, b, c: code.intrinsic("fma", a, b, c),
    bits_of: _bits_of,
    from_bits: _from_bits,
    narrow: _cast(NARROW),
    rarely: _hint("is_rare"),
    in_every_lane: _hint("is_uniform"),
}

PRIMITIVES: dict[Any, Primitive] = {
    **dict.fromkeys([abs, np.abs], _absolute),
    **dict.fromkeys([int, np.int64, math.trunc], _cast(INT)),
    **dict.fromkeys([math.fabs, np.fabs], _intrinsic("fabs")),
    **dict.fromkeys([math.sqrt, np.sqrt], _intrinsic("sqrt")),
    **dict.fromkeys(
        [math.copysign, np.copysign], lambda code, a, b: code.intrinsic("copysign", a, b)
    ),
    min: _extreme("<"),
    max: _extreme(">"),
    bool: _cast(BOOL),
    float: _float,
    math.floor: _to_whole("floor"),
    math.ceil: _to_whole("ceil"),
    np.floor: _intrinsic("floor"),
    np.ceil: _intrinsic("ceil"),
    np.trunc: _intrinsic("trunc"),
    np.rint: _intrinsic("rint"),
    np.float32: _cast(SINGLE),
    np.float64: _cast(FLOAT),
    np.uint64: _cast(UNSIGNED),
    np.where: Code.select,
    quotient: _quotient,
}
