"""A spin barrier that synchronizes the threads of one batch without returning to Python."""

import ctypes
import sys
from typing import Any

from llvmlite import binding
from numba import types

from cuvee.engine.simd.jit import jit_internal
from cuvee.engine.simd.tiles import INT32, INT64, emit_call, intrinsic
from cuvee.utils.arrays import IndexArray

# A barrier is a zeroed int64 array with these elements.
ARRIVAL_COUNT = 0  # never reset
IS_ABORTED = 1
BARRIER_SIZE = 2

_MAX_SPIN_COUNT = 20_000  # before a waiting thread starts to yield its core
_YIELD_SYMBOL = "cuvee_yield_thread"

if sys.platform == "win32":
    _yield_function = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_function = ctypes.CDLL(None).sched_yield
binding.add_symbol(_YIELD_SYMBOL, ctypes.cast(_yield_function, ctypes.c_void_p).value)


def _emit_element_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def _atomic_increment(typing_context: Any, array: Any, index: Any) -> Any:
    """Add 1 to array[index] atomically, and return its previous value."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", _emit_element_pointer(context, builder, array, *values), INT64(1), "acq_rel")

    return types.int64(array, types.int64), lower


@intrinsic
def _atomic_load(typing_context: Any, array: Any, index: Any) -> Any:
    """Return array[index], with acquire ordering."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_emit_element_pointer(context, builder, array, *values), "acquire", align=8)

    return types.int64(array, types.int64), lower


@intrinsic
def _yield_thread(typing_context: Any) -> Any:
    """Let the operating system run another thread on this core."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_call(builder, _YIELD_SYMBOL, INT32, [])

    return types.void(), lower


@jit_internal
def wait_at_barrier(barrier: IndexArray, thread_count: int) -> None:
    """Return when `thread_count` threads have arrived at `barrier`, or when it is aborted."""
    release_count = (_atomic_increment(barrier, ARRIVAL_COUNT) // thread_count + 1) * thread_count
    spin_count = 0
    while _atomic_load(barrier, ARRIVAL_COUNT) < release_count and not _atomic_load(barrier, IS_ABORTED):
        spin_count += 1
        if spin_count > _MAX_SPIN_COUNT:  # the late thread may be waiting for this core
            _yield_thread()
