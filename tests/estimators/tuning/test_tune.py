"""The arguments of `cuvee.tune`, its time limit and its cancellation."""

import sys
import threading

import pytest

import cuvee
from cuvee.training.runner import TaskQueue
from cuvee.utils.clock import use_clock
from tests.support.clock import TickingClock
from tests.support.models import make_regressor
from tests.support.training_hooks import HANG_TIMEOUT_SECONDS, add_training_hook, get_runner_threads
from tests.support.training_problems import make_interaction_problem

X, Y = make_interaction_problem(seed=0)


@pytest.mark.parametrize("estimator_type", ["ensemble", "mlp"])
def test_time_limit_ends_an_endless_search(estimator_type, seed):
    X, y = make_interaction_problem(seed)
    if estimator_type == "ensemble":
        estimator = make_regressor(seed, effort="fast", n_jobs=1)
    else:
        estimator = cuvee.MLPRegressor(max_iter=50, n_jobs=1, random_state=seed)
    clock = TickingClock(tick_seconds=0.001)
    with use_clock(clock):
        tuned = cuvee.tune(estimator, X, y, trials=10**6, time_limit=1)
    assert 0.5 < clock.elapsed_seconds < 1.1
    assert len(tuned.trials_) > 1
    assert tuned.score(X, y) > 0


def test_keyboard_interrupt_ends_an_ensemble_search_and_its_running_trials(monkeypatch):
    training_started = threading.Event()

    def interrupt_while_trial_trains(queue):
        assert training_started.wait(HANG_TIMEOUT_SECONDS)
        raise KeyboardInterrupt

    add_training_hook(monkeypatch, lambda step_count: training_started.set())
    monkeypatch.setattr(TaskQueue, "wait_for_result", interrupt_while_trial_trains)
    with pytest.raises(KeyboardInterrupt):
        cuvee.tune(make_regressor(effort="fast", epochs=1e7), X, Y)
    assert get_runner_threads() == []


def test_keyboard_interrupt_ends_an_mlp_search(monkeypatch):
    """`MLPRegressor.fit` turns the interrupt into a warning, which the search must not ignore."""
    epoch_count = 0

    def interrupt_third_epoch(step_count):
        nonlocal epoch_count
        epoch_count += 1
        assert epoch_count <= 3, "training continued after the interrupt"
        if epoch_count == 3:
            raise KeyboardInterrupt

    add_training_hook(monkeypatch, interrupt_third_epoch)
    with pytest.raises(KeyboardInterrupt):
        cuvee.tune(cuvee.MLPRegressor(max_iter=10**7, n_iter_no_change=10**7, random_state=0), X, Y)


def test_unsupported_estimator_raises():
    with pytest.raises(cuvee.CuveeError, match=r"Cuvee.*estimator"):
        cuvee.tune("ensemble", X, Y)


@pytest.mark.parametrize(
    ("recipes", "arguments", "message"),
    [
        (None, {"trials": 0}, "trials"),
        (None, {"time_limit": -1}, "time_limit"),
        (None, {"executor": 4}, "get_executor"),
        ([{"with": 3}], {}, "setting 'with'"),
        ([{"bins": 1}], {}, "bins.* must be"),
        ([{"share": 1}, {}], {}, "share"),
    ],
)
def test_invalid_argument_raises(recipes, arguments, message):
    with pytest.raises(cuvee.CuveeError, match=message):
        cuvee.tune(make_regressor(effort="fast", recipes=recipes), X, Y, **arguments)


def test_missing_optuna_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(cuvee.CuveeError, match=r"pip install .*\[tune\]"):
        cuvee.tune(make_regressor(effort="fast"), X, Y)
