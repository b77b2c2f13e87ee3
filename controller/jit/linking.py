"""How one kernel calls another.

Numba gives each callee wrappers for Python and C, optimises it with all that it calls, and emits
its machine code, so the innermost are compiled again at every level. Here that is done once, for
the kernel that Python calls. A large kernel is not inlined: all its callers share its machine code.
"""

import copy
from collections.abc import Callable
from functools import cached_property, partial
from importlib import import_module
from typing import Any

from llvmlite import binding
from numba.core import compiler, event, sigutils, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import make_concrete_template

_shared_symbols: set[str] = set()


class _Inlined(JITCodeLibrary):
    """Code that is only ever linked into its callers.

    It keeps the passes for single functions: without them the general loop is a tenth slower.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Flat(JITCodeLibrary):
    """Code that is inlined, unrolled and in vector form already.

    One run of LLVM's passes makes it as fast as Numba's three do, in a sixth less time.
    """

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        builder = self._codegen._pass_builder(opt=2, loop_vectorize=False, slp_vectorize=False)
        builder.getModulePassManager().run(self._final_module, builder)


def optimise_once(context: Any) -> None:
    """For the kernel that Numba is emitting now."""
    context.active_code_library.__class__ = _Flat


class Kernel(CPUDispatcher):
    shared_signature: Any = None  # with one, callers link to the machine code for those types
    _compiler: Any

    def compile(self, sig: Any) -> Any:
        """While a first call waited for the lock, another thread may have compiled it and then
        disabled compiling. Numba would raise."""
        with global_compiler_lock:
            known = self.overloads.get(sigutils.normalize_signature(sig)[0])
            return known.entry_point if known else super().compile(sig)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba asks this when it types a call."""
        parameters, given = self._compiler.fold_argument_types(args, kws)
        kinds = tuple(map(types.unliteral, given))  # or each constant would have its own copy
        signature = (self.shared if self.shared_signature else self._inlined(kinds)).signature
        name = self.py_func.__name__
        return make_concrete_template(name, name, [signature]), parameters, given, {}

    def get_overload(self, sig: Any) -> Any:
        """Numba asks this when it emits a call: the key under which it finds the callee."""
        return (self.shared if self.shared_signature else self._inlined(tuple(sig))).fndesc

    @cached_property
    def shared(self) -> Any:
        """Its machine code, under a symbol that is the same in every process."""
        self.compile(self.shared_signature)
        result = self.overloads[self.shared_signature.args]
        description = copy.copy(result.fndesc)
        description.mangled_name = f"{self.py_func.__module__}.{self.py_func.__name__}"
        address = result.library.get_pointer_to_function(result.fndesc.mangled_name)
        binding.add_symbol(description.mangled_name, address)
        _shared_symbols.add(description.mangled_name)
        self.targetctx.insert_user_function(description, description)
        return result._replace(fndesc=description)

    @cached_property
    def _callees(self) -> dict[tuple[Any, ...], Any]:
        return {}

    def _inlined(self, kinds: tuple[Any, ...]) -> Any:
        if kinds not in self._callees:
            context: Any = self.targetctx
            flags: Any = compiler.Flags()
            self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
            # Inlining lets LLVM drop unused array fields: it halves a step's time.
            flags.forceinline = True
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            library = _Inlined(context.codegen(), self.py_func.__qualname__)
            with event.trigger_event("numba:compile", data={"dispatcher": self, "args": kinds}):
                result = compiler.compile_extra(
                    self.typingctx, context, self.py_func, kinds, None, flags, {}, library
                )
            context.insert_user_function(result.fndesc, result.fndesc, [library])
            self._callees[kinds] = result
        return self._callees[kinds]


def loaders_for(library: Any) -> list[Callable[[], Any]]:
    """What must be called before its machine code is taken from the cache, so that it links."""
    called = _shared_symbols & {function.name for function in library._final_module.functions}
    return [partial(_load, symbol) for symbol in sorted(called)]


def _load(symbol: str) -> Any:
    module, _, name = symbol.rpartition(".")
    return getattr(import_module(module), name).shared
