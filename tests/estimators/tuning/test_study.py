"""A search's result depends on neither its workers nor an interruption."""

import multiprocessing
import os
import pickle
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import cuvee
from tests.support.models import make_regressor
from tests.support.samples import SHOPS, TARGETS

SALES = TARGETS["sales"]


class FailingExecutor(Executor):
    """Runs the first `success_count` tasks synchronously, through pickle, and fails all later ones."""

    def __init__(self, success_count):
        self.success_count = success_count
        self.task_sizes = []

    def submit(self, function, *arguments):
        pickled_task = pickle.dumps((function, arguments))
        self.task_sizes.append(len(pickled_task))
        future = Future()
        if len(self.task_sizes) > self.success_count:
            future.set_exception(ConnectionError("connection lost"))
        else:
            restored_function, restored_arguments = pickle.loads(pickled_task)
            result = restored_function(*restored_arguments)
            future.set_result(pickle.loads(pickle.dumps(result)))
        return future


def run_search(y=SALES, trials=14, n_jobs=-1, **arguments):
    """Run the search of the `tuned_model` fixture, with some arguments changed."""
    return cuvee.tune(make_regressor(effort="fast", n_jobs=n_jobs), SHOPS, y, trials, **arguments)


def summarize_trials(model):
    """Return the fields of each trial that do not depend on its duration."""
    return [(trial.settings, trial.state, trial.loss, trial.share) for trial in model.trials_]


def test_search_on_a_thread_pool_is_identical_to_a_local_search(tuned_model):
    with ThreadPoolExecutor(5) as executor:
        model = run_search(n_jobs=1, executor=executor)
    assert summarize_trials(model) == summarize_trials(tuned_model)
    np.testing.assert_array_equal(model.predict(SHOPS), tuned_model.predict(SHOPS))


def test_search_on_a_process_pool_is_identical_to_a_local_search(tuned_model):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        model = run_search(executor=executor)
    np.testing.assert_array_equal(model.predict(SHOPS), tuned_model.predict(SHOPS))


def test_tasks_omit_the_data_and_an_executor_failure_changes_no_trial(tuned_model):
    executor = FailingExecutor(success_count=4)
    with pytest.warns(UserWarning, match="executor failed .*connection lost"):
        model = run_search(executor=executor)
    assert summarize_trials(model) == summarize_trials(tuned_model)
    assert max(executor.task_sizes) < 3000


def test_resumed_search_reuses_intact_trials_and_is_identical(tuned_model, tmp_path):
    run_search(trials=9, checkpoint=tmp_path)
    truncated_path, *intact_paths = sorted(tmp_path.glob("*/*.trial"))
    assert len(intact_paths) == 7
    truncated_path.write_bytes(b"truncated")
    for path in intact_paths:
        os.utime(path, (0, 0))  # any later write changes this modification time

    resumed = run_search(checkpoint=tmp_path)
    assert [path.stat().st_mtime for path in intact_paths] == [0] * 7
    assert truncated_path.read_bytes() != b"truncated"
    np.testing.assert_array_equal(resumed.predict(SHOPS), tuned_model.predict(SHOPS))

    run_search(SALES.reverse(), trials=2, checkpoint=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2  # each dataset has its own directory
