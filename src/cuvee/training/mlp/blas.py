"""Temporarily limiting BLAS to one thread."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

_get_controller = functools.cache(ThreadpoolController)
_lock = threading.Lock()
_limiter_references: list[Any] = []  # the same limiter, once for each open block


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread until the block ends.

    The setting is process-wide, so concurrent blocks share one limit, and the last to end restores the original.
    """
    with _lock:
        limiter = _limiter_references[0] if _limiter_references else _get_controller().limit(limits=1, user_api="blas")
        _limiter_references.append(limiter)
    try:
        yield
    finally:
        with _lock:
            _limiter_references.pop()
            if not _limiter_references:
                limiter.restore_original_limits()
