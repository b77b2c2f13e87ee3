"""Structs and arrays in lanes. Each lane has a block of memory, and all have the same constants.

A number at a fixed place is loaded once, and is then a variable. An array that is indexed at run
time is a choice among such variables if it is short, and otherwise stays in place.
"""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ..struct import Struct
from ..struct_lowering import SLOT_BYTES
from .flow import Flow, Stored
from .transfers import kind_for, load, load_seldom, store
from .values import NoLanesError, Value

_SHORT = 24  # elements; choosing among more takes longer than a gather
_SLOT = np.dtype(np.int64)

Place = tuple[int, int]  # of an array: its block's number, and its offset


class Memory:
    """All the blocks of one function. `in_place` are the arrays that must never be variables."""

    def __init__(self, flow: Flow, in_place: frozenset[Place]) -> None:
        self.flow, self.code, self.in_place = flow, flow.code, in_place
        # An array is read and written as variables, and loaded and stored in place.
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
            store(self.flow, cell.block.address + cell.offset, cell.dtype, value)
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
        value = self.memory.code.cast(number, kind_for(dtype))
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
        return load_seldom(self.block.memory.code, self.block.address + self.offset, self.dtype)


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
            chosen = code.cast(chosen, kind_for(self.dtype))  # constants would be wide
            for element, other in enumerate(others, self.start + 1):
                chosen = code.select(code.compare("==", at, element), other, chosen)
            return chosen
        self._note("load")
        flow, offset = block.memory.flow, self._offset_of(at)
        if code.lanes == 1:
            flow.needs_a_jump()
        else:  # an idle lane's index may be anything
            offset = code.select(flow.mask, offset, 0)
        return load(code, block.address + offset, self.dtype)

    def set(self, index: Any, number: Any) -> None:
        block, part = self.block, self._part(index)
        if part.shape:
            raise NoLanesError("an assignment to several elements")
        if self._is_a_variable(part.start):
            self._note("write")
            block.write(self._offset_of(part.start), self.dtype, number)
        else:
            self._note("store")
            value = block.memory.code.cast(number, kind_for(self.dtype))
            store(block.memory.flow, block.address + self._offset_of(part.start), self.dtype, value)

    def _part(self, index: Any) -> "Array":
        start, shape = self.start, self.shape
        for item in index if isinstance(index, tuple) else (index,):
            if isinstance(item, slice):
                first, end, _ = item.indices(shape[0])
                item, shape = first, (max(end - first, 0), *shape[1:])
                stride = prod(shape[1:])
            else:
                if not isinstance(item, Value):
                    item = int(item) + (shape[0] if item < 0 else 0)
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
        return place not in self.block.memory.in_place or self.block.is_fixed(
            self._offset_of(element)
        )

    def _note(self, use: str) -> None:
        self.block.memory.uses.setdefault((self.block.number, self.offset), set()).add(use)
