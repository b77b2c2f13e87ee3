"""Numbers that are known only at run time, with one in each lane, and their arithmetic.

Types follow Numba's rules, so that a kernel gives the same bits in lanes as it does alone.
"""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

BOOL, NARROW, INT, UNSIGNED = types.boolean, types.int32, types.int64, types.uint64
SINGLE, FLOAT = types.float32, types.float64
CONSTANTS = (int, float, np.integer, np.floating, np.bool_)

_WIDENING = (BOOL, NARROW, INT, UNSIGNED, SINGLE, FLOAT)
_OF_CONSTANT = {bool: BOOL, np.bool_: BOOL, np.uint64: UNSIGNED, np.float32: SINGLE}
_OF_FLOATS = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_OF_INTEGERS = {"+": "add", "-": "sub", "*": "mul", "&": "and_", "|": "or_", "^": "xor"}
_OF_INTEGERS |= {"<<": "shl", ">>": "ashr", "quotient": "sdiv"}
_OF_UNSIGNED = _OF_INTEGERS | {">>": "lshr", "quotient": "udiv"}


class NoLanesError(Exception):
    """The message names what cannot run in lanes."""


class Value:
    """Its operators are those that NumPy needs for an array of them."""

    __slots__ = ("code", "ir", "is_rare", "is_uniform", "kind")

    def __init__(self, code: "Code", instruction: Any, kind: Any) -> None:
        self.code, self.ir, self.kind = code, instruction, kind
        self.is_rare = self.is_uniform = False  # as a hint has said of a condition

    def __add__(self, other: Any) -> "Value":
        return self.code.arithmetic("+", self, other)

    def __mul__(self, other: Any) -> "Value":
        return self.code.arithmetic("*", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __bool__(self) -> bool:
        raise NoLanesError("a decision that must be made while compiling")


def kind_of(number: Any) -> Any:
    if isinstance(number, Value):
        return number.kind
    if not isinstance(number, CONSTANTS):
        raise NoLanesError(f"a {type(number).__name__} in place of a number")
    is_whole = isinstance(number, int | np.integer) and -(2**63) <= int(number) < 2**63
    return _OF_CONSTANT.get(type(number)) or (INT if is_whole else FLOAT)


def common_kind(*numbers: Any) -> Any:
    kinds = [*map(kind_of, numbers)]
    if any(kind is NARROW for kind in kinds):  # twice as many of those fit in a register
        kinds = [
            NARROW if _fits_32_bits(x) else kind for x, kind in zip(numbers, kinds, strict=True)
        ]
    if all(kind is kinds[0] for kind in kinds):
        return kinds[0]
    widest = max(kinds, key=_WIDENING.index)
    return FLOAT if widest is SINGLE else widest


def _fits_32_bits(number: Any) -> bool:
    return isinstance(number, int | np.signedinteger) and -(2**31) <= int(number) < 2**31


def is_real(kind: Any) -> bool:
    return kind is FLOAT or kind is SINGLE


class Code:
    """Writes operations into the function that Numba is lowering. One lane is a plain scalar."""

    def __init__(self, context: Any, builder: Any, lanes: int, most: float = math.inf) -> None:
        self.context, self.builder, self.lanes = context, builder, lanes
        self.operations, self._most = 0, most
        self._types = {id(k): self.in_lanes(context.get_value_type(k)) for k in _WIDENING}

    def in_lanes(self, element: Any) -> Any:
        return element if self.lanes == 1 else ir.VectorType(element, self.lanes)

    def type_of(self, kind: Any) -> Any:
        return self._types[id(kind)]

    def value(self, instruction: Any, kind: Any) -> Value:
        self.operations += 1
        if self.operations > self._most:
            raise NoLanesError(f"passing {self._most:,} operations")
        return Value(self, instruction, kind)

    def for_a_helper(self, function: Any) -> "Code":
        """That of a new function, which is not to be inlined."""
        function.linkage = "internal"
        function.attributes.add("noinline")
        return Code(self.context, ir.IRBuilder(function.append_basic_block()), self.lanes)

    @contextmanager
    def within(self, block: Any) -> Iterator[None]:
        """Adds to the end of an earlier block."""
        present = self.builder.block
        self._go_to(block)
        yield
        self._go_to(present)

    def cast(self, number: Any, kind: Any) -> Value:
        source, builder = kind_of(number), self.builder
        if not isinstance(number, Value):
            return self._constant(number, kind)
        if source is kind:
            return number
        if kind is BOOL:
            return self.compare("!=", number, self._constant(0, source))
        given, wanted = number.ir, self.type_of(kind)
        if is_real(source) and is_real(kind):
            result = (builder.fpext if kind is FLOAT else builder.fptrunc)(given, wanted)
        elif is_real(source):
            result = self.frozen(builder.fptosi(given, wanted))
        elif is_real(kind):
            result = (builder.uitofp if source in (BOOL, UNSIGNED) else builder.sitofp)(
                given, wanted
            )
        elif source is BOOL:
            result = builder.zext(given, wanted)
        else:
            result = (builder.trunc if kind is NARROW else builder.sext)(given, wanted)
        return self.value(result, kind)

    def frozen(self, instruction: Any) -> Any:
        """An idle lane may overflow. Its result is then any number, but not LLVM's poison."""
        freeze = ir.Instruction(self.builder.block, instruction.type, "freeze", [instruction])
        self.builder._insert(freeze)
        return freeze

    def arithmetic(self, symbol: str, left: Any, right: Any) -> Value:
        kind = common_kind(left, right)
        if symbol == "/" and not is_real(kind):
            kind = FLOAT
        elif kind in (BOOL, NARROW) and symbol not in "&|^":
            is_short_shift = symbol == ">>" and not isinstance(right, Value) and right < 32
            kind = kind if kind is NARROW and is_short_shift else INT
        names = _OF_FLOATS if is_real(kind) else _OF_UNSIGNED if kind is UNSIGNED else _OF_INTEGERS
        operation = getattr(self.builder, names[symbol])
        return self.value(operation(self.cast(left, kind).ir, self.cast(right, kind).ir), kind)

    def compare(self, symbol: str, left: Any, right: Any) -> Value:
        kind, builder = common_kind(left, right), self.builder
        if is_real(kind):
            compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        else:
            compare = builder.icmp_unsigned if kind in (BOOL, UNSIGNED) else builder.icmp_signed
        operands = self.cast(left, kind).ir, self.cast(right, kind).ir
        return self.value(compare(symbol, *operands), BOOL)

    def select(self, condition: Any, if_true: Any, if_false: Any) -> Value:
        kind = common_kind(if_true, if_false)
        operands = self.cast(condition, BOOL), self.cast(if_true, kind), self.cast(if_false, kind)
        return self.value(self.builder.select(*(item.ir for item in operands)), kind)

    def negated(self, condition: Any) -> Any:
        if isinstance(condition, Value):
            return self.arithmetic("^", self.cast(condition, BOOL), True)
        return not condition

    def intrinsic(self, name: str, *numbers: Any) -> Value:
        """One of LLVM's that takes floats, and that every processor rounds alike."""
        kind = SINGLE if common_kind(*numbers) is SINGLE else FLOAT
        suffix = f"v{self.lanes}" * (self.lanes > 1) + f"f{kind.bitwidth}"
        operands = [self.cast(number, kind).ir for number in numbers]
        return self.value(self.call(f"llvm.{name}.{suffix}", self.type_of(kind), operands), kind)

    def call(self, name: str, result: Any, operands: list[Any]) -> Any:
        signature = ir.FunctionType(result, [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, operands)

    def in_any_lane(self, condition: Value) -> Any:
        """A bit to branch on."""
        if self.lanes == 1:
            return condition.ir
        bits = self.builder.bitcast(condition.ir, ir.IntType(self.lanes))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))

    def _go_to(self, block: Any) -> None:
        self.builder.position_at_end(block)
        if block.is_terminated:
            self.builder.position_before(block.terminator)

    def _constant(self, number: Any, kind: Any) -> Value:
        if is_real(kind):
            rounded = float(np.float32(number)) if kind is SINGLE else float(number)
            text = "0x" + struct.pack(">d", rounded).hex()
        else:
            text = str(int(bool(number) if kind is BOOL else number))
        vector = self.type_of(kind)
        text = text if self.lanes == 1 else f"splat ({vector.element} {text})"
        return Value(self, _Literal(vector, text), kind)


class _Literal(ir.FormattedConstant):
    """llvmlite's own would spell out each lane."""

    def __init__(self, kind: Any, text: str) -> None:
        self.type, self.constant = kind, text

    def _to_string(self) -> str:
        return f"{self.type} {self.constant}"
