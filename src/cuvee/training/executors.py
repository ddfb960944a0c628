"""An adapter for the user's Executor, which sends the tasks' shared data to each worker once and detects failures."""

import functools
import pickle
import tempfile
import threading
import uuid
import warnings
from collections.abc import Callable, Collection
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from cuvee.errors import CuveeError, warn
from cuvee.utils.clock import read_clock

_EMPTY_CLUSTER_TIMEOUT = 30.0  # seconds to wait for a lost worker's replacement
_GRACE_PERIOD_SECONDS = 5.0  # for a task to finish after the deadline


def get_dask_client(executor: Executor) -> tuple[Any, dict[str, Any]]:
    """Return a Dask executor's client and the options of `get_executor`, or (None, {}) for any other executor.

    This is the only use of Dask's private names. It has no public accessor for these two.
    """
    if any(base_class.__module__ == "distributed.cfexecutor" for base_class in type(executor).__mro__):
        return vars(executor)["_client"], vars(executor)["_kwargs"]
    return None, {}


class RemoteExecutor:
    """A wrapper of `executor`. When `exit_stack` closes, its tasks are cancelled and its temporary files deleted."""

    def __init__(self, executor: Executor, exit_stack: ExitStack) -> None:
        self._executor = executor
        self._exit_stack = exit_stack
        self._dask_client, self._dask_options = get_dask_client(executor)
        self._futures: set[Future[Any]] = set()
        self._shared_data: Any = None
        self._shared_data_handle: Any = None
        self._last_worker_seen_time = read_clock()
        self.has_failed = False
        exit_stack.callback(self._cancel_futures)

    def get_thread_count(self) -> int:
        """Return the number of worker threads, which is known only for Dask and is otherwise assumed to be 1."""
        if self._dask_client is None:
            return 1
        return max(self._count_cluster_threads(), 1)

    def submit(
        self, function: Callable[..., Any], shared_data: Any, cancel_event: threading.Event
    ) -> Future[Any] | None:
        """Schedule `function(shared_data)`, or return None if the executor has failed or rejects it.

        On a thread pool, which shares this process's memory, `function` also receives `cancel_event`.
        """
        if self.has_failed:
            return None
        try:
            if isinstance(self._executor, ThreadPoolExecutor):
                future = self._executor.submit(function, shared_data, cancel_event)
            else:
                if shared_data is not self._shared_data:
                    self._shared_data_handle = self._publish_data(shared_data)
                    self._shared_data = shared_data
                future = self._executor.submit(_call_with_shared_data, function, self._shared_data_handle)
        except Exception as error:  # the exception types for a broken or closed executor depend on its class
            self._mark_failed(repr(error))
            return None
        self._futures.add(future)
        return future

    def find_lost_futures(
        self, pending_futures: Collection[Future[Any]], finished_future: Future[Any] | None, deadline: float
    ) -> list[Future[Any]]:
        """Check for a failure of the executor, and return those of `pending_futures` that must be rerun locally.

        `finished_future` has just finished, or is None if a poll timed out.
        """
        if finished_future is None:
            if not self.has_failed:
                self._check_liveness(deadline)
        elif finished_future in self._futures:
            self._check_finished_future(finished_future)
        if not self.has_failed:
            return []
        remote_futures = [future for future in pending_futures if future in self._futures]
        return [future for future in remote_futures if future.cancel() or not future.done() or future.exception()]

    def _check_liveness(self, deadline: float) -> None:
        """Mark the executor as failed if it is closed, has had no worker for too long, or has overrun `deadline`."""
        if self._dask_client is not None and self._dask_client.status == "closed":
            self._mark_failed("its client is closed")
            return
        if self._has_workers():
            self._last_worker_seen_time = read_clock()
        if read_clock() > min(self._last_worker_seen_time + _EMPTY_CLUSTER_TIMEOUT, deadline + _GRACE_PERIOD_SECONDS):
            self._mark_failed("it has overrun the time limit" if read_clock() > deadline else "it has no workers")

    def _has_workers(self) -> bool:
        """Return whether some worker is allowed to run the tasks. Only Dask can report that none is."""
        if self._dask_client is None:
            return True
        # The shared data is submitted with the tasks' options, so a worker that holds it is an allowed one.
        return self._shared_data_handle.status == "finished" or self._count_cluster_threads() > 0

    def _check_finished_future(self, future: Future[Any]) -> None:
        """Mark the executor as failed if `future` was cancelled, or raised anything but a CuveeError."""
        failure = "a task was cancelled" if future.cancelled() else future.exception()
        if failure and not isinstance(failure, CuveeError):
            self._mark_failed(repr(failure))
        else:
            self._futures.remove(future)

    def _publish_data(self, shared_data: Any) -> Any:
        """Make `shared_data` available to the workers, and return its handle: a Dask future or a file path."""
        pickled_data = pickle.dumps(shared_data, pickle.HIGHEST_PROTOCOL)
        if self._dask_client is not None:
            # Unlike scattered data, a task's result is recomputed if every worker that holds it is lost.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                key = f"cuvee-data-{uuid.uuid4().hex}"
                return self._dask_client.submit(pickle.loads, pickled_data, key=key, **self._dask_options)
        directory = self._exit_stack.enter_context(tempfile.TemporaryDirectory(prefix="cuvee-"))
        path = Path(directory, "data")
        path.write_bytes(pickled_data)
        return path

    def _count_cluster_threads(self) -> int:
        """Count the threads of the Dask workers that the executor's options allow."""
        try:
            workers = self._dask_client.scheduler_info(n_workers=-1).get("workers", {})  # absent without a scheduler
        except (OSError, RuntimeError):
            return 0
        return sum(
            worker["nthreads"]
            for address, worker in workers.items()
            if _is_worker_allowed(address, worker, self._dask_options)
        )

    def _mark_failed(self, cause: str) -> None:
        """Set `has_failed`, with a warning the first time."""
        if not self.has_failed:
            warn(f"The executor failed ({cause}), so the work continues in this process.", UserWarning)
        self.has_failed = True

    def _cancel_futures(self) -> None:
        for future in self._futures:
            future.cancel()


def _is_worker_allowed(address: str, worker: dict[str, Any], options: dict[str, Any]) -> bool:
    """Check a Dask worker against the `workers`, `allow_other_workers` and `resources` of `get_executor`."""
    if options.get("allow_other_workers"):
        return True
    required_resources = options.get("resources") or {}
    if any(worker["resources"].get(name, 0) < amount for name, amount in required_resources.items()):
        return False
    requested_workers = options.get("workers")
    if isinstance(requested_workers, str | int):
        requested_workers = [requested_workers]
    aliases = {address, address.partition("://")[2], worker["name"], worker["host"]}
    return not requested_workers or not aliases.isdisjoint(requested_workers)


def _call_with_shared_data(function: Callable[[Any], Any], handle: Any) -> Any:
    """Call `function` on a worker. `handle` is a file path, or the data itself once Dask has resolved its future."""
    return function(_load_shared_data(handle) if isinstance(handle, Path) else handle)


@functools.lru_cache(maxsize=1)
def _load_shared_data(path: Path) -> Any:
    return pickle.loads(path.read_bytes())
