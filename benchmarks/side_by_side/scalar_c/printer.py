"""A plant's plain Python functions as C. Every number is a double, and a tuple is a struct."""

import ast
import inspect
import textwrap

import numpy as np

# fmt: off
_LIBM = (
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh",
    "atanh", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt", "hypot",
    "erf", "erfc", "fabs", "copysign", "floor", "ceil", "trunc", "rint", "fmod",
)
_CALLS = {name: name for name in (*_LIBM, "sign", "clip", "where", "radians", "degrees")} | {
    "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2", "arcsinh": "asinh",
    "abs": "fabs", "absolute": "fabs", "round": "rint", "int": "trunc", "float": "",
    "min": "least", "minimum": "least", "max": "most", "maximum": "most",
    "deg2rad": "radians", "rad2deg": "degrees",
}
_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.USub: "-", ast.UAdd: "+",
    ast.Not: "!", ast.And: "&&", ast.Or: "||", ast.Eq: "==", ast.NotEq: "!=",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}
# fmt: on


class UnprintableError(Exception):
    pass


def literal(number):
    return f"({float(number)!r})".replace("inf", "INFINITY")


class Printer:
    def __init__(self):
        self.definitions = []  # each after those that it calls
        self._printed = {}

    def function(self, function):
        """Its name in C. It returns a struct with an array `at`, even for one number."""
        if function not in self._printed:
            tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
            scope = _Scope(self, function)
            body, arguments = scope.block(tree.body), [*inspect.signature(function).parameters]
            name = f"{function.__name__}_{len(self._printed)}"
            own = "".join(f"double v_{it}; " for it in scope.variables if it not in arguments)
            self._printed[function] = name, scope.size
            self.definitions.append(
                f"typedef struct {{ double at[{scope.size}]; }} {name}_result;\n"
                f"INLINE {name}_result {name}({', '.join(f'double v_{it}' for it in arguments)})"
                f" {{\ntypedef {name}_result result; {own}\n{body}}}\n"
            )
        return self._printed[function][0]

    def size(self, function):
        return self._printed[function][1]

    def array(self, values):
        name = f"array_{len(self.definitions)}"
        self.definitions.append(
            f"static const double {name}[] = {{{', '.join(map(literal, values))}}};\n"
        )
        return name


class _Scope:
    def __init__(self, printer, function):
        self._printer, self._globals = printer, function.__globals__
        self.variables, self.size = function.__code__.co_varnames, 1

    def block(self, statements):
        return "".join(f"{self._statement(node)}\n" for node in statements)

    def _statement(self, node):
        match node:
            case ast.Expr(ast.Constant()) | ast.Pass():
                return ""
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                return f"v_{name} = {self._number(value)};"
            case ast.Assign([ast.Tuple(names)], value):
                stores = (f"{self._number(it)} = row[{i}];" for i, it in enumerate(names))
                setup, numbers = self._row(value)
                return f"{{ {setup}const double row[] = {{{numbers}}}; {' '.join(stores)} }}"
            case ast.AugAssign(target, operator, value):
                return self._statement(ast.Assign([target], ast.BinOp(target, operator, value)))
            case ast.If(test, body, other):
                yes, no = self.block(body), self.block(other)
                return f"if ({self._number(test)}) {{\n{yes}}} else {{\n{no}}}"
            case ast.Return(value):
                setup, numbers = self._row(value, is_result=True)
                return f"{{ {setup}return (result){{{{{numbers}}}}}; }}"
        raise UnprintableError(ast.unparse(node).splitlines()[0])

    def _row(self, node, is_result=False):
        """What must come first, and then the numbers of a tuple or of a helper's result."""
        setup = ""
        match node:
            case ast.Tuple(items) | ast.List(items):
                numbers = [*map(self._number, items)]
            case ast.Call(function) if inspect.isfunction(helper := self._constant(function)):
                setup = f"__auto_type got = {self._helper_call(helper, node)}; "
                numbers = [f"got.at[{index}]" for index in range(self._printer.size(helper))]
            case _:
                numbers = [self._number(node)]
        self.size = len(numbers) if is_result else self.size
        return setup, ", ".join(numbers)

    def _number(self, node):
        if isinstance(value := self._constant(node), int | float | np.number):
            return literal(value)
        match node:
            case ast.Name(name) if name in self.variables:
                return f"v_{name}"
            case ast.BinOp(base, ast.Pow(), exponent):
                return self._power(base, exponent)
            case ast.BinOp(left, ast.Mod(), right):
                return f"modulo({self._number(left)}, {self._number(right)})"
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return f"({self._number(left)} {_OPERATORS[type(operator)]} {self._number(right)})"
            case ast.UnaryOp(operator, operand):
                return f"({_OPERATORS[type(operator)]}{self._number(operand)})"
            case ast.BoolOp(operator, values):
                return f"({_OPERATORS[type(operator)].join(map(self._number, values))})"
            case ast.Compare(first, operators, rest):
                sides = [*map(self._number, [first, *rest])]
                tests = zip(sides, operators, sides[1:], strict=False)
                return f"({' && '.join(f'{a} {_OPERATORS[type(it)]} {b}' for a, it, b in tests)})"
            case ast.IfExp(test, yes, no):
                return "({} ? {} : {})".format(*map(self._number, (test, yes, no)))
            case ast.Call():
                return self._call(node)
        raise UnprintableError(ast.unparse(node))

    def _call(self, node):
        function, arguments = self._constant(node.func), node.args
        if inspect.isfunction(function):
            return f"{self._helper_call(function, node)}.at[0]"
        name = "" if node.keywords else getattr(function, "__name__", "")
        if name in ("pow", "power"):
            return self._power(*arguments)
        if name == "interp" and all(map(np.ndim, rows := [*map(self._constant, arguments[1:])])):
            arrays = ", ".join(map(self._printer.array, rows))
            return f"interpolate({self._number(arguments[0])}, {arrays}, {len(rows[0])})"
        if name not in _CALLS:
            raise UnprintableError(ast.unparse(node))
        numbers = [*map(self._number, arguments)]
        while name in ("min", "max") and len(numbers) > 2:
            numbers[:2] = [f"{_CALLS[name]}({numbers[0]}, {numbers[1]})"]
        return f"{_CALLS[name]}({', '.join(numbers)})"

    def _helper_call(self, helper, node):
        named = {keyword.arg: self._number(keyword.value) for keyword in node.keywords}
        bound = inspect.signature(helper).bind(*map(self._number, node.args), **named)
        bound.apply_defaults()
        numbers = (it if isinstance(it, str) else literal(it) for it in bound.arguments.values())
        return f"{self._printer.function(helper)}({', '.join(numbers)})"

    def _power(self, base, exponent):
        power, base = self._constant(exponent), self._number(base)
        if power in range(-8, 9):  # gcc makes products of it
            return f"__builtin_powi({base}, {int(power)})"
        return f"sqrt({base})" if power == 0.5 else f"pow({base}, {self._number(exponent)})"

    def _constant(self, node):
        """Its value, if it depends on no variable; or else None."""
        if any(isinstance(it, ast.Name) and it.id in self.variables for it in ast.walk(node)):
            return None
        return eval(ast.unparse(node), self._globals)
