"""Source-to-source translation of plain Python objects into C, so that both have one definition.

Python builds the objects, and C gets each as a struct with the same fields, and each method that is
called as a function. Every number is a float, so a counter saturates and cannot overflow.
A field that no method assigns, and that all objects of its class share, becomes a constant.

Methods may assign, branch, return, loop over a list of objects, and call each other, plain
functions and `_BUILT_INS`. A condition must be a bool. Anything else raises NotImplementedError.
"""

import ast
import inspect
import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from types import NoneType, UnionType
from typing import Any, NamedTuple, NoReturn, Self, get_args, get_type_hints

import numpy as np

from ...controller.interface import LARGEST_FLOAT32
from ...hil.safety import float32

# Each is a function of arithmetic.h.j2.
_BUILT_INS: dict[Any, str] = {min: "min", max: "max", abs: "abs"}
_BUILT_INS |= {math.copysign: "copysign", math.floor: "floor"}
_PLAIN_TYPES: dict[Any, str] = {float: "float ", bool: "int ", NoneType: "void "}
_PLAIN_TYPES |= {Sequence[float]: "const float *", MutableSequence[float]: "float *"}
_ARITHMETIC: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_COMPARISONS: dict[type, str] = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_COMPARISONS |= {ast.Eq: "==", ast.NotEq: "!="}


class Variable(float):
    """A number that only C will know. A constructor may store it, but not compute with it."""

    text: str

    def __new__(cls, text: str) -> Self:
        variable = super().__new__(cls, math.nan)
        variable.text = text
        return variable


class _Value(NamedTuple):
    text: str
    kind: Any  # a key of _PLAIN_TYPES, or a class

    @property
    def operand(self) -> str:
        depth = 0
        for character in self.text:
            depth += (character in "([") - (character in ")]")
            if character == " " and not depth:
                return f"({self.text})"
        return self.text


class Translation:
    """Of `root`, with these of its methods and all that they use. C's names start with `prefix`."""

    def __init__(self, prefix: str, root: object, methods: Sequence[str]) -> None:
        self.prefix, self._root = prefix, root
        self._instances: dict[type, list[Any]] = defaultdict(list)
        self._fields: dict[type, dict[str, Any]] = defaultdict(dict)  # those in use, with kinds
        self._functions: dict[Any, str] = {}  # each after those that it calls
        self._collect(root)
        self._assigned = {name for owner in self._instances for name in _assigned_by(owner)}
        for method in methods:
            self.function(getattr(type(root), method), type(root))
        self._objects = self._laid_out()

    @property
    def functions(self) -> list[str]:
        return [*self._functions.values()]

    @property
    def structs(self) -> dict[str, list[str]]:
        """Each class's name, and the declarations of its fields."""
        structs = {}
        for owner in self._objects:
            lines = structs[owner.__name__] = []
            for name, kind in self._fields[owner].items():
                if isinstance(kind, list):
                    lines += [self.declared(name, kind[0]), f"int {name}_count"]
                else:
                    lines.append(self.declared(name, kind))
        return structs

    @property
    def counts(self) -> dict[str, int]:
        """How many objects each class has. The root is the first of its class."""
        return {owner.__name__: len(objects) for owner, objects in self._objects.items()}

    def assignments(self, arrays: str) -> Iterator[str]:
        """That give zeroed arrays, named `arrays` + each class's name, the objects' state."""

        def element(item: object) -> str:
            index = [*map(id, self._objects[type(item)])].index(id(item))
            return f"{arrays}{type(item).__name__}[{index}]"

        for owner, objects in self._objects.items():
            for item in objects:
                for name, kind in self._fields[owner].items():
                    value, field = getattr(item, name), f"{element(item)}.{name}"
                    if not value:
                        continue
                    if isinstance(kind, list):
                        yield f"{field} = &{element(value[0])}, {field}_count = {len(value)};"
                    elif kind in _PLAIN_TYPES:
                        yield f"{field} = {self.constant(value).text};"
                    else:
                        yield f"{field} = &{element(value)};"

    def declared(self, name: str, kind: Any) -> str:
        return _PLAIN_TYPES.get(kind, f"{self.prefix}_{kind.__name__} *") + name

    def constant(self, value: Any) -> _Value:
        if isinstance(value, bool) or value is None:
            return _Value(str(int(bool(value))), type(value))
        if math.isnan(value):
            return _Value(
                value.text if isinstance(value, Variable) else f"{self.prefix}_nan()", float
            )
        return _Value(f"{np.float32(np.clip(value, -LARGEST_FLOAT32, LARGEST_FLOAT32))!s}f", float)

    def fixed(self, owner: type, name: str) -> _Value | None:
        first, *others = (getattr(item, name) for item in self._instances[owner])
        is_fixed = name not in self._assigned and all(value == first for value in others)
        return self.constant(first) if is_fixed and isinstance(first, int | float) else None

    def field(self, owner: type, name: str) -> Any:
        """Its kind, which for a list is [its items' class]; or None if every such list is empty."""
        values = [getattr(item, name) for item in self._instances[owner]]
        if isinstance(values[0], list):
            if not any(values):
                return None
            kind = [type(next(filter(None, values))[0])]
        else:
            kind = _kind_of(type(values[0]))
        return self._fields[owner].setdefault(name, kind)

    def function(self, function: Callable[..., Any], owner: type | None) -> _Value:
        """Its name in C, and the kind that it returns."""
        name = "_".join(
            [self.prefix, *(part.strip("_") for part in function.__qualname__.split("."))]
        )
        kinds = {key: _kind_of(hint) for key, hint in get_type_hints(function).items()}
        returned = kinds.pop("return")
        if function not in self._functions:
            parameters = ({"self": owner} if owner else {}) | kinds
            head = ", ".join(self.declared(*parameter) for parameter in parameters.items())
            body = _Body(self, function, parameters).text()
            self._functions[function] = (
                f"static inline {self.declared(name, returned)}({head})\n{{\n{body}\n}}"
            )
        return _Value(name, returned)

    def _collect(self, item: Any) -> None:
        if isinstance(item, list):
            for part in item:
                self._collect(part)
        elif hasattr(item, "__dict__") or hasattr(item, "_asdict"):
            self._instances[type(item)].append(item)
            self._collect([*(item if isinstance(item, tuple) else vars(item).values())])

    def _laid_out(self) -> dict[type, list[Any]]:
        """Breadth first, so that the items of a list lie side by side."""
        queue, objects = [self._root], defaultdict(list)
        for item in queue:
            objects[type(item)].append(item)
            for name, kind in self._fields[type(item)].items():
                if isinstance(kind, list):
                    queue += getattr(item, name)
                elif kind not in _PLAIN_TYPES and id(getattr(item, name)) not in map(id, queue):
                    queue.append(getattr(item, name))
        return objects


