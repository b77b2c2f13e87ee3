"""Loads and stores, with an address for each lane."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from .flow import Flow
from .values import BOOL, FLOAT, INT, NARROW, SINGLE, Code, Value

_POINTER = ir.PointerType()


def kind_for(dtype: np.dtype) -> Any:
    wide, narrow = (INT, NARROW) if dtype.kind == "i" else (FLOAT, SINGLE)
    return wide if dtype.itemsize == 8 else narrow


def load(code: Code, address: Value, dtype: np.dtype) -> Value:
    """In every lane: with a mask, most processors would need a branch for each."""
    builder, (stored, suffix) = code.builder, _stored_type(code, dtype)
    pointer = builder.inttoptr(address.ir, code.in_lanes(_POINTER))
    if code.lanes == 1:
        loaded = builder.load(pointer, typ=stored)
    else:
        operands = [
            pointer,
            cgutils.int32_t(dtype.itemsize),
            code.cast(True, BOOL).ir,
            stored(None),
        ]
        loaded = code.call(f"llvm.masked.gather.{suffix}", stored, operands)
    code.operations += 3 * code.lanes  # it may become a load for each lane
    return code.value(builder.sext(loaded, code.type_of(kind_for(dtype))), kind_for(dtype))


def load_seldom(code: Code, address: Value, dtype: np.dtype) -> Value:
    def write(own: Code, address: Any) -> Any:
        return load(own, Value(own, address, INT), dtype).ir

    kind = kind_for(dtype)
    return code.value(_outlined(code, f"load {dtype}", code.type_of(kind), write, address.ir), kind)


def store(flow: Flow, address: Value, dtype: np.dtype, value: Value) -> None:
    """In the lanes of the flow's mask. Several lanes seldom store."""

    def write(own: Code, address: Any, value: Any, mask: Any) -> None:
        stored, suffix = _stored_type(own, dtype)
        pointer = own.builder.inttoptr(address, own.in_lanes(_POINTER))
        narrowed = own.builder.trunc(value, stored)
        if own.lanes == 1:
            own.builder.store(narrowed, pointer)
        else:
            operands = [narrowed, pointer, cgutils.int32_t(dtype.itemsize), mask]
            own.call(f"llvm.masked.scatter.{suffix}", ir.VoidType(), operands)

    flow.needs_a_jump()
    _outlined(flow.code, f"store {dtype}", ir.VoidType(), write, address.ir, value.ir, flow.mask.ir)


def _outlined(code: Code, name: str, result: Any, write: Callable[..., Any], *operands: Any) -> Any:
    """For several lanes, in a function of its own: a copy for each use would be slow to compile."""
    if code.lanes == 1:
        return write(code, *operands)
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(code.builder.module, signature, name)
    if function.is_declaration:
        own = code.for_a_helper(function)
        returned = write(own, *function.args)
        own.builder.ret_void() if returned is None else own.builder.ret(returned)
    return code.builder.call(function, operands)


def _stored_type(code: Code, dtype: np.dtype) -> tuple[Any, str]:
    """And its part in the name of an intrinsic."""
    bits, is_whole = 8 * dtype.itemsize, dtype.kind == "i"
    stored = code.in_lanes(ir.IntType(bits)) if is_whole else code.type_of(kind_for(dtype))
    return stored, f"v{code.lanes}{dtype.kind}{bits}.v{code.lanes}p0"
