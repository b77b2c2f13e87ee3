"""Reading a block of bytes as numbers."""

from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic, overload
from numba.np.arrayobj import populate_array

from .arrays import Bytes, Floats


def as_floats(memory: Bytes) -> Floats:
    """In a kernel this is free. `view` makes checks and counts references, at 10 ns a call."""
    return memory.view(np.float64)


@intrinsic
def _cast(typing_context: Any, memory: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(memory)(context, builder, arguments[0])
        view = context.make_array(signature.return_type)(context, builder)
        data, size = builder.bitcast(source.data, view.data.type), source.nitems.type(8)
        length = builder.udiv(source.nitems, size)
        populate_array(view, data, [length], [size], size, meminfo=None)
        return view._getvalue()

    return types.float64[::1](memory), generate


@overload(as_floats, jit_options={"forceinline": True})  # pyright: ignore
def _as_floats(memory):  # noqa: ANN001, ANN202 (Numba wants the lambda's very signature)
    return lambda memory: _cast(memory)  # pyright: ignore[reportCallIssue]
