"""Estimators in threads, in worker processes and in a new interpreter."""

import multiprocessing
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

import cuvee
from tests.support.estimator_cases import (
    ESTIMATORS,
    fit_target,
    make_estimator,
    make_features,
    make_target,
    parametrize_estimators,
    score_target,
)
from tests.support.models import make_regressor
from tests.support.samples import SHOPS, TARGETS

TIMEOUT_SECONDS = 60

UNPICKLE_SCRIPT = """
import pickle, sys
X, X_test, jobs = pickle.load(sys.stdin.buffer)
results = [(unfitted.fit(X, y).predict(X_test), fitted.predict(X_test)) for unfitted, fitted, y in jobs]
pickle.dump(results, sys.stdout.buffer)
"""


@pytest.mark.parametrize(
    ("model", "method_name", "table"),
    [
        (make_regressor(effort="fast"), "predict_interval", SHOPS),
        (cuvee.MLPRegressor(max_iter=5, random_state=0), "predict", SHOPS.select("staff", "area").fill_null(0)),
    ],
    ids=["ensemble", "mlp"],
)
def test_one_model_predicts_in_many_threads(model, method_name, table, tmp_path):
    fitted_model = clone(model).fit(table, TARGETS["sales"])
    fitted_model.save(tmp_path / "model")
    loaded_model = cuvee.load(tmp_path / "model")
    batches = [table.slice(offset, 1 + offset % 130) for offset in range(300)]

    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(getattr(loaded_model, method_name), batches))

    for batch, result in zip(batches, results, strict=True):
        assert np.array_equal(result, getattr(fitted_model, method_name)(batch))


def test_concurrent_fits_agree_and_restore_the_blas_thread_count():
    def fit_and_predict():
        return make_regressor(effort="fast").fit(SHOPS, TARGETS["sales"]).predict(SHOPS).tobytes()

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(6) as pool:
        expected_info = threadpool_info()
        futures = [pool.submit(fit_and_predict) for _ in range(12)]
        assert len({future.result() for future in futures}) == 1
        assert threadpool_info() == expected_info


@parametrize_estimators(ESTIMATORS)
def test_serialized_model_contains_no_training_row(estimator_class, tmp_path):
    X, X_test = make_features()
    model = fit_target(make_estimator(estimator_class), X)
    model.predict(X_test)  # fills the prediction buffers
    model.save(tmp_path / "model")

    for serialized_model in (pickle.dumps(model), (tmp_path / "model").read_bytes()):
        for dtype in (np.float32, np.float64):
            assert not any(row.tobytes() in serialized_model for row in X[::7].astype(dtype))


def test_pickled_estimators_fit_and_predict_identically_in_a_new_process():
    X, X_test = make_features()
    models = [fit_target(make_estimator(estimator_class), X) for estimator_class in ESTIMATORS]
    expected_predictions = [model.predict(X_test) for model in models]
    jobs = [(clone(model), model, make_target(model, X)) for model in models]

    process = subprocess.run(
        [sys.executable, "-c", UNPICKLE_SCRIPT], input=pickle.dumps((X, X_test, jobs)), capture_output=True, check=True
    )

    for (refitted, unpickled), expected in zip(pickle.loads(process.stdout), expected_predictions, strict=True):
        np.testing.assert_array_equal(refitted, expected)
        np.testing.assert_array_equal(unpickled, expected)


def count_running_background_threads():
    running_count = 0
    for task_directory in Path("/proc/self/task").iterdir():
        try:
            status = (task_directory / "status").read_text()
        except OSError:  # the thread has exited
            continue
        if int(task_directory.name) != threading.get_native_id() and "State:\tR" in status:
            running_count += 1
    return running_count


def wait_until_background_threads_are_idle():
    """Wait for BLAS threads, which spin for a short period after a call, to block."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while count_running_background_threads():
        assert time.monotonic() < deadline, f"a background thread is still running after {TIMEOUT_SECONDS} seconds"
        time.sleep(0.01)


@parametrize_estimators(ESTIMATORS)
@pytest.mark.skipif(sys.platform != "linux", reason="reads thread states from /proc")
def test_single_job_runs_on_the_calling_thread(estimator_class):
    X = np.random.default_rng(0).normal(size=(12_000, 20))
    model = make_estimator(estimator_class, n_jobs=1, hidden_layer_sizes=(128, 128), max_iter=10)
    fit_target(clone(model), X[:300])  # loads the kernels
    wait_until_background_threads_are_idle()
    # CPU time counts native threads too, and the ratio below depends on neither the machine's speed nor its load.
    process_start_seconds = time.process_time()
    thread_start_seconds = time.thread_time()

    fit_target(model, X).predict(X)

    process_cpu_seconds = time.process_time() - process_start_seconds
    thread_cpu_seconds = time.thread_time() - thread_start_seconds
    assert process_cpu_seconds < 1.05 * thread_cpu_seconds + 0.01


def fit_and_score(model, X):
    return score_target(fit_target(clone(model), X), X)


@parametrize_estimators(ESTIMATORS)
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_worker_processes_do_not_deadlock_after_a_multithreaded_fit(estimator_class, seed):
    X, _ = make_features(seed)
    model = make_estimator(estimator_class, seed, n_jobs=2)
    expected_score = fit_and_score(model, X)

    search = GridSearchCV(model, {"dropout": [0.0]}, cv=2, n_jobs=2)
    assert fit_target(search, X).best_score_ > 0.9

    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(fit_and_score, [model, X]).get(TIMEOUT_SECONDS) == expected_score