def _parsed(function: Callable[..., Any]) -> ast.FunctionDef:
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    assert isinstance(definition, ast.FunctionDef)
    return definition


def _assigned_by(owner: type) -> Iterator[str]:
    """The fields that its methods assign, of whatever object."""
    for name, method in vars(owner).items():
        if (
            inspect.isfunction(method)
            and method.__module__ == owner.__module__
            and name[:2] != "__"
        ):
            for node in ast.walk(_parsed(method)):
                if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                    yield node.attr


def _kind_of(hint: Any) -> Any:
    if isinstance(hint, UnionType):  # an object or None, which is a null pointer
        return get_args(hint)[0]
    is_number = hint is int or (isinstance(hint, type) and issubclass(hint, float))
    return float if is_number else hint


class _Body:
    def __init__(
        self, translation: Translation, function: Callable[..., Any], parameters: dict[str, Any]
    ) -> None:
        self._translation, self._function = translation, function
        self._kinds = dict(parameters)  # of every name in scope
        self._declarations: list[str] = []

    def text(self) -> str:
        definition = _parsed(self._function)
        lines = self._block(definition.body[ast.get_docstring(definition) is not None :])
        text = "\n".join(lines)
        unread = [name for name in self._kinds if not re.search(rf"(?<!>)\b{name}\b(?! = )", text)]
        preamble = [*self._declarations, *(f"(void){name}" for name in unread)]
        return "".join(f"    {line};\n" for line in preamble) + text

    def _block(self, statements: list[ast.stmt]) -> list[str]:
        return [f"    {line}" for node in statements for line in self._statement(node)]

    def _statement(self, node: ast.stmt) -> Iterator[str]:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                for index, (target, value) in enumerate(zip(targets, values, strict=True)):
                    if any(_may_read(value, earlier) for earlier in targets[:index]):
                        self._refuse(node, "C assigns these in turn")
                    yield self._assignment(target, self._value(value))
            case ast.Assign([first, *others], value):
                yield self._assignment(first, self._value(value))
                yield from (self._assignment(other, self._value(first)) for other in others)
            case ast.AugAssign(target, operator, value) if type(operator) in _ARITHMETIC:
                left, right = self._value(target, float), self._value(value, float)
                yield f"{left.text} {_ARITHMETIC[type(operator)]}= {right.text};"
            case ast.If(test, body, otherwise):
                yield f"if ({self._value(test, bool).text}) {{"
                yield from self._block(body)
                yield from ["} else {", *self._block(otherwise), "}"] if otherwise else ["}"]
            case ast.For(ast.Name(name), ast.Attribute(holder, field), body, []):
                owner = self._value(holder)
                if kind := self._translation.field(owner.kind, field):
                    self._kinds[name], items = kind[0], f"{owner.text}->{field}"
                    start = f"{self._translation.declared(name, kind[0])} = {items}"
                    more = f"{items} && {name} < {items} + {items}_count"
                    yield from [f"for ({start}; {more}; ++{name}) {{", *self._block(body), "}"]
            case ast.Return(ast.expr() as value):
                yield f"return {self._value(value).text};"
            case ast.Expr(ast.Call() as call):
                yield f"{self._value(call).text};"
            case _:
                self._refuse(node)

    def _assignment(self, target: ast.expr, value: _Value) -> str:
        if isinstance(target, ast.Name) and target.id not in self._kinds:
            self._kinds[target.id] = value.kind
            self._declarations.append(self._translation.declared(target.id, value.kind))
        return f"{self._value(target, value.kind).text} = {value.text};"

    def _value(self, node: ast.expr, kind: Any = None) -> _Value:
        value = self._expression(node)
        if kind is not None and value.kind != kind:
            self._refuse(node, f"it is not a {kind.__name__}")
        return value

    def _number(self, node: ast.expr) -> str:
        return self._value(node, float).operand

    def _expression(self, node: ast.expr) -> _Value:
        translation = self._translation
        match node:
            case ast.Constant(bool() | int() | float() | None as value):
                return translation.constant(value)
            case ast.Name(name) if name in self._kinds:
                return _Value(name, self._kinds[name])
            case ast.Name() | ast.Attribute() if isinstance(
                value := self._global(node), int | float
            ):
                return translation.constant(value)
            case ast.Attribute(holder, name):
                owner = self._value(holder)
                if isinstance(getter := getattr(owner.kind, name, None), property) and getter.fget:
                    return _called(translation.function(getter.fget, owner.kind), [owner])
                if constant := translation.fixed(owner.kind, name):
                    return constant
                return _Value(f"{owner.text}->{name}", translation.field(owner.kind, name))
            case ast.Subscript(ast.Name(name), index):
                return _Value(f"{name}[(int){self._number(index)}]", float)
            case ast.BinOp(left, ast.Pow(), ast.Constant(2)):
                return _Value(f"{self._number(left)} * {self._number(left)}", float)
            case ast.BinOp(left, operator, right) if sign := _ARITHMETIC.get(type(operator)):
                return _Value(f"{self._number(left)} {sign} {self._number(right)}", float)
            case ast.UnaryOp(ast.Not(), operand):
                return _Value(f"!{self._value(operand, bool).operand}", bool)
            case ast.BoolOp(operator, values):
                sign = " && " if isinstance(operator, ast.And) else " || "
                return _Value(sign.join(self._value(item, bool).operand for item in values), bool)
            case ast.Compare(left, operators, rights) if {*map(type, operators)} <= {*_COMPARISONS}:
                sides = [*map(self._number, [left, *rights])]
                signs = (_COMPARISONS[type(operator)] for operator in operators)
                return _Value(
                    " && ".join(map(" ".join, zip(sides, signs, sides[1:], strict=False))), bool
                )
            case ast.IfExp(test, body, otherwise):
                first = self._value(body)
                condition, second = self._value(test, bool), self._value(otherwise, first.kind)
                return _Value(
                    f"{condition.operand} ? {first.operand} : {second.operand}", first.kind
                )
            case ast.Call(callee, arguments, []):
                return self._call(callee, [*map(self._value, arguments)])
        return self._refuse(node)

    def _call(self, callee: ast.expr, arguments: list[_Value]) -> _Value:
        translation, function = self._translation, self._global(callee)
        if function is float32:
            return arguments[0]
        if function in _BUILT_INS:
            return _called(_Value(f"{translation.prefix}_{_BUILT_INS[function]}", float), arguments)
        if inspect.isfunction(function):
            return _called(translation.function(function, None), arguments)
        if function is not None or not isinstance(callee, ast.Attribute):
            self._refuse(callee)
        owner = self._value(callee.value)
        method = translation.function(getattr(owner.kind, callee.attr), owner.kind)
        return _called(method, [owner, *arguments])

    def _global(self, node: ast.expr) -> Any:
        """What a name, or a module's attribute, stands for outside the function; or else None."""
        match node:
            case ast.Name(name) if name not in self._kinds:
                return (self._function.__builtins__ | self._function.__globals__).get(name)
            case ast.Attribute(holder, name) if inspect.ismodule(module := self._global(holder)):
                return getattr(module, name)
        return None

    def _refuse(self, node: ast.AST, reason: str = "it has no translation") -> NoReturn:
        raise NotImplementedError(f"{self._function.__qualname__}: {ast.unparse(node)}: {reason}")


def _called(function: _Value, arguments: Sequence[_Value]) -> _Value:
    return _Value(f"{function.text}({', '.join(item.text for item in arguments)})", function.kind)


def _may_read(value: ast.expr, target: ast.expr) -> bool:
    """A call may read any field."""
    return any(
        ast.unparse(part) == ast.unparse(target)
        or (isinstance(part, ast.Call) and isinstance(target, ast.Attribute))
        for part in ast.walk(value)
    )
