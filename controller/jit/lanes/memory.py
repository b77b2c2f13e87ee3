"""Structs and arrays in lanes. Each lane has a block of memory, and all have the same constants.

A number at a fixed place is loaded once, and is then a variable. An array that is indexed at run
time is a choice among such variables if it is short, and otherwise stays in place.
"""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from ..struct import Struct
from ..struct_lowering import SLOT_BYTES
from .flow import Flow, Stored
from .values import FLOAT, INT, NARROW, SINGLE, Code, NoLanesError, Value

_SHORT = 24  # elements; choosing among more takes longer than a gather
_POINTER = ir.PointerType()
_SLOT = np.dtype(np.int64)

Place = tuple[int, int]  # of an array: its block's number, and its offset


class Memory:
    """All the blocks of one function. `in_place` are the arrays that must never be variables."""

    def __init__(self, flow: Flow, in_place: frozenset[Place]) -> None:
        self.flow, self.code, self.in_place = flow, flow.code, in_place
        self.uses: dict[Place, set[str]] = {}
        self._blocks = 0

    def block(self, address: Value, specimen: Struct | None = None) -> "Block":
        """`specimen` has the constants."""
        self._blocks += 1
        return Block(self, self._blocks, address, specimen)

    def finish(self) -> frozenset[Place]:
        """One lane stores what it changed; several keep that to themselves.

        Returns the arrays that turned out to be used both ways, and so need another pass.
        """
        for cell, value in self.flow.finish(wants_changes=self.code.lanes == 1).items():
            assert isinstance(cell, _Cell)
            _store(self.flow, cell.block.address + cell.offset, cell.dtype, value)
        if self.code.lanes > 1 and any(uses >= {"load", "store"} for uses in self.uses.values()):
            raise NoLanesError("a long array that is both read and written")
        clashes = {"load", "write"}, {"store", "write"}, {"store", "read"}
        return frozenset(at for at, uses in self.uses.items() if any(map(uses.issuperset, clashes)))


class Block:
    """What a kernel gets as `Bytes`."""

    def __init__(
        self, memory: Memory, number: int, address: Value, specimen: Struct | None
    ) -> None:
        self.memory, self.number, self.address = memory, number, address
        self.bytes = specimen.memory if specimen else np.empty(0, np.uint8)
        self._is_fixed = specimen.fixed_slots() if specimen else ()
        self._cells: dict[int, _Cell] = {}

    def read(self, offset: int, dtype: np.dtype) -> Any:
        if self.is_fixed(offset):
            return self.bytes[offset : offset + dtype.itemsize].view(dtype).item()
        return self.memory.flow.read(self._cell(offset, dtype))

    def write(self, offset: int, dtype: np.dtype, number: Any) -> None:
        assert not self.is_fixed(offset)
        value = self.memory.code.cast(number, _kind(dtype))
        self.memory.flow.write(self._cell(offset, dtype), value)

    def is_fixed(self, offset: int) -> bool:
        return offset // SLOT_BYTES < len(self._is_fixed) and self._is_fixed[offset // SLOT_BYTES]

    def view(self, kind: type) -> "Array":
        return Array(self, 0, np.dtype(kind), (None,))

    def _cell(self, offset: int, dtype: np.dtype) -> "_Cell":
        cell = self._cells.get(offset) or self._cells.setdefault(offset, _Cell(self, offset, dtype))
        assert cell.dtype == dtype
        return cell


@dataclass(eq=False)
class _Cell(Stored):
    block: Block
    offset: int
    dtype: np.dtype

    def first_value(self) -> Value:
        code, address = self.block.memory.code, self.block.address + self.offset
        if code.lanes == 1:
            return _load(code, address, self.dtype, None)
        loaded = code.builder.call(_loader(code, self.dtype), [address.ir])
        return code.value(loaded, _kind(self.dtype))


class Fields:
    """A struct within a block."""

    def __init__(self, block: Block, specimen: Struct) -> None:
        self._block, self._specimen = block, specimen
        self._offset = specimen.memory.ctypes.data - block.bytes.ctypes.data
        self._inner: dict[str, Any] = {}

    def get(self, name: str) -> Any:
        field = self._specimen._fields[name]
        offset = self._offset + SLOT_BYTES * field.slot
        if field.is_number:
            return self._block.read(offset, field.dtype)
        if field.dtype is not None:
            slots = range(offset, offset + SLOT_BYTES * (1 + field.dimensions), SLOT_BYTES)
            start, *shape = (self._block.read(slot, _SLOT) for slot in slots)
            return Array(self._block, self._offset + start, field.dtype, tuple(shape))
        if name not in self._inner:
            inner = getattr(self._specimen, name)
            items = [Fields(self._block, item) for item in np.ravel(inner)]
            self._inner[name] = items[0] if isinstance(inner, Struct) else tuple(items)
        return self._inner[name]

    def set(self, name: str, number: Any) -> None:
        field = self._specimen._fields[name]
        self._block.write(self._offset + SLOT_BYTES * field.slot, field.dtype, number)


