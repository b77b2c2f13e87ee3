"""A call that has no form for lanes. Numba compiles it as usual, and each lane takes its turn."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types

from .flow import Flow
from .values import BOOL, FLOAT, INT, SINGLE, NoLanesError, Value, kind_of


def call_in_turn(flow: Flow, function: Any, numbers: list[Any]) -> Value | tuple[Value, ...]:
    """It takes numbers, and returns one or a tuple. What it raises, the whole function raises."""
    code, context, builder = flow.code, flow.code.context, flow.code.builder
    callee, signature = _resolve(context.typing_context, function, [*map(kind_of, numbers)])
    is_tuple = isinstance(signature.return_type, types.BaseTuple)
    returned = [*signature.return_type] if is_tuple else [signature.return_type]
    kinds = [*map(_widened, returned)]

    def row(kind: Any, first: Any = None) -> Any:
        return cgutils.alloca_once_value(builder, first or code.type_of(kind)(None))

    def lane_of(vector: Any) -> Any:
        return vector if code.lanes == 1 else builder.extract_element(vector, lane)

    given = [code.cast(number, kind_of(number)) for number in numbers]
    results = [*map(row, kinds)]
    flow.needs_a_jump()
    with cgutils.for_range(builder, cgutils.int32_t(code.lanes)) as loop:
        lane = loop.index
        with builder.if_then(lane_of(flow.mask.ir)):
            pairs = zip(given, signature.args, strict=True)
            arguments = [context.cast(builder, lane_of(x.ir), x.kind, to) for x, to in pairs]
            result = context.get_function(callee, signature)(builder, arguments)
            items = cgutils.unpack_tuple(builder, result) if is_tuple else [result]
            for item, source, kind, target in zip(items, returned, kinds, results, strict=True):
                item = context.cast(builder, item, source, kind)
                if isinstance(code.type_of(kind), ir.VectorType):
                    item = builder.insert_element(builder.load(target), item, lane)
                builder.store(item, target)
    values = [code.value(builder.load(x), kind) for x, kind in zip(results, kinds, strict=True)]
    return tuple(values) if is_tuple else values[0]


def _resolve(typing_context: Any, function: Any, kinds: list[Any]) -> tuple[Any, Any]:
    try:
        callee = typing_context.resolve_value_type(function)
        signature = typing_context.resolve_function_type(callee, tuple(kinds), {})
    except (ValueError, errors.NumbaError):
        signature = callee = None
    if signature is None or len(signature.args) != len(kinds):
        raise NoLanesError("a call that Numba cannot compile")
    return callee, signature


def _widened(kind: Any) -> Any:
    if not isinstance(kind, types.Float | types.Integer | types.Boolean):
        raise NoLanesError("a call that returns no number")
    return (
        INT
        if isinstance(kind, types.Integer)
        else {1: BOOL, 32: SINGLE}.get(getattr(kind, "bitwidth", 1), FLOAT)
    )
