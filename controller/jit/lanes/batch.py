"""Many calls of one kernel at once, each in a lane."""

import hashlib
from collections.abc import Callable, Sequence
from ctypes import addressof, c_char
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from ..arrays import Bytes, Ints
from ..kernel import cached_name, entry_point, is_kernel
from ..struct import Struct
from .memory import Array, Memory
from .specialise import specialised
from .values import INT, NoLanesError, Value

_MAX_OPERATIONS = 40_000  # some seconds of compiling


class Shaped(NamedTuple):
    """An argument of `Bytes`. Other memory serves as well, if it has the same constants."""

    layout: type[Struct]
    memory: Bytes


class Rows(NamedTuple):
    """An argument that is a `FloatTable` of any length."""

    width: int


class Batch:
    """One lane changes its structs as the kernel would. Several leave them as they are, but for
    the arrays that they only write, at an index that is no constant. So lanes can share memory."""

    def __init__(
        self, function: Any, lanes: int, arguments: Sequence[Any], key: str | None
    ) -> None:
        """Raises NoLanesError."""
        self.lanes = lanes
        unpack = partial(_unpacked, arguments := [*arguments])
        self._run = entry_point(
            specialised(function, lanes, [Ints, None], unpack, key, _MAX_OPERATIONS)
        )
        arguments.clear()  # Numba keeps `unpack`, and a specimen may be large

    def calls(self, count: int, *arguments: Any) -> list[Callable[[], None]]:
        """That together call the kernel `count` times, a multiple of the lanes.

        `arguments` are those that are no constants. Memory is an array for all, or a list with
        one for each; whole numbers are an array.
        """
        words = []
        for item in arguments:
            if isinstance(item, list):
                words.append([addressof(c_char.from_buffer(memory)) for memory in item])
            elif item.dtype == np.int64:
                words.append(item)
            else:
                words += [item.ctypes.data, len(item)][: item.ndim]
        table = np.empty((len(words), count), np.int64)
        for row, word in zip(table, words, strict=True):
            row[:] = word
        starts = range(0, count, self.lanes)
        return [
            partial(self._call, table[:, at : at + self.lanes].ravel(), arguments) for at in starts
        ]

    def _call(self, words: Ints, owners: Any) -> None:
        """`owners` keep alive what the words point to, even if the caller is interrupted."""
        self._run(words)


class _Constants:
    def __init__(self, given: Shaped) -> None:
        self._slots = np.flatnonzero(given.layout.at(given.memory).fixed_slots())
        self._values = given.memory.view(np.int64)[self._slots].tobytes()
        contents = given.layout.__qualname__.encode() + self._slots.tobytes() + self._values
        self.digest = hashlib.sha256(contents).hexdigest()

    def hold_for(self, given: Shaped) -> bool:
        return given.memory.view(np.int64).take(self._slots, mode="clip").tobytes() == self._values


_KNOWN: dict[Any, list[tuple[list[_Constants], Batch | None]]] = {}


@cache
def register_lanes() -> int:
    """How many floats a vector register holds. NEON's hold two, but are twice as many."""
    context: Any = cpu_target.target_context
    *_, features = context.codegen().magic_tuple()
    return 8 if "+avx512f" in features else 4


def batch_for(function: Any, lanes: int, arguments: Sequence[Any]) -> Batch | None:
    """None if it cannot be specialised, as when it is too large.

    Each of `arguments` is `Shaped`, `Rows`, the class `int` for any whole number, or a constant.
    """
    shaped = [item for item in arguments if isinstance(item, Shaped)]
    others = function, *(item for item in arguments if not isinstance(item, Shaped))
    with global_compiler_lock:
        known = _KNOWN.setdefault((lanes, *others, *(item.layout for item in shaped)), [])
        for constants, batch in reversed(known):
            if all(map(_Constants.hold_for, constants, shaped)):
                return batch
        constants = [*map(_Constants, shaped)]
        names = [*map(_name_of, others)]
        key = None if None in names else repr([names, [item.digest for item in constants]])
        try:
            batch = Batch(function, lanes, arguments, key)
        except NoLanesError:
            batch = None
        known.append((constants, batch))
        return batch


def _name_of(constant: Any) -> str | None:
    """None for one that the cache cannot tell from another."""
    if is_kernel(constant):
        return cached_name(constant)
    return repr(constant) if isinstance(constant, int | type | Rows | None) else None


def _unpacked(arguments: Sequence[Any], memory: Memory, kinds: Any, given: Any) -> list[Any]:
    """Numba's one argument has a row for each word, and a column for each lane."""
    code, rows = memory.code, count()
    words = code.context.make_array(kinds[0])(code.context, code.builder, given[0]).data

    def word() -> Value:
        first = code.builder.gep(words, [cgutils.intp_t(next(rows) * code.lanes)])
        return Value(code, code.builder.load(first, align=8, typ=code.type_of(INT)), INT)

    def unpacked(item: Any) -> Any:
        if isinstance(item, Shaped):
            return memory.block(word(), item.layout.at(item.memory))
        if isinstance(item, Rows):
            return Array(memory.block(word()), 0, np.dtype(float), (word(), item.width))
        return word() if item is int else item

    return [*map(unpacked, arguments)]
