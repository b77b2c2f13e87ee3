"""What a kernel may tell the compiler. No hint changes a result."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, register_jitable, type_callable


def rarely(condition: bool) -> bool:
    """Its branch then pays for saving registers round its own calls."""
    return condition


@register_jitable(forceinline=True)
def in_every_lane(condition: bool) -> bool:
    """As the condition of a loop: all lanes leave it as soon as one would.

    Only for a loop that an outer one resumes, so that to leave it early changes nothing.
    """
    return condition


@type_callable(rarely)
def _type_rarely(context: Any) -> Any:
    return lambda condition: types.boolean


@lower_builtin(rarely, types.boolean)
def _lower_rarely(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    bit = ir.IntType(1)
    kind = ir.FunctionType(bit, [bit, bit])
    expect = cgutils.get_or_insert_function(builder.module, kind, "llvm.expect.i1")
    return builder.call(expect, [arguments[0], cgutils.false_bit])
