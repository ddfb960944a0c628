"""Time limits, cancellation and forking during an ensemble fit."""

import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from cuvee.utils.clock import use_clock
from tests.support.clock import TickingClock
from tests.support.models import make_regressor
from tests.support.training_hooks import HANG_TIMEOUT_SECONDS, add_training_hook, get_runner_threads, is_main_thread
from tests.support.training_problems import make_sine_samples

FIT_AND_FORK = """
import multiprocessing
import numpy
import cuvee

def fit_model():
    cuvee.CuveeRegressor("fast", n_jobs=2).fit(numpy.eye(30), numpy.arange(30))

fit_model()
child = multiprocessing.get_context("fork").Process(target=fit_model)
child.start()
child.join()
print(child.exitcode)
"""


def test_time_limit_shortens_an_endless_fit_to_a_usable_model(seed, monkeypatch):
    train, test = make_sine_samples(seed)
    clock = TickingClock(tick_seconds=1e-4)

    def tick_for_each_step(step_count):
        for _ in range(step_count):
            clock()

    add_training_hook(monkeypatch, tick_for_each_step)
    with use_clock(clock):
        model = make_regressor(seed, effort="fast", epochs=1e7, time_limit=1, n_jobs=1).fit(train.X, train.y)
    assert 0.1 < clock.elapsed_seconds < 1.2
    assert model.score(test.X, test.y) > 0.9


def test_keyboard_interrupt_stops_every_worker_thread(monkeypatch):
    train, _ = make_sine_samples(seed=0)
    worker_started = threading.Event()

    def interrupt_while_worker_trains(step_count):
        if not is_main_thread():
            worker_started.set()
            return
        assert worker_started.wait(HANG_TIMEOUT_SECONDS)
        raise KeyboardInterrupt

    add_training_hook(monkeypatch, interrupt_while_worker_trains)
    with pytest.raises(KeyboardInterrupt):
        make_regressor(effort="fast", epochs=1e8, n_jobs=2).fit(train.X, train.y)
    assert get_runner_threads() == []


def fit_and_predict(X):
    return make_regressor(n_jobs=2).fit(X, X[:, 0] * X[:, 1]).predict(X)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_every_learner_trains_in_a_forked_child():
    X = np.random.default_rng(0).normal(size=(200, 6))
    expected = fit_and_predict(X)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as executor:
        predictions = executor.submit(fit_and_predict, X).result(HANG_TIMEOUT_SECONDS)
    np.testing.assert_array_equal(predictions, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
def test_fork_after_a_fit_does_not_hang():
    command = [sys.executable, "-c", FIT_AND_FORK]
    result = subprocess.run(command, capture_output=True, text=True, timeout=HANG_TIMEOUT_SECONDS)
    assert result.stdout == "0\n", result.stderr
