"""A user's Python file: running it afresh, compiling it, and pointing at the line of a fault."""

import dis
import importlib
import inspect
import linecache
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba
from numba.core.errors import NumbaWarning
from numba.extending import register_jitable

from ....controller import InputError
from ....controller.jit import Obstacle, is_kernel
from ....controller.support import unknown
from .._dependencies import data_read_by, forget_reads, modules_in, noting_reads
from . import library as library

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "boundscheck": True, "forceinline": True}
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_PLACE = re.compile(r'File "(?P<file>[^"\n]+)", line (?P<line>\d+)')
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
_REASON = re.compile(r"Failed in nopython mode pipeline.*\n\s*(?=(.+))")


class Source:
    """The file and the modules beside it. Each load runs them afresh, so no edit can hide."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._module = ModuleType(f"rigloop_plant_{path.stem}")
        self._module.__file__ = str(path)
        with self._own_imports() as modules, noting_reads():
            try:
                code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
                exec(code, vars(self._module))
            except (Exception, SystemExit) as error:
                failure = error
            else:
                failure = None
        self.neighbours = tuple(sorted({Path(str(item.__file__)) for item in modules} - {path}))
        self.data_files = data_read_by([path, *self.neighbours])
        forget_reads([path, *self.neighbours])
        self._files = {file.resolve() for file in (path, *self.neighbours)}
        if failure is not None:
            raise self.fault(failure)
        self._admitted: list[FunctionType] = []
        for module in (self._module, *modules):
            self._admit_helpers(vars(module))

    @property
    def functions(self) -> dict[str, FunctionType]:
        found = vars(self._module).items()
        return {name: item for name, item in found if self._is_own_function(item)}

    def function(self, name: str) -> FunctionType:
        if name not in self.functions:
            hint = unknown("function", name, self.functions) if self.functions else "it is empty"
            raise InputError(f"{self.path.name}: {hint}")
        return self.functions[name]

    def compiled(self, function: FunctionType) -> Any:
        """For arguments that are all floats. Raises InputError."""
        signature = (numba.float64,) * function.__code__.co_argcount
        try:
            with warnings.catch_warnings(action="ignore", category=NumbaWarning):
                return numba.njit(signature, **_OPTIONS)(function)
        except Exception as error:  # of many classes, some of them Python's own
            text = _COLOURS.sub("", str(error))
            reason = (_REASON.findall(text) or [text.strip().partition("\n")[0]])[-1]
            reason = reason.removesuffix(". Raised from None")
            indices = [(Path(item["file"] or ""), item["line"]) for item in _PLACE.finditer(text)]
            own = [(file, int(line)) for file, line in indices if file.resolve() in self._files]
            if undefined := _UNDEFINED.search(reason):  # for which Numba gives no line
                own = self._uses_of(undefined[1]) or own
            raise _error_at(
                *(own[0] if own else place_of(function)),
                f"Numba cannot compile this: {reason:.300}",
                "It takes numbers, tuples, NumPy arrays, math, and functions in your own files.",
            ) from None

    def fault(self, error: BaseException, circumstances: str = "") -> InputError:
        """An exception of the user's code, at the last of their lines that it passed."""
        if isinstance(error, SyntaxError) and error.filename:
            return _error_at(Path(error.filename), error.lineno or 1, f"SyntaxError: {error.msg}")
        frames = traceback.extract_tb(error.__traceback__)
        indices = [(Path(frame.filename), frame.lineno or 1) for frame in frames]
        # A neighbour whose import failed is not listed.
        own = [
            (file, line)
            for file, line in indices
            if file.resolve() in self._files or file.parent == self.path.parent
        ]
        what = f"{type(error).__name__}: {error}".removesuffix(": ")
        if not own:
            return InputError(f"{self.path.name}: {what}")
        return _error_at(*own[-1], what, circumstances)

    def described(self, obstacle: Obstacle, function: FunctionType) -> str:
        """At the last of the user's lines that led to it."""
        cause, place = obstacle.cause, place_of(function)
        for code, line in obstacle.places:
            if Path(code.co_filename).resolve() in self._files:
                place = Path(code.co_filename), line
                break
            cause = f"this call of {code.co_name.lstrip('_')}"
        return str(_error_at(*place, f"{cause} keeps {function.__name__} out of vector lanes"))

    def _uses_of(self, name: str) -> list[tuple[Path, int]]:
        return [
            (Path(function.__code__.co_filename), step.positions.lineno or 1)
            for function in self._admitted
            for step in dis.get_instructions(function)
            if step.positions and (step.opname, step.argval) == ("LOAD_GLOBAL", name)
            if name not in function.__globals__
        ]

    def _is_own_function(self, item: object) -> bool:
        return inspect.isfunction(item) and Path(item.__code__.co_filename).resolve() in self._files

    def _admit_helpers(self, names: dict[str, Any]) -> None:
        """Compiled code may call any of the user's functions, but never a cached form of it."""
        for name, item in names.items():
            function = item.py_func if is_kernel(item) else item
            if self._is_own_function(function):
                names[name] = function
                if function not in self._admitted:
                    self._admitted.append(function)
                    register_jitable(**_OPTIONS)(function)

    @contextmanager
    def _own_imports(self) -> Iterator[list[ModuleType]]:
        """Modules beside the file are imported anew, listed, and then forgotten."""
        folder = self.path.parent

        def take_own_modules() -> dict[str, ModuleType]:
            return {name: sys.modules.pop(name) for name in modules_in(folder)}

        earlier, wrote_no_bytecode, imported = take_own_modules(), sys.dont_write_bytecode, []
        sys.path.insert(0, str(folder))
        sys.dont_write_bytecode = True
        sys.modules[self._module.__name__] = self._module  # a dataclass looks for it there
        importlib.invalidate_caches()
        try:
            yield imported
        finally:
            sys.path.remove(str(folder))
            sys.dont_write_bytecode = wrote_no_bytecode
            imported += take_own_modules().values()
            sys.modules.update(earlier)


def place_of(function: Callable[..., Any]) -> tuple[Path, int]:
    return Path(function.__code__.co_filename), function.__code__.co_firstlineno


def error_in(function: Callable[..., Any], what: str, after: str = "") -> InputError:
    return _error_at(*place_of(function), f"{function.__name__} {what}", after)


def _error_at(file: Path, line: int, what: str, after: str = "") -> InputError:
    linecache.clearcache()
    text = linecache.getline(str(file), line).strip()
    lines = [f"{file.name}, line {line}: {what}", text and f"    {text}", after]
    return InputError("\n".join(filter(None, lines)))
