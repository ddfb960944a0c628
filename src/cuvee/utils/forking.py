"""Detecting a forked child in which polars would deadlock.

A child inherits polars' thread pools without their threads, if the parent had started them. polars does not
report whether it had, so a child detects it by running a small query in a background thread.
"""

import functools
import os
import sys
import threading
from typing import Any

from cuvee.errors import CuveeError

_PROBE_TIMEOUT_SECONDS = 2.0
_IMPORTING_PROCESS_ID = os.getpid()


def is_polars_usable() -> bool:
    """Return whether polars can run a query in this process. Only a forked child runs the probe."""
    return not _may_be_forked() or not _run_probe(os.getpid()).is_alive()


def check_polars_usable() -> None:
    """Raise CuveeError if polars would deadlock in this process."""
    if not is_polars_usable():
        raise CuveeError(
            "This needs polars, which cannot run in a process that was forked after its parent had used polars."
            ' Start workers with multiprocessing.get_context("spawn"), or read tables only after the fork.'
        )


def check_source_usable(source: Any) -> None:
    """Raise CuveeError if `source` is a polars DataFrame or LazyFrame and converting it would deadlock."""
    polars = sys.modules.get("polars")
    if polars is not None and isinstance(source, polars.DataFrame | polars.LazyFrame):
        check_polars_usable()


def _may_be_forked() -> bool:
    """Return whether this process may be a forked child."""
    if os.getpid() != _IMPORTING_PROCESS_ID:
        return True
    # A worker of multiprocessing may have imported Cuvee only after the fork.
    if (multiprocessing := sys.modules.get("multiprocessing")) is None:
        return False
    return multiprocessing.parent_process() is not None and multiprocessing.get_start_method(allow_none=True) == "fork"


@functools.cache
def _run_probe(process_id: int) -> threading.Thread:
    """Run a query once per `process_id`, and return its thread, which is still alive if polars hangs."""
    import polars as pl

    def run_query() -> None:
        pl.read_csv(b"key\na\nb\n").lazy().unique().collect()

    thread = threading.Thread(target=run_query, name="cuvee-polars-probe", daemon=True)
    thread.start()
    thread.join(_PROBE_TIMEOUT_SECONDS)
    return thread
