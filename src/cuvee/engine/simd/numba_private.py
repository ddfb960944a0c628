"""Every use of a name outside Numba's public interface. tests/test_private_names.py checks them."""

import pickle
from contextlib import suppress
from typing import Any

import numba
from llvmlite import binding
from numba.core import caching, cgutils, codegen, compiler
from numba.core.typing import templates

from cuvee.engine.simd import cache

__all__ = ["CALLEE_JIT_OPTIONS", "JIT_OPTIONS", "cgutils", "enable_disk_cache", "templates"]

# Kernels neither allocate nor raise, so they need no reference counting and no checks for division by zero.
JIT_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _CalleeLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A code library that holds a function only as LLVM IR, to be linked into the kernels that call it.

    Numba's default library optimizes a function and generates its machine code again for every function above it in
    the call graph, although only the kernel's copy runs.
    """

    _final_module: Any

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        module = self._get_module_for_linking()
        # Numba stores a pointer in each environment variable, so these symbols are the only ones that must exist.
        names = [variable.name for variable in module.global_variables if "NumbaEnv" in variable.name]
        stub_module = binding.parse_assembly("\n".join(f'@"{name}" = common global i8* null' for name in names))
        stub_module.triple = self._final_module.triple
        stub_module.data_layout = self._final_module.data_layout
        self._shared_module = module
        self._final_module = stub_module
        super()._finalize_final_module()


class _CalleeCompiler(compiler.Compiler):  # type: ignore[misc]
    """A compiler pipeline that writes to a `_CalleeLibrary`."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


CALLEE_JIT_OPTIONS = JIT_OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": _CalleeCompiler}
"""The options for a function that only compiled code calls."""


def enable_disk_cache(dispatcher: Any) -> None:
    """Make `dispatcher` load and save its compiled code through `cache.py`."""
    dispatcher._cache = _KernelCache(dispatcher.py_func.__qualname__)


class _KernelCache(caching.NullCache):  # type: ignore[misc]
    """A replacement for Numba's cache, which needs a writable directory and imports the whole compiler to load."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _format_key(self, signature: Any, code_generator: Any) -> str:
        return f"{tuple(signature)} {code_generator.magic_tuple()} {numba.__version__} {numba.config.OPT}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        key = self._format_key(signature, context.codegen())
        for content in cache.read_kernel_files(self._name, key):
            with suppress(EOFError, pickle.UnpicklingError):  # a truncated file counts as a cache miss
                return compiler.CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        key = self._format_key(signature, result.codegen)
        cache.write_kernel_file(self._name, key, numba.core.serialize.dumps(result._reduce()))
