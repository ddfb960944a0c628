"""The conversion of `n_jobs` to a thread count."""

import os

from cuvee.errors import CuveeError


def resolve_thread_count(n_jobs: int | None) -> int:
    """Return the thread count for `n_jobs`: None is one thread, -1 is every core, -2 all but one, and so on."""
    if n_jobs is None:
        return 1
    if n_jobs == 0:
        raise CuveeError("n_jobs=0 means no threads at all. Use 1 for one thread, or -1 for every core.")
    if n_jobs > 0:
        return n_jobs
    import joblib  # imported lazily, because a small prediction never needs it

    core_count: int = joblib.cpu_count()
    thread_limit = os.environ.get("OMP_NUM_THREADS", "")  # joblib and Dask set it in their workers
    if thread_limit.isdecimal():
        core_count = min(core_count, int(thread_limit))
    return max(1, core_count + 1 + n_jobs)
