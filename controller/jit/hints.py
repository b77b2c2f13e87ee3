"""What a kernel may tell the compiler. No hint changes a result."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, register_jitable


@intrinsic
def _rarely(typing_context: Any, condition: Any) -> Any:
    """In a kernel: `condition`. Its branch then pays for saving registers round its own calls."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bit = ir.IntType(1)
        kind = ir.FunctionType(bit, [bit, bit])
        expect = cgutils.get_or_insert_function(builder.module, kind, "llvm.expect.i1")
        return builder.call(expect, [arguments[0], cgutils.false_bit])

    return types.boolean(types.boolean), generate


rarely: Any = _rarely  # its callers pass no typing context


@register_jitable(forceinline=True)
def in_every_lane(condition: bool) -> bool:
    """As the condition of a loop: all lanes leave it as soon as one would.

    Only for a loop that another encloses, to which it is all the same whether it is left early.
    """
    return condition