@dataclass(frozen=True, eq=False)
class Array:
    """An array in a block, or a part of one that begins at its element `start`."""

    block: Block
    offset: int
    dtype: np.dtype
    shape: tuple[Any, ...]
    start: Any = 0

    def get(self, index: Any) -> Any:
        part = self._part(index)
        if part.shape:
            return part
        block, code, at = self.block, self.block.memory.code, part.start
        if self._is_a_variable(at):
            self._note("read")
            return block.read(self._offset_of(at), self.dtype)
        is_known = all(type(number) is int for number in (self.start, *self.shape))
        if code.lanes > 1 and isinstance(at, Value) and is_known and 0 < prod(self.shape) <= _SHORT:
            flat = replace(self, shape=(prod(self.shape),))
            chosen, *others = map(flat.get, range(flat.shape[0]))
            for element, other in enumerate(others, self.start + 1):
                chosen = code.select(code.compare("==", at, element), other, chosen)
            return chosen
        self._note("load")
        return _load(code, block.address + self._offset_of(at), self.dtype, block.memory.flow)

    def set(self, index: Any, number: Any) -> None:
        block, part = self.block, self._part(index)
        if part.shape:
            raise NoLanesError("an assignment to several elements")
        if self._is_a_variable(part.start):
            self._note("write")
            block.write(self._offset_of(part.start), self.dtype, number)
        else:
            self._note("store")
            value = block.memory.code.cast(number, _kind(self.dtype))
            _store(
                block.memory.flow, block.address + self._offset_of(part.start), self.dtype, value
            )

    def _part(self, index: Any) -> "Array":
        start, shape = self.start, self.shape
        for item in index if isinstance(index, tuple) else (index,):
            if isinstance(item, slice):
                first, end, _ = item.indices(shape[0])
                item, shape = first, (max(end - first, 0), *shape[1:])
                stride = prod(shape[1:])
            else:
                item = (
                    item if isinstance(item, Value) else int(item) + (shape[0] if item < 0 else 0)
                )
                shape = shape[1:]
                stride = prod(shape)
            start = start + (item if stride == 1 else item * stride)
        return Array(self.block, self.offset, self.dtype, shape, start)

    def _offset_of(self, element: Any) -> Any:
        return self.offset + element * self.dtype.itemsize

    def _is_a_variable(self, element: Any) -> bool:
        if isinstance(element, Value):
            return False
        place = self.block.number, self.offset
        return place not in self.block.memory.in_place or self.block.is_fixed(self.offset)

    def _note(self, use: str) -> None:
        self.block.memory.uses.setdefault((self.block.number, self.offset), set()).add(use)


def _kind(dtype: np.dtype) -> Any:
    wide, narrow = (INT, NARROW) if dtype.kind == "i" else (FLOAT, SINGLE)
    return wide if dtype.itemsize == SLOT_BYTES else narrow


def _stored_type(code: Code, dtype: np.dtype) -> tuple[Any, str]:
    """And its part in the name of an intrinsic."""
    bits = 8 * dtype.itemsize
    stored = code.in_lanes(ir.IntType(bits)) if dtype.kind == "i" else code.type_of(_kind(dtype))
    return stored, f"v{code.lanes}{dtype.kind}{bits}.v{code.lanes}p0"


def _load(code: Code, address: Value, dtype: np.dtype, flow: Flow | None) -> Value:
    """In the lanes of the flow's mask, or else in all."""
    builder, (stored, suffix) = code.builder, _stored_type(code, dtype)
    pointer = builder.inttoptr(address.ir, code.in_lanes(_POINTER))
    if code.lanes == 1:
        loaded = builder.load(pointer, typ=stored)
    else:
        mask = flow.mask.ir if flow else code.in_lanes(ir.IntType(1))(True)
        operands = [pointer, cgutils.int32_t(dtype.itemsize), mask, stored(None)]
        loaded = code.call(f"llvm.masked.gather.{suffix}", stored, operands)
    if flow and code.lanes == 1:
        flow.needs_a_jump()
    return code.value(builder.sext(loaded, code.type_of(_kind(dtype))), _kind(dtype))


def _store(flow: Flow, address: Value, dtype: np.dtype, value: Value) -> None:
    code, (stored, suffix) = flow.code, _stored_type(flow.code, dtype)
    pointer = code.builder.inttoptr(address.ir, code.in_lanes(_POINTER))
    narrowed = code.builder.trunc(value.ir, stored)
    flow.needs_a_jump()
    if code.lanes == 1:
        code.builder.store(narrowed, pointer)
    else:
        operands = [narrowed, pointer, cgutils.int32_t(dtype.itemsize), flow.mask.ir]
        code.call(f"llvm.masked.scatter.{suffix}", ir.VoidType(), operands)


def _loader(code: Code, dtype: np.dtype) -> Any:
    """A function that loads in all lanes. A copy for each variable would be slow to compile."""
    signature = ir.FunctionType(code.type_of(_kind(dtype)), [code.type_of(INT)])
    function = cgutils.get_or_insert_function(code.builder.module, signature, f"load_{dtype}")
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("noinline")
        own = Code(code.context, ir.IRBuilder(function.append_basic_block()), code.lanes)
        own.builder.ret(_load(own, Value(own, function.args[0], INT), dtype, None).ir)
    return function
