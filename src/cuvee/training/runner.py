"""Running a fit's work within a time limit, on this process's threads or on the user's Executor."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeAlias

from cuvee.errors import CuveeError
from cuvee.training.executors import RemoteExecutor
from cuvee.utils.clock import read_clock
from cuvee.utils.progress import ProgressBar

Job: TypeAlias = Callable[[], Any]
"""A unit of work that always runs in this process."""
Task: TypeAlias = Callable[[Any, "Runner"], Any]
"""A unit of work that may run on an executor. It receives the data that all tasks share, and a runner."""

THREAD_NAME_PREFIX = "cuvee-member"
_POLL_INTERVAL_SECONDS = 1.0  # between checks that an executor still works


@dataclass(frozen=True)
class Runner:
    """The threads, the deadline and the fraction of the progress bar that are allocated to a part of a fit."""

    thread_count: int = 1
    deadline: float = math.inf
    """In seconds, on the clock of `read_clock`."""
    cancel_event: threading.Event = field(default_factory=threading.Event)
    progress_bar: ProgressBar | None = None
    progress_fraction: float = 1.0
    thread_pool: ThreadPoolExecutor | None = None
    remote_executor: RemoteExecutor | None = None

    def get_remaining_seconds(self) -> float:
        return max(self.deadline - read_clock(), 0.0)

    def should_stop(self) -> bool:
        """Return whether the fit was cancelled or the deadline has passed."""
        return self.cancel_event.is_set() or not self.get_remaining_seconds()

    def split_budget(self, time_fraction: float = 1.0, progress_fraction: float = 1.0) -> "Runner":
        """Return a runner with `time_fraction` of the remaining time and `progress_fraction` of the progress."""
        deadline = read_clock() + time_fraction * self.get_remaining_seconds()
        return replace(self, deadline=deadline, progress_fraction=self.progress_fraction * progress_fraction)

    def advance_progress(self, fraction: float) -> None:
        """Report that a further `fraction` of this runner's work is complete."""
        if self.progress_bar is not None:
            self.progress_bar.advance(fraction * self.progress_fraction)

    def get_worker_count(self) -> int:
        """Return the number of tasks that are known to run concurrently."""
        if self.remote_executor is None or self.remote_executor.has_failed:
            return self.thread_count
        return self.remote_executor.get_thread_count()

    def limit_model_count(self, model_count: int, affordable_round_count: float) -> int:
        """Reduce `model_count` to the models of `affordable_round_count` complete rounds, or of one round at least.

        A round trains one model on each thread. `affordable_round_count` is infinite if there is no time limit.
        """
        round_count = max(int(min(affordable_round_count, model_count)), 1)
        return min(model_count, round_count * self.thread_count)

    def run_local_jobs(self, jobs: Iterable[Job]) -> list[Any]:
        """Run `jobs` on this process's threads, and return their results in order.

        The calling thread is one of the workers, which saves waking a thread for each round of short jobs.
        """
        indexed_jobs = list(enumerate(jobs))
        results = [None] * len(indexed_jobs)
        worker_count = max(min(self.thread_count, len(indexed_jobs)), 1)
        queue: SimpleQueue[tuple[int, Job] | None] = SimpleQueue()
        for indexed_job in indexed_jobs:
            queue.put(indexed_job)
        for _ in range(worker_count):
            queue.put(None)  # the sentinel that stops one worker

        def drain_queue() -> None:
            for index, job in iter(queue.get, None):
                results[index] = job()

        futures = []
        if self.thread_pool is not None:
            futures = [self.thread_pool.submit(drain_queue) for _ in range(worker_count - 1)]
        drain_queue()
        for future in futures:
            future.result()
        return results

    def run_tasks(self, tasks: Sequence[Task], shared_data: Any, local_jobs: Sequence[Job] = ()) -> list[Any]:
        """Return the results of `local_jobs` and then of `tasks`, which run on the executor if there is one."""
        if self.remote_executor is not None and not self.remote_executor.has_failed:
            return self._run_tasks_remotely(tasks, shared_data, local_jobs)
        task_runner = replace(self, progress_fraction=self.progress_fraction / max(len(tasks), 1))
        if not local_jobs:
            # The tasks differ too much in duration to take one thread each, so they use all the threads in turn.
            return [task(shared_data, task_runner) for task in tasks]
        single_thread_runner = replace(task_runner, thread_count=1)
        task_jobs = [partial(task, shared_data, single_thread_runner) for task in tasks]
        return self.run_local_jobs([*local_jobs, *task_jobs])

    def _run_tasks_remotely(self, tasks: Sequence[Task], shared_data: Any, local_jobs: Sequence[Job]) -> list[Any]:
        queue = TaskQueue(self, shared_data)
        for index, task in enumerate(tasks):
            queue.submit(index, task)
        job_results = self.run_local_jobs(local_jobs)
        task_results = dict(queue.wait_for_result() for _ in tasks)
        if tasks:
            self.advance_progress(1)
        return job_results + [task_results[index] for index in range(len(tasks))]


