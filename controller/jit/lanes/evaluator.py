"""Partial evaluation of a Python function: what is constant is computed now, and the rest is
written as code. Calls are inlined, and loops of a constant length are unrolled."""

import ast
import builtins
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from .calls import Call, Calls
from .flow import UNBOUND, UNSET
from .memory import Array, Fields
from .sequences import Count, items
from .syntax import always_returns, assigned_in, changed_in, holds, private_arrays, tree_of
from .values import BOOL, FLOAT, INT, NoLanesError, Value

# Whether a lane is past a continue, a break or a return; past one of the last two; or the last.
_SKIPS, _STOPS, _RETURNED, _RESULT = "<skips>", "<stops>", "<returned>", "<result>"
_EXITS = _SKIPS, _STOPS, _RETURNED
_MAX_UNROLLED = 4096
_STARRED = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS

# ruff: noqa: N802


class Evaluator(Calls):
    def inline(self, call: Call, arguments: Sequence[Any], keys: Mapping[str, Any]) -> Any:
        function = call.function
        code = function.__code__
        tree, names = tree_of(code), code.co_varnames
        is_plain = not (code.co_kwonlyargcount or code.co_flags & _STARRED)
        if keys or len(arguments) != code.co_argcount or not is_plain:
            bound = inspect.signature(function, follow_wrapped=False).bind(*arguments, **keys)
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
        self._locals, self._private = assigned_in(tree), private_arrays(tree)

    def run(self, arguments: dict[str, Any]) -> Any:
        for name in self._locals if self._call.within else ():
            self._write(name, UNBOUND)
        self._locals |= {*arguments}
        for name, value in (arguments | dict.fromkeys(_EXITS, False)).items():
            self._write(name, value)
        self._block(self._tree.body)
        result = self._flow.read((self, _RESULT))
        if result is not UNSET and result is not None and not always_returns(self._tree.body):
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
        if (value := self._flow.read((self, name))) is UNSET or value is UNBOUND:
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
                self._write(name, value)
            case ast.Tuple(targets) | ast.List(targets):
                for item, part in zip(targets, items(value), strict=True):
                    self._assign(item, part)
            case ast.Subscript(ast.Name(name), index) if name in self._private:
                old = self._read(name)  # which still serves the other lanes
                if isinstance(old, np.ndarray) and old.dtype.kind not in "fO":
                    raise NoLanesError("an assignment into an array of whole numbers")
                changed = old.astype(object) if isinstance(old, np.ndarray) else old.copy()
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
        match node.value:
            case ast.Call(ast.Attribute(ast.Name(name), "append"), [item]) if name in self._private:
                self._write(name, [*self._read(name), self._of(item)])
            case _:
                self._of(node.value)

    def Pass(self, node: ast.Pass) -> None:
        pass

    def Assign(self, node: ast.Assign) -> None:
        value = self._of(node.value)
        for target in node.targets:
            self._assign(target, value)

    def AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self._assign(node.target, self._of(node.value))

    def AugAssign(self, node: ast.AugAssign) -> None:
        old = self._of(node.target)
        if (
            isinstance(old, list | np.ndarray)
            and getattr(node.target, "id", 0) not in self._private
        ):
            raise NoLanesError("a change to an array in place")
        self._assign(node.target, self._calls.operate(node.op, old, self._of(node.value)))

    def If(self, node: ast.If) -> None:
        condition = self._of(node.test)
        self._when(condition, partial(self._block, node.body))
        if node.orelse:
            otherwise = self._flow.code.negated(condition)
            self._when(otherwise, partial(self._afresh, node.orelse))

    def Return(self, node: ast.Return) -> None:
        self._write(_RESULT, node.value and self._of(node.value))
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
        sequence, flow, counter = self._of(node.iter), self._flow, object()

        def iteration(item: Any) -> None:
            self._assign(node.target, item)
            self._afresh(node.body)

        def is_left() -> Any:
            return flow.code.compare("<", flow.read(counter), sequence.stop)

        def counted_iteration() -> None:
            flow.write(counter, (index := flow.read(counter)) + 1)
            iteration(index)

        if isinstance(sequence, Count):
            flow.write(counter, sequence.start)
            self._repeat(node, is_left, counted_iteration, counter)
        elif isinstance(sequence, range) and len(sequence) > _MAX_UNROLLED:
            raise NoLanesError("a long loop")
        else:
            for item in items(sequence):
                self._when(flow.code.negated(self._read(_STOPS)), partial(iteration, item))
        self._end_loop(node)

    def _repeat(
        self, node: ast.stmt, test: Callable[[], Any], body: Callable[[], None], *keys: Hashable
    ) -> None:
        for name in assigned_in(node) if self._call.within else ():
            with suppress(NoLanesError):  # for one that has no value yet
                if _is_whole(value := self._read(name)):  # a total may start as 0
                    self._write(name, self._flow.code.cast(value, FLOAT))
        exits = (*_EXITS, _RESULT) if holds(node, ast.Break | ast.Return) else ()
        assigned = {
            *(
                (self, name)
                for name in (*assigned_in(node), *changed_in(node) & self._private, *exits)
            ),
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
            return self._read(name)
        if name in (free := function.__code__.co_freevars):
            return self._call.look_up(
                function.__closure__[free.index(name)], "cell_contents", getattr
            )
        names = function.__globals__ if name in function.__globals__ else vars(builtins)
        return self._call.look_up(names, name, dict.__getitem__)

    def Attribute(self, node: ast.Attribute) -> Any:
        if isinstance(owner := self._of(node.value), Fields):
            return owner.get(node.attr)
        return self._call.look_up(owner, node.attr, getattr)

    def Subscript(self, node: ast.Subscript) -> Any:
        owner, index = self._of(node.value), self._of(node.slice)
        if isinstance(owner, Array):
            return owner.get(index)
        if any(isinstance(part, Value) for part in (index if type(index) is tuple else [index])):
            raise NoLanesError("an index that is not a constant")
        is_private = getattr(node.value, "id", None) in self._private
        if isinstance(item := owner[index], list | np.ndarray) and is_private:
            raise NoLanesError("a part of an array that changes")
        return item

    def Slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self._of(part) for part in (node.lower, node.upper, node.step)))

    def List(self, node: ast.List | ast.Tuple) -> list[Any]:
        return self._each(node.elts)

    def Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self._each(node.elts))

    def ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> list[Any]:
        if len(node.generators) > 1:
            raise NoLanesError("a comprehension with two loops")
        loop, results = node.generators[0], []
        outer = {name: self._flow.read((self, name)) for name in assigned_in(loop.target)}
        for item in items(self._of(loop.iter)):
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
            truth, left = self._calls.operate(operator, left, right), right
            result = truth if result is True else self._calls.operate(ast.BitAnd(), result, truth)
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
        keys = {}
        for item in node.keywords:
            keys |= {item.arg: self._of(item.value)} if item.arg else self._of(item.value)
        self._call.line = node.lineno
        return self._calls.call(function, arguments, **keys)

    def _each(self, nodes: list[ast.expr]) -> list[Any]:
        values = []
        for node in nodes:
            is_starred = isinstance(node, ast.Starred)
            values += items(self._of(node.value)) if is_starred else [self._of(node)]
        return values


def _is_whole(value: Any) -> bool:
    return type(value) is int or (isinstance(value, Value) and value.kind is INT)
