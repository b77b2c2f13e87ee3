"""Partial evaluation of a Python function: what is constant is computed now, and the rest is
written as code. Calls are inlined, and loops of a constant length are unrolled."""

import ast
import builtins
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .calls import Call, Calls, Count
from .flow import UNSET
from .memory import Array, Fields
from .syntax import always_returns, assigned_in, holds, new_arrays, tree_of
from .values import BOOL, NoLanesError, Value

# Whether a lane is past a continue, a break or a return; past one of the last two; or the last.
_SKIPS, _STOPS, _RETURNED, _RESULT = "<skips>", "<stops>", "<returned>", "<result>"
_EXITS = _SKIPS, _STOPS, _RETURNED
_MAX_UNROLLED = 4096

# ruff: noqa: N802


class Evaluator(Calls):
    def inline(self, call: Call, arguments: Sequence[Any], keys: Mapping[str, Any]) -> Any:
        function = call.function
        tree, names = tree_of(function.__code__), function.__code__.co_varnames
        if keys or len(arguments) != function.__code__.co_argcount:
            bound = inspect.signature(function).bind(*arguments, **keys)
            bound.apply_defaults()
            names, arguments = [*bound.arguments], [*bound.arguments.values()]
        self.stack.append(call)  # an exception leaves it there, to show where that was
        result = _Frame(self, call, tree).run(dict(zip(names, arguments, strict=False)))
        self.stack.pop()
        return result


