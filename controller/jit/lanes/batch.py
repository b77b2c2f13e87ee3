"""Many calls of one kernel at once, each in a lane."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock

from ..arrays import Bytes, Ints
from ..kernel import cached_name, entry_point, is_kernel
from ..struct import Struct
from .memory import Array, Memory
from .specialise import specialised
from .values import INT, NoLanesError, Value


class Shaped(NamedTuple):
    """An argument of `Bytes`. Other memory serves as well, if it has the same constants."""

    layout: type[Struct]
    memory: Bytes


class Rows(NamedTuple):
    """An argument that is a `FloatTable` of any length."""

    width: int


class Batch:
    """`arguments` describe the kernel's own: each is `Shaped`, `Rows`, the class `int` for any whole
    number, or else a constant. One lane changes its structs as the kernel would. Several lanes
    leave them as they are, but for arrays that they index at run time, and only write.
    """

    def __init__(self, function: Any, lanes: int, arguments: Sequence[Any]) -> None:
        self.lanes, self._arguments = lanes, arguments
        self._constants = [_Constants(item) for item in arguments if isinstance(item, Shaped)]
        names = [_name_of(item) for item in (function, *arguments) if not isinstance(item, Shaped)]
        key = None if None in names else repr([names, [item.digest for item in self._constants]])
        try:
            kernel = specialised(function, lanes, [Ints, None], self._unpack, key)
            self.run = entry_point(kernel)
        except NoLanesError:
            self.run = None
        self._arguments = ()  # which may be large

    def fits(self, arguments: Sequence[Any]) -> bool:
        blocks = (item.memory for item in arguments if isinstance(item, Shaped))
        return all(map(_Constants.hold_for, self._constants, blocks))

    def _unpack(self, memory: Memory, kinds: Sequence[Any], given: Sequence[Any]) -> list[Any]:
        code, taken = memory.code, iter(range(10**9))
        words = code.context.make_array(kinds[0])(code.context, code.builder, given[0]).data

        def word() -> Value:
            first = code.builder.gep(words, [cgutils.intp_t(next(taken) * self.lanes)])
            return Value(code, code.builder.load(first, align=8, typ=code.type_of(INT)), INT)

        def unpacked(item: Any) -> Any:
            if isinstance(item, Shaped):
                return memory.block(word(), item.layout.at(item.memory))
            if isinstance(item, Rows):
                return Array(memory.block(word()), 0, np.dtype(float), (word(), item.width))
            return word() if item is int else item

        return [*map(unpacked, self._arguments)]


_BATCHES: dict[Any, list[Batch]] = {}


def batch_for(function: Any, lanes: int, arguments: Sequence[Any]) -> Batch | None:
    """None if it cannot run in lanes, as when it is too large to unroll."""
    kinds = (item.layout if isinstance(item, Shaped) else item for item in arguments)
    with global_compiler_lock:
        known = _BATCHES.setdefault((function, lanes, *kinds), [])
        batch = next((batch for batch in reversed(known) if batch.fits(arguments)), None)
        if batch is None:
            known.append(batch := Batch(function, lanes, arguments))
    return batch if batch.run else None


class _Constants:
    def __init__(self, given: Shaped) -> None:
        self._slots = np.flatnonzero(given.layout.at(given.memory).fixed_slots())
        self._values = given.memory.view(np.int64)[self._slots].tobytes()
        contents = given.layout.__qualname__.encode() + self._slots.tobytes() + self._values
        self.digest = hashlib.sha256(contents).hexdigest()

    def hold_for(self, memory: Bytes) -> bool:
        return memory.view(np.int64).take(self._slots, mode="clip").tobytes() == self._values


def _name_of(item: Any) -> str | None:
    return cached_name(item) if is_kernel(item) else repr(item)