@contextmanager
def open_runner(
    thread_count: int, time_limit: float | None, progress_bar: ProgressBar, executor: Executor | None
) -> Iterator[Runner]:
    """Yield a runner whose deadline is in `time_limit` seconds.

    Its threads are shut down when the block ends, so that none remains to break a later fork.
    """
    if executor is not None and not isinstance(executor, Executor):
        raise CuveeError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}."
            " For Dask, pass client.get_executor()."
        )
    with progress_bar, ExitStack() as exit_stack:
        thread_pool = ThreadPoolExecutor(thread_count, THREAD_NAME_PREFIX)
        exit_stack.callback(thread_pool.shutdown, cancel_futures=True)
        remote_executor = None if executor is None else RemoteExecutor(executor, exit_stack)
        cancel_event = threading.Event()
        exit_stack.callback(cancel_event.set)  # registered last, so that it is set before the threads are joined
        yield Runner(
            thread_count=thread_count,
            deadline=read_clock() + (time_limit or math.inf),
            cancel_event=cancel_event,
            progress_bar=progress_bar,
            thread_pool=thread_pool,
            remote_executor=remote_executor,
        )


class TaskQueue:
    """Single-threaded tasks in progress. They run in this process if there is no executor, or once it has failed."""

    def __init__(self, runner: Runner, shared_data: Any) -> None:
        self._runner = runner
        self._shared_data = shared_data
        self._pending: dict[Future[Any], tuple[Any, Task]] = {}

    def __len__(self) -> int:
        """Return the number of tasks whose results have not been collected."""
        return len(self._pending)

    def submit(self, key: Any, task: Task) -> None:
        """Start `task`. `wait_for_result` returns `key` with its result."""
        runner = self._runner
        future = None
        if runner.remote_executor is not None:
            wall_clock_deadline = time.time() + runner.get_remaining_seconds()  # the only clock that machines share
            remote_task = partial(_run_remote_task, task, wall_clock_deadline)
            future = runner.remote_executor.submit(remote_task, self._shared_data, runner.cancel_event)
        if future is None:
            assert runner.thread_pool is not None
            task_runner = Runner(deadline=runner.deadline, cancel_event=runner.cancel_event)
            future = runner.thread_pool.submit(task, self._shared_data, task_runner)
        self._pending[future] = key, task

    def wait_for_result(self) -> tuple[Any, Any]:
        """Return the key and the result of the next task to finish. Resubmit any tasks that the executor loses."""
        remote_executor = self._runner.remote_executor
        while True:
            finished_futures = wait(self._pending, _POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done
            finished_future = next(iter(finished_futures), None)
            lost_futures = []
            if remote_executor is not None:
                lost_futures = remote_executor.find_lost_futures(self._pending, finished_future, self._runner.deadline)
            for future in lost_futures:
                key, task = self._pending.pop(future)
                self.submit(key, task)
            if finished_future is not None and not lost_futures:
                key, _ = self._pending.pop(finished_future)
                return key, finished_future.result()


def _run_remote_task(
    task: Task, wall_clock_deadline: float, shared_data: Any, cancel_event: threading.Event | None = None
) -> Any:
    """Run `task` on an executor's worker, with the deadline converted to that worker's clock."""
    deadline = read_clock() + wall_clock_deadline - time.time()
    return task(shared_data, Runner(deadline=deadline, cancel_event=cancel_event or threading.Event()))
