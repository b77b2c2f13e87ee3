"""Plain data for kernels: named fields in one block of bytes.

    class Tank(Struct):
        level_m: float
        inflows: Floats

`Tank(inflows=[1.0, 2.0])` allocates once, in Python. In a kernel a struct is a bare pointer, so
`tank.level_m` costs one load and no reference counting. Kernels that must share a signature, such
as every plant's `step`, take `tank.memory` and open it with `Tank.at(memory)`.

A block is a row of 8-byte slots, then the contents of its arrays and inner structs. A number takes
one slot. Anything else takes its offset from the start of the block, then its shape.

No kernel changes that layout, or a number or array that is declared `Final`. Those are the
constants for which `lanes` specialises a kernel, so other values of them mean another compilation.
"""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from struct import Struct as Layout
from typing import Annotated, Any, ClassVar, Final, Self, dataclass_transform, get_args, get_origin

import numpy as np
from numba.core import types
from numba.np.numpy_support import as_dtype

from .arrays import Bytes
from .struct_lowering import SLOT_BYTES, StructMeta, StructsType, StructType

ANY_LENGTH = "any length"  # marks the last array of an outer struct: its length is no constant

_NUMBERS = {float: types.float64, int: types.int64}


def numba_type(annotation: Any) -> Any:
    """The Numba type of a field or of a kernel's argument."""
    if get_origin(annotation) is Final:
        return numba_type(get_args(annotation)[0])
    if get_origin(annotation) is Annotated:
        inner, *notes = get_args(annotation)
        declared = [note for note in notes if isinstance(note, types.Type)]
        return declared[0] if declared else numba_type(inner)
    if get_origin(annotation) is Sequence:
        return StructsType(numba_type(get_args(annotation)[0]))
    return _NUMBERS.get(annotation) or annotation._numba_type_


class _Field:
    """Reads and writes one field from Python."""

    def __init__(self, annotation: Any, slot: int) -> None:
        self.is_fixed = get_origin(annotation) is Final
        self.has_any_length = ANY_LENGTH in get_args(annotation)
        self.kind = kind = numba_type(annotation)
        self.slot = slot
        self.is_number = isinstance(kind, types.Number)
        element = getattr(kind, "dtype", kind)
        self.dtype: Any = as_dtype(element) if isinstance(element, types.Number) else None
        # Three times as fast as a view of the memory, which an interpreted loop waits for.
        self._unpack_from: Any = Layout(self.dtype.char if self.is_number else "").unpack_from
        self.dimensions = 0 if self.is_number else getattr(kind, "ndim", 1)

    def __get__(self, struct: "Struct", owner: type) -> Any:
        if self.is_number:
            return self._unpack_from(struct.memory, SLOT_BYTES * self.slot)[0]
        offset, *shape = struct.memory.view(np.int64)[self.slot :][: 1 + self.dimensions].tolist()
        block = struct.memory[offset:]
        if self.dtype is not None:
            return block.view(self.dtype)[: prod(shape)].reshape(shape)
        if isinstance(self.kind, StructType):
            return self.kind.owner.at(block[: shape[0]])
        count, *starts = block.view(np.int64)[: block.view(np.int64)[0] + 2].tolist()
        return [self.kind.item.owner.at(block[starts[i] : starts[i + 1]]) for i in range(count)]

    def __set__(self, struct: "Struct", value: Any) -> None:
        if not self.is_number:
            raise AttributeError("an array or inner struct is fixed: assign to its elements")
        struct.memory.view(self.dtype)[self.slot] = value

    def contents(self, value: Any) -> np.ndarray:
        """What this field, which is no number, stores after the slots."""
        if self.dtype is not None:
            return np.array(value, self.dtype, ndmin=self.dimensions, copy=None)
        if isinstance(self.kind, StructType):
            return value.memory
        # A count, then where each item starts, then where the last one ends.
        starts = np.cumsum([(len(value) + 2) * SLOT_BYTES, *(item.memory.size for item in value)])
        index = np.array([len(value), *starts], np.int64).view(np.uint8)
        return np.concatenate([index, *(item.memory for item in value)])


