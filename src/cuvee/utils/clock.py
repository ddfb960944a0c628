"""The clock that time limits and training durations are measured on. Tests inject one that does not depend on speed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_clock: Callable[[], float] = time.monotonic


def read_clock() -> float:
    """Return the seconds since an arbitrary instant. The value never decreases."""
    return _clock()


@contextmanager
def use_clock(clock: Callable[[], float]) -> Iterator[None]:
    """Make `read_clock` call `clock`, in every thread of this process, until the block ends."""
    global _clock
    previous = _clock
    _clock = clock
    try:
        yield
    finally:
        _clock = previous