class _Frame:
    """One call. As in `ast.NodeVisitor`, each kind of node has a method of its name."""

    def __init__(self, calls: Calls, call: Call, tree: ast.FunctionDef) -> None:
        self._flow, self._calls, self._call, self._tree = calls.flow, calls, call, tree
        self._locals = assigned_in(tree)
        self._unshared: set[str] = set()  # the lists and arrays that have no other name

    def run(self, arguments: dict[str, Any]) -> Any:
        self._locals |= {*arguments}
        for name, value in (arguments | dict.fromkeys(_EXITS, False)).items():
            self._write(name, value)
        self._block(self._tree.body)
        result = self._flow.read((self, _RESULT))
        if result is not UNSET and not always_returns(self._tree.body):
            raise NoLanesError("a function that may end without a return")
        for name in (*self._locals, *_EXITS, _RESULT):
            self._flow.forget((self, name))
        return None if result is UNSET else result

    def _of(self, node: Any) -> Any:
        method = getattr(self, type(node).__name__, None)
        if method is None:
            is_statement, text = isinstance(node, ast.stmt), ast.unparse(node)
            raise NoLanesError(f"the statement {text.split()[0]}" if is_statement else text[:40])
        return method(node)

    def _read(self, name: str) -> Any:
        if (value := self._flow.read((self, name))) is UNSET:
            raise NoLanesError(f"{name}, which may not be set")
        return value

    def _write(self, name: str, value: Any) -> None:
        self._flow.write((self, name), value)

    def _when(self, condition: Any, action: Callable[[], Any]) -> None:
        if isinstance(condition, Value):
            with self._flow.only_if(condition):
                action()
        elif condition:
            action()

    def _either(
        self, condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]
    ) -> Any:
        if not isinstance(condition, Value):
            return if_true() if condition else if_false()
        flow, key = self._flow, object()
        self._when(condition, lambda: flow.write(key, if_true()))
        self._when(flow.code.negated(condition), lambda: flow.write(key, if_false()))
        result = flow.read(key)
        flow.forget(key)
        return result

    def _set_exits(self, has_left: Any) -> None:
        for way in _EXITS:
            self._write(way, has_left)

    def _afresh(self, statements: list[ast.stmt]) -> None:
        """For lanes that have not left, whatever the others have done."""
        self._set_exits(False)
        self._block(statements)

    def _block(self, statements: list[ast.stmt]) -> None:
        for done, statement in enumerate(statements, 1):
            self._call.line = statement.lineno
            self._of(statement)
            if done < len(statements) and (skips := self._read(_SKIPS)) is not False:
                self._when(self._flow.code.negated(skips), partial(self._afresh, statements[done:]))
                return

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self._unshared.discard(name)
                self._write(name, value)
            case ast.Tuple(targets) | ast.List(targets):
                for item, part in zip(targets, self._calls.items(value), strict=True):
                    self._assign(item, part)
            case ast.Subscript(ast.Name(name), index) if name in self._unshared:
                changed = self._read(name).copy()  # the old one still serves the other lanes
                changed[self._of(index)] = value
                self._write(name, changed)
            case ast.Subscript(owner, index) if isinstance(array := self._of(owner), Array):
                array.set(self._of(index), value)
            case ast.Attribute(owner, name) if isinstance(fields := self._of(owner), Fields):
                fields.set(name, value)
            case _:
                raise NoLanesError("an assignment into an array or an object")

    # Statements.

    def Expr(self, node: ast.Expr) -> None:
        self._of(node.value)

    def Pass(self, node: ast.Pass) -> None:
        pass

    def Assign(self, node: ast.Assign) -> None:
        value = self._of(node.value)
        for target in node.targets:
            self._assign(target, value)
        self._unshared |= (
            new_arrays(node.targets[0], node.value) if len(node.targets) == 1 else set()
        )

    def AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self._assign(node.target, self._of(node.value))

    def AugAssign(self, node: ast.AugAssign) -> None:
        old = self._of(node.target)
        if isinstance(old, list | np.ndarray):
            raise NoLanesError("a change to an array in place")
        self._assign(node.target, self._calls.operate(node.op, old, self._of(node.value)))

    def If(self, node: ast.If) -> None:
        condition = self._of(node.test)
        self._when(condition, partial(self._block, node.body))
        if node.orelse:
            otherwise = self._flow.code.negated(condition)
            self._when(otherwise, partial(self._afresh, node.orelse))

    def Return(self, node: ast.Return) -> None:
        if node.value:
            self._write(_RESULT, self._of(node.value))
        self._set_exits(True)

    def Break(self, node: ast.Break) -> None:
        self._write(_SKIPS, True)
        self._write(_STOPS, True)

    def Continue(self, node: ast.Continue) -> None:
        self._write(_SKIPS, True)

    def While(self, node: ast.While) -> None:
        self._repeat(node, partial(self._of, node.test), partial(self._afresh, node.body))
        self._end_loop(node)

    def For(self, node: ast.For) -> None:
        items, flow, counter = self._of(node.iter), self._flow, object()

        def iteration(item: Any) -> None:
            self._assign(node.target, item)
            self._afresh(node.body)

        def is_left() -> Any:
            return flow.code.compare("<", flow.read(counter), items.stop)

        def counted_iteration() -> None:
            flow.write(counter, (index := flow.read(counter)) + 1)
            iteration(index)

        if isinstance(items, Count):
            flow.write(counter, items.start)
            self._repeat(node, is_left, counted_iteration, counter)
        elif isinstance(items, range) and len(items) > _MAX_UNROLLED:
            raise NoLanesError("a long loop")
        else:
            for item in self._calls.items(items):
                self._when(flow.code.negated(self._read(_STOPS)), partial(iteration, item))
        self._end_loop(node)

    def _repeat(
        self, node: ast.stmt, test: Callable[[], Any], body: Callable[[], None], *keys: Hashable
    ) -> None:
        exits = (*_EXITS, _RESULT) if holds(node, ast.Break | ast.Return) else ()
        assigned = {
            *((self, name) for name in (*assigned_in(node), *self._unshared, *exits)),
            *keys,
        }
        self._flow.repeat(lambda: self._either(self._read(_STOPS), bool, test), body, assigned)

    def _end_loop(self, node: ast.For | ast.While) -> None:
        if node.orelse:
            raise NoLanesError("a loop with an else")
        self._set_exits(holds(node, ast.Return) and self._read(_RETURNED))

    # Expressions.

    def Constant(self, node: ast.Constant) -> Any:
        return node.value

    def Name(self, node: ast.Name) -> Any:
        function, name = self._call.function, node.id
        if name in self._locals:
            self._unshared.discard(name)
            return self._read(name)
        if name in (free := function.__code__.co_freevars):
            return function.__closure__[free.index(name)].cell_contents
        return function.__globals__[name] if name in function.__globals__ else vars(builtins)[name]

    def Attribute(self, node: ast.Attribute) -> Any:
        owner = self._of(node.value)
        return owner.get(node.attr) if isinstance(owner, Fields) else getattr(owner, node.attr)

    def Subscript(self, node: ast.Subscript) -> Any:
        was_unshared = getattr(node.value, "id", None) in self._unshared
        owner, index = self._of(node.value), self._of(node.slice)
        if isinstance(owner, Array):
            return owner.get(index)
        if any(isinstance(part, Value) for part in (index if type(index) is tuple else [index])):
            raise NoLanesError("an index that is not a constant")
        if not isinstance(item := owner[index], list | np.ndarray) and was_unshared:
            self._unshared.add(node.value.id)  # pyright: ignore[reportAttributeAccessIssue]
        return item

    def Slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self._of(part) for part in (node.lower, node.upper, node.step)))

    def List(self, node: ast.List | ast.Tuple) -> list[Any]:
        return self._each(node.elts)

    def Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self._each(node.elts))

    def ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> list[Any]:
        (loop,), results = node.generators, []
        outer = {name: self._flow.read((self, name)) for name in assigned_in(loop.target)}
        for item in self._calls.items(self._of(loop.iter)):
            self._assign(loop.target, item)
            if all(map(self._of, loop.ifs)):
                results.append(self._of(node.elt))
        for name, value in outer.items():
            self._write(name, value)
        return results

    GeneratorExp = ListComp

    def BinOp(self, node: ast.BinOp) -> Any:
        return self._calls.operate(node.op, self._of(node.left), self._of(node.right))

    def UnaryOp(self, node: ast.UnaryOp) -> Any:
        return self._calls.operate(node.op, self._of(node.operand))

    def Compare(self, node: ast.Compare) -> Any:
        left, result = self._of(node.left), True
        for operator, right in zip(node.ops, map(self._of, node.comparators), strict=True):
            holds, left = self._calls.operate(operator, left, right), right
            result = holds if result is True else self._calls.operate(ast.BitAnd(), result, holds)
        return result

    def BoolOp(self, node: ast.BoolOp, first: int = 0) -> Any:
        value = self._of(node.values[first])
        if first + 1 == len(node.values):
            return value
        is_and = isinstance(node.op, ast.And)
        decided = not is_and if isinstance(value, Value) and value.kind is BOOL else value
        arms = partial(self.BoolOp, node, first + 1), lambda: decided
        return self._either(value, *(arms if is_and else arms[::-1]))

    def IfExp(self, node: ast.IfExp) -> Any:
        arms = partial(self._of, node.body), partial(self._of, node.orelse)
        return self._either(self._of(node.test), *arms)

    def Call(self, node: ast.Call) -> Any:
        function, arguments = self._of(node.func), self._each(node.args)
        keys = {str(item.arg): self._of(item.value) for item in node.keywords}
        self._call.line = node.lineno
        return self._calls.call(function, arguments, **keys)

    def _each(self, nodes: list[ast.expr]) -> list[Any]:
        values = []
        for node in nodes:
            is_starred = isinstance(node, ast.Starred)
            values += self._calls.items(self._of(node.value)) if is_starred else [self._of(node)]
        return values
