"""A trial of whether a user's function runs in lanes. It compiles nothing."""

from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from .calls import UserFunction
from .evaluator import Evaluator
from .flow import Flow
from .values import FLOAT, Code, NoLanesError, Value, kind_of

_MAX_OPERATIONS = 6000  # a Runge-Kutta step has four copies
_MAX_BRANCH_DEPTH = 64  # so that the loop around it stays within Python's limit of recursion


class Outline(NamedTuple):
    function: UserFunction  # for lanes to call in its place, so that they run just this
    shape: tuple[int, ...]  # of its result
    code: str  # it differs whenever the results may


class Obstacle(NamedTuple):
    cause: str
    places: list[tuple[CodeType, int]]  # the function and line of each call, innermost first


def outline(function: FunctionType) -> Outline | Obstacle:
    """For arguments that are all floats."""
    context: Any = cpu_target.target_context
    users = UserFunction(function)
    count = function.__code__.co_argcount
    with global_compiler_lock, context.push_code_library(context.codegen().create_library("trial")):
        context.refresh()
        signature = context.call_conv.get_function_type(types.void, [FLOAT] * count)
        trial = ir.Function(context.create_module("trial"), signature, "trial")
        code = Code(context, ir.IRBuilder(trial.append_basic_block()), 1, _MAX_OPERATIONS)
        evaluator = Evaluator(Flow(code, _MAX_BRANCH_DEPTH))
        arguments = [Value(code, item, FLOAT) for item in context.call_conv.get_arguments(trial)]
        try:
            result = np.array(evaluator.call(users, arguments), object)
            numbers = [str(code.cast(number, kind_of(number)).ir) for number in result.flat]
            evaluator.flow.finish(wants_changes=False)
        except Exception as error:  # it is the user's code
            cause = str(error) if isinstance(error, NoLanesError) else "this line"
            places = [(call.function.__code__, call.line) for call in evaluator.stack]
            return Obstacle(cause, places[::-1])
    return Outline(users, result.shape, "\n".join([str(trial), *numbers]))
