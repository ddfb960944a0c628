"""Arrays that are adjacent to an inaccessible guard page, so that an out-of-bounds access crashes the tests."""

import ctypes
import itertools
import mmap
import sys

import numpy as np

_PROT_NONE = 0
_GUARDED_CONSTRUCTORS = ("zeros", "empty", "array", "arange")

# Most arrays end at a guard page, and the others start at one. The period is prime, so that a test with a fixed
# number of allocations does not always guard the same end of an array.
_IS_START_GUARDED = itertools.cycle([False, False, True, False, False, False, True])


def copy_to_guarded_memory(array):
    """Return a copy of `array` that starts or ends at a guard page. On Windows, or for None, return `array`."""
    if array is None or sys.platform == "win32":
        return array
    page_size = mmap.PAGESIZE
    data_size = -(-array.nbytes // page_size) * page_size
    memory = np.frombuffer(mmap.mmap(-1, data_size + 2 * page_size), np.uint8)
    for guard_offset in (0, page_size + data_size):
        status = ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + guard_offset), page_size, _PROT_NONE)
        assert status == 0
    offset = page_size if next(_IS_START_GUARDED) else page_size + data_size - array.nbytes
    guarded_array = np.ndarray(array.shape, array.dtype, memory, offset)
    guarded_array[...] = array
    return guarded_array


class _GuardedNumPy:
    """A replacement for the `numpy` module, whose array constructors allocate guarded memory."""

    def __getattr__(self, name):
        attribute = getattr(np, name)
        if name in _GUARDED_CONSTRUCTORS:
            return lambda *arguments, **options: copy_to_guarded_memory(attribute(*arguments, **options))
        return attribute


NUMPY = _GuardedNumPy()
