"""A function, specialised for the constants of its arguments, as a kernel that Numba compiles."""

import hashlib
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, get_args

from numba.core import cgutils, types
from numba.extending import intrinsic

from ..kernel import compiled, kernel
from ..linking import optimise_once
from ..struct import Struct
from ..struct_lowering import StructType
from .evaluator import Evaluator
from .flow import Flow
from .memory import Block, Fields, Memory, Place
from .values import INT, Code, NoLanesError, Value

# Given the blocks' memory and Numba's own arguments, those of the function.
Unpack = Callable[[Memory, Sequence[Any], Sequence[Any]], Sequence[Any]]

_PREFIX = "specialised_"
_MAX_CACHED = 1000  # of about 200 kB each


class _UsedBothWaysError(Exception):
    """Some arrays were taken for variables, but must stay in place. The next pass knows that."""


def specialised(
    function: Any,
    lanes: int,
    annotations: Sequence[Any],
    unpack: Unpack,
    key: str | None,
    most_operations: float = math.inf,
) -> Any:
    """`annotations` are those of the kernel's arguments and result. `key` must differ whenever the
    code would, but for our own source; with None it is not cached. Raises NoLanesError."""
    in_place: frozenset[Place] = frozenset()

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        nonlocal in_place
        optimise_once(context)
        given = cgutils.unpack_tuple(builder, arguments[0])
        flow = Flow(Code(context, builder, lanes, most_operations))
        memory = Memory(flow, in_place)
        with flow.code.within(flow.entry):
            unpacked = unpack(memory, signature.args[0], given)
        result = Evaluator(flow).call(function, unpacked)
        if clashes := memory.finish():
            in_place |= clashes
            raise _UsedBothWaysError
        return (
            flow.code.cast(0 if result is None else result, INT).ir
            if lanes == 1
            else cgutils.intp_t(0)
        )

    def body(typing_context: Any, arguments: Any) -> Any:
        return types.int64(arguments), generate

    names = ", ".join(f"argument{number}" for number in range(len(annotations) - 1))
    space = {"__name__": function.__module__, "body": intrinsic(body)}
    text = f"def entry({names}): {'return' * (annotations[-1] is int)} body(({names},))"
    exec(compile(text, __file__, "exec"), space)
    entry: Any = space["entry"]
    entry.__annotations__ = dict(enumerate(annotations))
    # Numba names a function's cache after it, and knows nothing of its globals.
    entry.__qualname__ = _PREFIX + hashlib.sha256(f"{key} {lanes}".encode()).hexdigest()[:32]
    dispatcher: Any = kernel(entry, is_cached=key is not None)
    while not dispatcher.signatures:
        try:
            with suppress(_UsedBothWaysError):
                compiled(dispatcher)
        except RecursionError:
            raise NoLanesError("code that is nested too deeply") from None
    if dispatcher.stats.cache_path and dispatcher.stats.cache_misses:
        _forget_the_oldest(Path(dispatcher.stats.cache_path))
    return dispatcher


def in_one_lane(
    function: Callable[..., Any], kind: Any, key: str | None, specimen: Struct | None = None
) -> Any:
    """A plain function as a kernel of this `Callable` type. In lanes it gives the same bits.

    With a `specimen`, it serves for `Bytes` that have its constants, and `key` must tell those.
    """
    arguments, result = get_args(kind)
    dispatcher = specialised(function, 1, [*arguments, result], partial(_unpacked, specimen), key)
    dispatcher.source = function
    return dispatcher


def _unpacked(
    specimen: Struct | None, memory: Memory, kinds: Sequence[Any], given: Sequence[Any]
) -> list[Any]:
    """Each of Numba's own arguments is `Bytes`, `Floats`, or a struct of plain numbers."""
    code = memory.code

    def unpacked(kind: Any, item: Any) -> Any:
        if isinstance(kind, StructType):
            return Fields(block_at(item, blank := kind.owner()), blank)
        data = code.context.make_array(kind)(code.context, code.builder, item).data
        return block_at(data, specimen) if kind.dtype == types.uint8 else block_at(data).view(float)

    def block_at(pointer: Any, specimen: Any = None) -> Block:
        return memory.block(
            Value(code, code.builder.ptrtoint(pointer, cgutils.intp_t), INT), specimen
        )

    return [*map(unpacked, kinds, given)]


def _forget_the_oldest(folder: Path) -> None:
    """Each policy that is evaluated may leave a loop in the cache."""
    with suppress(OSError):  # another process may be at it too
        indices = sorted(folder.glob(f"*{_PREFIX}*.nbi"), key=os.path.getmtime, reverse=True)
        for index in indices[_MAX_CACHED:]:
            for file in folder.glob(f"{index.stem}.*"):
                file.unlink()
