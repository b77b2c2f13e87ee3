"""A function, specialised for the constants of its arguments, as a kernel that Numba compiles."""

import hashlib
import math
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple, get_args

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from ..kernel import compiled, kernel
from ..struct_lowering import StructType
from .evaluator import Evaluator
from .flow import Flow
from .memory import Fields, Memory, Place
from .values import FLOAT, INT, Code, NoLanesError, Value, kind_of

# Given the blocks' memory and Numba's own arguments, those of the function.
Unpack = Callable[[Memory, Sequence[Any], Sequence[Any]], Sequence[Any]]

_MAX_TRIAL_OPERATIONS = 6000  # a Runge-Kutta step has four copies


class _UsedBothWaysError(Exception):
    pass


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
        given = cgutils.unpack_tuple(builder, arguments[0])
        flow = Flow(Code(context, builder, lanes, most_operations))
        memory = Memory(flow, in_place)
        with flow.code.within(flow.entry):
            unpacked = unpack(memory, signature.args[0], given)
        result = Evaluator(flow).call(function, unpacked)
        if clashes := memory.finish():
            in_place |= clashes
            raise _UsedBothWaysError
        return flow.code.cast(result or 0, INT).ir if lanes == 1 else cgutils.intp_t(0)

    def body(typing_context: Any, arguments: Any) -> Any:
        return types.int64(arguments), generate

    names = ", ".join(f"argument{number}" for number in range(len(annotations) - 1))
    space = {"__name__": function.__module__, "body": intrinsic(body)}
    text = f"def entry({names}): {'return' * (annotations[-1] is int)} body(({names},))"
    exec(compile(text, __file__, "exec"), space)
    entry: Any = space["entry"]
    entry.__annotations__ = dict(enumerate(annotations))
    # Numba names a function's cache after it, and knows nothing of its globals.
    entry.__qualname__ = f"specialised_{hashlib.sha256(f'{key} {lanes}'.encode()).hexdigest()[:32]}"
    dispatcher: Any = kernel(entry, is_cached=key is not None, is_inlined=False)
    while True:
        try:
            return compiled(dispatcher)
        except _UsedBothWaysError:
            continue
        except RecursionError:
            raise NoLanesError("code that is nested too deeply") from None


def in_one_lane(function: Callable[..., Any], kind: Any, key: str | None) -> Any:
    """A plain function as a kernel of this `Callable` type. In lanes it gives the same bits."""

    def unpack(memory: Memory, kinds: Sequence[Any], given: Sequence[Any]) -> list[Any]:
        code, unpacked = memory.code, []
        for kind, item in zip(kinds, given, strict=True):
            is_struct = isinstance(kind, StructType)
            array = (
                None
                if is_struct
                else code.context.make_array(kind)(code.context, code.builder, item)
            )
            pointer = array.data if array else item
            address = Value(code, code.builder.ptrtoint(pointer, cgutils.intp_t), INT)
            if array is None:
                unpacked.append(Fields(memory.block(address, specimen := kind.owner()), specimen))
            else:
                block = memory.block(address)
                unpacked.append(block if kind.dtype == types.uint8 else block.view(float))
        return unpacked

    arguments, result = get_args(kind)
    dispatcher = specialised(function, 1, [*arguments, result], unpack, key)
    dispatcher.source = function
    return dispatcher


class Outline(NamedTuple):
    """What a function of floats is in lanes."""

    shape: tuple[int, ...]  # of its result
    code: str  # it differs if the results may


class Obstacle(NamedTuple):
    """What keeps a function out of lanes."""

    cause: str
    places: list[tuple[str, int]]  # the file and line of each call, innermost first


def outline(function: FunctionType) -> Outline | Obstacle:
    """A trial, which compiles nothing of its own."""
    context, count = cpu_target.target_context, function.__code__.co_argcount
    with global_compiler_lock, context.push_code_library(context.codegen().create_library("trial")):
        context.refresh()
        signature = context.call_conv.get_function_type(types.void, [FLOAT] * count)
        trial = ir.Function(context.create_module("trial"), signature, "trial")
        flow = Flow(
            Code(context, ir.IRBuilder(trial.append_basic_block()), 1, _MAX_TRIAL_OPERATIONS)
        )
        evaluator = Evaluator(flow)
        arguments = [
            Value(flow.code, item, FLOAT) for item in context.call_conv.get_arguments(trial)
        ]
        try:
            result = evaluator.call(function, arguments)
            numbers = [
                flow.code.cast(item, kind_of(item)).ir
                for item in np.ravel(np.array(result, object))
            ]
            flow.finish(wants_changes=False)
        except Exception as error:  # it is the user's code
            cause = str(error) if isinstance(error, NoLanesError) else "this line"
            places = [(call.function.__code__.co_filename, call.line) for call in evaluator.stack]
            return Obstacle(cause, places[::-1])
    return Outline(np.array(result, object).shape, "\n".join([str(trial), *map(str, numbers)]))
