"""The decorators that compile the engine's functions."""

import gc
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from cuvee.engine.simd.numba_private import CALLEE_JIT_OPTIONS, JIT_OPTIONS, enable_disk_cache
from cuvee.errors import CuveeError

Function = TypeVar("Function", bound=Callable[..., Any])

# The compiler allocates millions of objects. At the default threshold, garbage collection takes a tenth of its time.
_GC_THRESHOLD_WHILE_COMPILING = 500_000

_njit: Any = numba.njit

if numba.config.DISABLE_JIT:
    raise CuveeError("Cuvee's kernels use vector instructions, which Python cannot run. Unset NUMBA_DISABLE_JIT.")


def jit_internal(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, _njit(**CALLEE_JIT_OPTIONS)(function))


def jit_inline(function: Function) -> Function:
    """Compile a function that LLVM inlines into every caller, so that its vectors stay in registers."""
    return cast(Function, _njit(forceinline=True, **CALLEE_JIT_OPTIONS)(function))


def inline_ir(function: Function) -> Function:
    """Inline a function into its caller's Numba IR, before compilation.

    Numba generates the code of a callee again for every function above it in the call graph, so each thin wrapper of
    the matrix product would add seconds to the first run.
    """
    return cast(Function, _njit(inline="always", **JIT_OPTIONS)(function))


def jit_kernel(function: Function) -> Function:
    """Compile an entry point on its first call, cache it on disk, and run it without the GIL."""
    dispatcher = _njit(nogil=True, **JIT_OPTIONS)(function)
    enable_disk_cache(dispatcher)
    _compile_listener.kernels.append(dispatcher)
    return cast(Function, dispatcher)


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Raises the garbage collector's threshold while a kernel compiles, and explains the delay once per process.

    Numba compiles one kernel at a time, so one saved set of thresholds is enough.
    """

    def __init__(self) -> None:
        self.kernels: list[object] = []
        self._message_lock = threading.Lock()  # never released, so that only the first compilation prints
        self._saved_gc_thresholds = gc.get_threshold()

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"] not in self.kernels:
            return
        self._saved_gc_thresholds = gc.get_threshold()
        gc.set_threshold(_GC_THRESHOLD_WHILE_COMPILING)
        if self._message_lock.acquire(blocking=False):
            print("Cuvee is compiling its kernels for this processor. This takes a few seconds, once.", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        if event.data["dispatcher"] in self.kernels:
            gc.set_threshold(*self._saved_gc_thresholds)


_compile_listener = _CompileListener()
event.register("numba:compile", _compile_listener)
