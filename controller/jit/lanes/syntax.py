"""The syntax tree of a function, and what can be told from it alone."""

import ast
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType
from typing import Any

from .values import NoLanesError


@cache
def tree_of(code: CodeType) -> ast.FunctionDef:
    """It is read once, so a later edit to the file does not reach a function that is in use."""
    try:
        return _functions_in(Path(code.co_filename).read_bytes())[code.co_name, code.co_firstlineno]
    except (OSError, SyntaxError, KeyError):
        raise NoLanesError("a function that has no def in a file") from None


@cache
def assigned_in(node: ast.AST) -> frozenset[str]:
    """The names that are given a value."""
    stores = [item for item in ast.walk(node) if isinstance(getattr(item, "ctx", 0), ast.Store)]
    return frozenset(item.id for item in stores if isinstance(item, ast.Name))


@cache
def holds(node: ast.AST, kinds: Any) -> bool:
    return any(isinstance(item, kinds) for item in ast.walk(node))


def always_returns(statements: list[ast.stmt]) -> bool:
    last = statements[-1] if statements else None
    if isinstance(last, ast.If):
        return always_returns(last.body) and always_returns(last.orelse)
    return isinstance(last, ast.Return)


def new_arrays(target: ast.expr, value: ast.expr) -> set[str]:
    """The names that an assignment gives a list or an array of floats that has just been made."""
    match target, value:
        case ast.Name(name), ast.List() | ast.BinOp(ast.List()):
            return {name}
        case ast.Name(name), ast.Call(ast.Attribute(_, "zeros" | "ones" | "empty")):
            return {name}
        case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values):
            return set().union(*map(new_arrays, targets, values))
    return set()


@lru_cache(64)
def _functions_in(source: bytes) -> dict[tuple[str, int], ast.FunctionDef]:
    return {
        (node.name, min(item.lineno for item in (node, *node.decorator_list))): node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef)
    }
