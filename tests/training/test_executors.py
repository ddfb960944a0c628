"""Fits and searches on executors: pools, and real Dask clusters on the loopback interface."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from distributed import Client, LocalCluster, Scheduler, SpecCluster, Worker, get_task_stream

import cuvee
from cuvee.estimators.tuning.checkpoint import Checkpoint
from cuvee.training.executors import RemoteExecutor
from cuvee.training.runner import TaskQueue
from cuvee.utils.clock import use_clock
from tests.support.clock import TickingClock
from tests.support.commands import run_fit
from tests.support.models import make_regressor
from tests.support.samples import SHOPS, TARGETS
from tests.support.training_problems import make_sine_samples

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
TRIAL_COUNT = 25
CHECKPOINT_TIMEOUT_SECONDS = 600


@pytest.fixture(scope="module")
def client():
    """A client of two worker processes."""
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def mixed_client():
    """A client of two in-process workers: `small` has one thread, and `large` has two and a resource."""
    workers = {
        "small": {"cls": Worker, "options": {"nthreads": 1, **LOOPBACK}},
        "large": {"cls": Worker, "options": {"nthreads": 2, "resources": {"license": 2}, **LOOPBACK}},
    }
    with (
        SpecCluster(workers, {"cls": Scheduler, "options": LOOPBACK}) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def fast_clock():
    """A clock on which the 30-second timeout of an empty cluster passes in two readings, but not in one."""
    with use_clock(TickingClock(tick_seconds=20)):
        yield


@pytest.fixture(scope="module")
def local_search():
    return run_search()


def run_search(executor=None, checkpoint=None):
    estimator = make_regressor(effort="fast")
    return cuvee.tune(estimator, SHOPS, TARGETS["sales"], TRIAL_COUNT, executor=executor, checkpoint=checkpoint)


def train_and_predict(executor=None, trial_count=None):
    """Fit a small ensemble, or tune it if `trial_count` is set, and return its predictions."""
    estimator = make_regressor(learners="network", members=2, epochs=4, n_jobs=1)
    if trial_count:
        return cuvee.tune(estimator, SHOPS, TARGETS["sales"], trial_count, executor=executor).predict(SHOPS)
    return estimator.fit(SHOPS, TARGETS["sales"], executor=executor).predict(SHOPS)


def get_worker_addresses(client):
    return {worker["name"]: address for address, worker in client.scheduler_info()["workers"].items()}


def get_executor_failures(warning_records):
    return [str(record.message) for record in warning_records if "executor failed" in str(record.message)]


def wait_for_saved_trials(directory, trial_count, process):
    deadline = time.monotonic() + CHECKPOINT_TIMEOUT_SECONDS
    while len(list(directory.rglob("*.trial"))) < trial_count:
        assert process.poll() is None, f"the command ended before it saved {trial_count} trials"
        assert time.monotonic() < deadline, f"the command did not save {trial_count} trials"
        time.sleep(0.005)


def test_fit_on_a_process_pool_is_identical_to_a_local_fit():
    train, test = make_sine_samples(seed=0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        remote = make_regressor(effort="best").fit(train.X[:300], train.y[:300], executor=executor)
    local = make_regressor(effort="best").fit(train.X[:300], train.y[:300])
    np.testing.assert_array_equal(remote.predict_interval(test.X), local.predict_interval(test.X))


def test_killed_worker_does_not_change_the_search(client, local_search, monkeypatch, tmp_path, recwarn):
    worker_pid = next(iter(client.run(os.getpid).values()))
    save_trial = Checkpoint.save_trial
    saved_count = 0

    def save_trial_and_kill_worker(checkpoint, *arguments, **keywords):
        nonlocal saved_count
        save_trial(checkpoint, *arguments, **keywords)
        saved_count += 1
        if saved_count == 3:
            os.kill(worker_pid, signal.SIGKILL)

    monkeypatch.setattr(Checkpoint, "save_trial", save_trial_and_kill_worker)
    model = run_search(client.get_executor(), checkpoint=tmp_path)
    assert saved_count > 3
    np.testing.assert_array_equal(model.predict(SHOPS), local_search.predict(SHOPS))
    assert get_executor_failures(recwarn) == []


def test_killed_tune_command_resumes(client, tmp_path):
    SHOPS.with_columns(TARGETS["sales"]).write_csv(tmp_path / "shops.csv")
    options = f"--target sales --effort fast --trials 12 --cv 2 --out out --scheduler {client.scheduler.address}"
    command = [sys.executable, "-m", "cuvee", "tune", "shops.csv", *options.split()]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            wait_for_saved_trials(tmp_path, 3, process)
        finally:
            process.kill()

    result = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert "Resuming" in result.stderr
    output_directory = tmp_path / "out"
    file_names = sorted(path.name for path in output_directory.iterdir())
    assert file_names == ["held_out.csv", "metrics.json", "model.cuvee", "report.html"]
    assert len(json.loads((output_directory / "metrics.json").read_text())["trials"]) == 12
    assert len(cuvee.load(output_directory / "model.cuvee").trials_) == 12


def test_fit_command_on_a_cluster_is_identical_to_a_local_fit(client, in_temporary_directory, recwarn):
    SHOPS.with_columns(TARGETS["level"]).write_csv("shops.csv")

    def fit_and_count_cluster_tasks(*options):
        with get_task_stream(client) as stream:
            run_fit("shops.csv", "--effort", "best", "--cv", "2", *options, target="level")
        return cuvee.load("m").predict_proba(SHOPS), len(stream.data)

    local_probabilities, local_task_count = fit_and_count_cluster_tasks()
    remote_probabilities, remote_task_count = fit_and_count_cluster_tasks("--scheduler", client.scheduler.address)
    assert local_task_count == 0
    assert remote_task_count > 0
    np.testing.assert_array_equal(remote_probabilities, local_probabilities)
    assert get_executor_failures(recwarn) == []


def test_cluster_without_workers_falls_back_to_local_threads(local_search, fast_clock):
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        Client(cluster) as client,
        pytest.warns(UserWarning, match="no workers"),
    ):
        model = run_search(client.get_executor())
    assert len(model.trials_) == TRIAL_COUNT
    np.testing.assert_array_equal(model.predict(SHOPS), local_search.predict(SHOPS))


@pytest.mark.parametrize("trial_count", [None, 3])
@pytest.mark.parametrize(
    ("options", "worker_name"),
    [
        ({"workers": "small"}, "small"),
        ({"workers": ["large"], "pure": False}, "large"),
        ({"resources": {"license": 1}}, "large"),
    ],
)
def test_worker_restrictions_apply_to_every_task(mixed_client, options, worker_name, trial_count):
    with get_task_stream(mixed_client) as stream:
        train_and_predict(mixed_client.get_executor(**options), trial_count)
    assert any(task["key"].startswith("cuvee-data") for task in stream.data)
    assert {task["worker"] for task in stream.data} == {get_worker_addresses(mixed_client)[worker_name]}


def test_thread_count_includes_only_allowed_workers(mixed_client):
    def count_threads(**options):
        return RemoteExecutor(mixed_client.get_executor(**options), ExitStack()).get_thread_count()

    large_address = get_worker_addresses(mixed_client)["large"]
    assert count_threads() == 3
    assert count_threads(workers="small") == 1
    assert count_threads(workers=[large_address]) == 2
    assert count_threads(workers=[large_address.removeprefix("tcp://")]) == 2
    assert count_threads(workers=["127.0.0.1"]) == 3
    assert count_threads(workers="small", allow_other_workers=True) == 3
    assert count_threads(resources={"license": 1}) == 2


def test_unsatisfiable_restriction_falls_back_to_local_threads(mixed_client, fast_clock):
    with pytest.warns(UserWarning, match="no workers"):
        predictions = train_and_predict(mixed_client.get_executor(resources={"license": 3}))
    np.testing.assert_array_equal(predictions, train_and_predict())


@pytest.mark.parametrize("trial_count", [None, 3])
@pytest.mark.parametrize("has_pending_tasks", [False, True])
def test_closed_client_falls_back_to_local_threads(mixed_client, trial_count, has_pending_tasks, monkeypatch):
    expected = train_and_predict(None, trial_count)
    client = Client(mixed_client.scheduler.address, set_as_default=False)
    executor = client.get_executor(resources={"license": 3})  # no worker has as many, so tasks stay pending
    wait_for_result = TaskQueue.wait_for_result

    def close_client_and_wait(queue):
        client.close()
        return wait_for_result(queue)

    if has_pending_tasks:
        monkeypatch.setattr(TaskQueue, "wait_for_result", close_client_and_wait)
    else:
        client.close()
    with pytest.warns(UserWarning, match="executor failed") as warning_records:
        predictions = train_and_predict(executor, trial_count)
    assert not any("no workers" in message for message in get_executor_failures(warning_records))
    np.testing.assert_array_equal(predictions, expected)


def test_lost_scheduler_falls_back_to_local_threads(fast_clock):
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        Client(cluster.scheduler_address, timeout=2, set_as_default=False) as client,
    ):
        executor = client.get_executor()
        cluster.close()
        with pytest.warns(UserWarning, match="executor failed"):
            predictions = train_and_predict(executor)
    np.testing.assert_array_equal(predictions, train_and_predict())


class FailingExecutor(Executor):
    """Fails every task."""

    def __init__(self):
        self.task_count = 0

    def submit(self, function, *arguments):
        self.task_count += 1
        if self.task_count > 100:
            pytest.fail("tasks are resubmitted to an executor that has failed")
        future = Future()
        future.set_exception(OSError("the worker is gone"))
        return future


def test_fit_on_a_failing_executor_is_identical_to_a_local_fit():
    executor = FailingExecutor()
    with pytest.warns(UserWarning, match="executor failed.*the worker is gone"):
        model = make_regressor().fit(SHOPS, TARGETS["sales"], executor=executor)
    assert executor.task_count > 0
    np.testing.assert_array_equal(model.predict(SHOPS), make_regressor().fit(SHOPS, TARGETS["sales"]).predict(SHOPS))
