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


def changed_in(node: ast.AST) -> set[str]:
    """The names of the lists and arrays whose elements may be set or added to."""
    return {
        item.value.id
        for item in ast.walk(node)
        if isinstance(item, ast.Subscript | ast.Attribute) and isinstance(item.value, ast.Name)
        if isinstance(item.ctx, ast.Store) or getattr(item, "attr", "") == "append"
    }


@cache
def holds(node: ast.AST, kinds: Any) -> bool:
    return any(isinstance(item, kinds) for item in ast.walk(node))


def always_returns(statements: list[ast.stmt]) -> bool:
    last = statements[-1] if statements else None
    if isinstance(last, ast.If):
        return always_returns(last.body) and always_returns(last.orelse)
    return isinstance(last, ast.Return)


@cache
def private_arrays(tree: ast.FunctionDef) -> frozenset[str]:
    """The names of lists and arrays that the function makes and changes, and that have no other
    name while it does. So a change may as well be made to a copy."""
    made, changes, harmless = set(), [], set()
    for node in ast.walk(tree):
        match node:
            case ast.Assign([target], value):
                made |= _given_new_arrays(target, value)
            case ast.AugAssign(ast.Name() as name):
                changes.append(name)
                made.add(name)
            case ast.Subscript(ast.Name() as name, _, ast.Store()) | ast.Attribute(
                ast.Name() as name, "append"
            ):
                changes.append(name)
                harmless.add(name)
            case ast.Subscript(name) | ast.Call(ast.Name("len"), [name]):
                harmless.add(name)
            case ast.BinOp(left, _, right):
                harmless |= {left, right}
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    loops = [{*ast.walk(node)} for node in ast.walk(tree) if isinstance(node, ast.For | ast.While)]

    def may_precede(use: ast.Name, change: ast.Name) -> bool:
        return use.lineno <= change.lineno or any({use, change} <= loop for loop in loops)

    shared = {node.arg for node in ast.walk(tree.args) if isinstance(node, ast.arg)}
    for use in (name for name in names if name not in made and name not in harmless):
        own = (change for change in changes if change.id == use.id)
        if isinstance(use.ctx, ast.Store) or any(may_precede(use, change) for change in own):
            shared.add(use.id)
    return frozenset({name.id for name in changes} & assigned_in(tree)) - shared


def _given_new_arrays(target: ast.expr, value: ast.expr) -> set[ast.Name]:
    match target, value:
        case ast.Name() as name, ast.List() | ast.ListComp() | ast.BinOp():
            return {name}
        case ast.Name() as name, ast.Call(
            ast.Attribute(_, "zeros" | "ones" | "empty" | "array" | "copy")
        ):
            return {name}
        case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values):
            return set().union(*map(_given_new_arrays, targets, values))
    return set()


@lru_cache(64)
def _functions_in(source: bytes) -> dict[tuple[str, int], ast.FunctionDef]:
    return {
        (node.name, min(item.lineno for item in (node, *node.decorator_list))): node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef)
    }