@dataclass_transform(kw_only_default=True)
class Struct(metaclass=StructMeta):
    """Fields are `float`, `int`, arrays, structs or `Sequence`s of structs, and are copied in."""

    _numba_type_: ClassVar[StructType]
    _fields: ClassVar[dict[str, _Field]] = {}
    defaults: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        cls._fields, cls.defaults = dict(cls._fields), dict(cls.defaults)
        for name, annotation in cls.__annotations__.items():
            if name in vars(cls):
                cls.defaults[name] = vars(cls)[name]
            cls._fields[name] = _Field(annotation, cls._slot_count())
            setattr(cls, name, cls._fields[name])
        cls._numba_type_ = StructType(cls)

    def __init__(self, **values: Any) -> None:
        values = self.defaults | values
        if values.keys() != self._fields.keys():
            raise TypeError(f"{type(self).__name__}: {sorted(values.keys() ^ self._fields.keys())}")
        size = SLOT_BYTES * self._slot_count()
        placed = []
        for name, field in self._fields.items():
            if not field.is_number:
                contents = field.contents(values[name])
                placed.append((field, size, contents))
                size += -(-contents.nbytes // SLOT_BYTES) * SLOT_BYTES
        self._adopt(np.zeros(size // SLOT_BYTES, np.int64).view(np.uint8))
        for field, offset, contents in placed:
            self.memory.view(np.int64)[field.slot :][: 1 + contents.ndim] = offset, *contents.shape
            self.memory[offset:][: contents.nbytes] = contents.ravel().view(np.uint8)
        for name, field in self._fields.items():
            if field.is_number:
                setattr(self, name, values[name])

    @classmethod
    def at(cls, memory: Bytes) -> Self:
        """The struct that lives in `memory`, without a copy. It works in kernels too."""
        struct = cls.__new__(cls)
        struct._adopt(memory)
        return struct

    @classmethod
    def slot_of(cls, name: str) -> int:
        """Where a number lies, as an index into `memory` viewed as 8-byte numbers."""
        return cls._fields[name].slot

    def fixed_slots(self) -> np.ndarray:
        """Marks each 8 bytes of `memory` that hold its layout, or a `Final` field."""
        marks = np.zeros(self.memory.size // SLOT_BYTES, bool)
        for name, field in self._fields.items():
            marks[field.slot :][: 1 + field.dimensions] = field.is_fixed or not field.is_number
            if field.has_any_length:
                marks[field.slot + 1] = False
            elif not field.is_number:
                inner = _marks_within(getattr(self, name), field.is_fixed)
                start = self.memory.view(np.int64)[field.slot] // SLOT_BYTES
                marks[start:][: len(inner)] = inner
        return marks

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy must not inherit the original's address.
        return type(self).at, (self.memory.copy(),)

    @classmethod
    def _slot_count(cls) -> int:
        return sum(1 + field.dimensions for field in cls._fields.values())

    def _adopt(self, memory: Bytes) -> None:
        self.memory = memory

    @cached_property
    def _address(self) -> int:
        return self.memory.ctypes.data


def slot_within(memory: Bytes, array: np.ndarray) -> int:
    """Where an array of a struct starts in its memory, in slots."""
    return (array.ctypes.data - memory.ctypes.data) // SLOT_BYTES


def _marks_within(contents: np.ndarray | Struct | list[Struct], is_fixed: bool) -> np.ndarray:
    if isinstance(contents, np.ndarray):
        return np.full(-(-contents.nbytes // SLOT_BYTES), is_fixed)
    if isinstance(contents, Struct):
        return contents.fixed_slots()
    index = np.ones(len(contents) + 2, bool)
    return np.concatenate([index, *(item.fixed_slots() for item in contents)])
