"""The `kernel` decorator: Numba, compiled on first use and cached where no edit can hide."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import numba
import platformdirs
from numba.core import config, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher

from .cache_file import KernelCache
from .linking import Kernel
from .struct import numba_type

Function = TypeVar("Function", bound=Callable[..., Any])
_numba_config: Any = config  # its settings are made at run time
_fixed: set[Any] = set()

if _numba_config.DISABLE_JIT:
    raise SystemExit("error: rigloop's kernels must be compiled, so unset NUMBA_DISABLE_JIT")


def kernel(function: Function, is_cached: bool = True, is_inlined: bool = True) -> Function:
    """Compile `function`, which must be annotated in full and must not allocate.

    If it is not inlined, all its callers share one copy, for the annotated types.
    """
    # Without Numba's runtime there are no reference counts at all.
    options = {"nopython": True, "error_model": "numpy", "nogil": True, "_nrt": False}
    dispatcher: Any = Kernel(function, targetoptions=options)
    if not is_inlined:
        dispatcher.shared_signature = signature_of(function)
    folder = cache_folder(".".join(function.__module__.split(".")[:2]))
    if is_cached and folder is not None:
        # Numba reads this setting once, here. The user's own Numba code keeps its own cache.
        users_folder, _numba_config.CACHE_DIR = _numba_config.CACHE_DIR, str(folder)
        try:
            dispatcher._cache = KernelCache(function)
        finally:
            _numba_config.CACHE_DIR = users_folder
    return dispatcher


def compiled(function: Function) -> Function:
    """Compile a kernel now, for its annotated types and no others.

    A kernel that takes other kernels needs this: only then are they passed as plain function
    pointers, so that one cached loop serves every plant and learner.
    """
    dispatcher: Any = function
    if dispatcher not in _fixed:
        with global_compiler_lock:
            if dispatcher not in _fixed:
                signature = signature_of(dispatcher.py_func)
                dispatcher.compile(signature)
                dispatcher.disable_compile()
                # Numba looks up its address, slowly and under a lock, each time that it is passed.
                result = dispatcher.get_compile_result(signature)
                dispatcher.get_compile_result = lambda _: result
                result.library.get_pointer_to_function = cache(
                    result.library.get_pointer_to_function
                )
                _fixed.add(dispatcher)
    return function


def entry_point(function: Function) -> Function:
    """A kernel without the check of its arguments' types, which is slow if they are kernels."""
    dispatcher: Any = compiled(function)
    return dispatcher.get_compile_result(None).entry_point


def source_of(function: Any) -> Any:
    """The Python function that a compiled one was made from. Anything else is itself."""
    return getattr(function, "source", function.py_func) if is_kernel(function) else function


def cached_name(function: Any) -> str | None:
    """It changes with any source that the kernel can call. None if that is not known."""
    folder, source = function.stats.cache_path, function.py_func
    return folder and f"{folder} {source.__module__} {source.__qualname__}"


def is_kernel(function: object) -> bool:
    return isinstance(function, Dispatcher)


def signature_of(function: Callable[..., Any]) -> Any:
    """The Numba signature that a plain function's annotations state."""
    *arguments, result = map(_argument_type, function.__annotations__.values())
    return result(*arguments)


def _argument_type(annotation: Any) -> Any:
    if annotation is None or annotation is type(None):
        return types.void
    if annotation is bool:
        return types.boolean
    if get_origin(annotation) is Callable:
        arguments, result = get_args(annotation)
        return types.FunctionType(_argument_type(result)(*map(_argument_type, arguments)))
    if get_origin(annotation) is tuple and ... in get_args(annotation):
        # Each length is compiled when it is called for. A pair stands for them all.
        return types.UniTuple(_argument_type(get_args(annotation)[0]), 2)
    if get_origin(annotation) is tuple:
        return types.Tuple([_argument_type(item) for item in get_args(annotation)])
    return numba_type(annotation)


@cache
def _digest_of_source(root: Path) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(root.rglob("*.py"))))).digest()


@cache
def cache_folder(package: str) -> Path | None:
    """A folder named after all the source that `package`'s kernels can call, if one is writable.

    Numba notices an edit to a kernel's own file only, and would keep the old callee.
    """
    if not package.startswith("rigloop."):
        return None
    digest = hashlib.sha256(numba.__version__.encode())
    for root in sorted({Path(__file__).parents[1], Path(sys.modules[package].__path__[0])}):
        digest.update(_digest_of_source(root))
    base = _numba_config.CACHE_DIR or platformdirs.user_cache_dir()
    folder = Path(base, "rigloop", digest.hexdigest()[:16])
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None
