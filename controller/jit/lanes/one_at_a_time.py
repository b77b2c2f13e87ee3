"""A call that has no form for lanes. Numba compiles it as usual, and each lane takes its turn."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from .flow import Flow
from .values import BOOL, Code, Value, kind_of


def call_in_turn(flow: Flow, function: Any, numbers: list[Any]) -> Value | tuple[Value, ...]:
    """It takes numbers, and returns a float or a tuple of them. What it raises is passed on."""
    code, context, builder = flow.code, flow.code.context, flow.code.builder
    given = [code.cast(number, kind_of(number)) for number in numbers]
    callee = context.typing_context.resolve_value_type(function)
    signature = context.typing_context.resolve_function_type(callee, [x.kind for x in given], {})
    is_tuple = isinstance(signature.return_type, types.BaseTuple)
    kinds = [*signature.return_type] if is_tuple else [signature.return_type]
    results = cgutils.alloca_once(builder, ir.LiteralStructType([*map(code.type_of, kinds)]))
    # As in Numba's own functions, the first two arguments take the result and the exception.
    operands = [results, builder.function.args[1], flow.mask.ir, *(item.ir for item in given)]
    outline = ir.FunctionType(cgutils.int32_t, [operand.type for operand in operands])
    loop = cgutils.get_or_insert_function(builder.module, outline, f"in turn {callee} {signature}")
    if loop.is_declaration:
        _write_loop(
            code.for_a_helper(loop), callee, signature, [BOOL, *(item.kind for item in given)]
        )
    flow.needs_a_jump()
    status = builder.call(loop, operands)
    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, status)):
        builder.ret(status)
    values = map(
        code.value, cgutils.unpack_tuple(builder, builder.load(results), len(kinds)), kinds
    )
    return tuple(values) if is_tuple else next(values)


def _write_loop(code: Code, callee: Any, signature: Any, kinds: list[Any]) -> None:
    """In a function of its own, since a copy for each call would be slow to compile."""
    context, builder = code.context, code.builder
    results, _, *vectors = builder.function.args
    builder.store(results.type.pointee(None), results)
    with cgutils.for_range(builder, cgutils.int32_t(code.lanes)) as loop:
        lane = loop.index
        numbers = [builder.extract_element(x, lane) if code.lanes > 1 else x for x in vectors]
        with builder.if_then(numbers[0]):
            casts = zip(numbers[1:], kinds[1:], signature.args, strict=True)
            arguments = [context.cast(builder, *cast) for cast in casts]
            result = context.get_function(callee, signature)(builder, arguments)
            is_tuple = isinstance(signature.return_type, types.BaseTuple)
            for index, item in enumerate(
                cgutils.unpack_tuple(builder, result) if is_tuple else [result]
            ):
                row = cgutils.gep_inbounds(builder, results, 0, index)
                builder.store(
                    item, builder.gep(builder.bitcast(row, item.type.as_pointer()), [lane])
                )
    builder.ret(cgutils.int32_t(0))
