"""An MLP's whole fit: its validation split, its solvers and its interruption."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import neural_network
from sklearn.exceptions import ConvergenceWarning

import cuvee
from cuvee import MLPClassifier, MLPRegressor
from cuvee.engine import step
from tests.support.training_hooks import is_main_thread
from tests.support.training_problems import make_mlp_problem, make_quadratic_problem

X, Y = make_quadratic_problem(seed=0)
WARM_START = {"early_stopping": True, "warm_start": True}


@pytest.mark.parametrize(("class_name", "y"), [("MLPRegressor", Y), ("MLPClassifier", Y > 1)])
def test_unshuffled_warm_starts_match_scikit_learn(class_name, y):
    parameters = {"shuffle": False, "max_iter": 1, "random_state": 0} | WARM_START
    model = getattr(cuvee, class_name)(**parameters)
    reference = getattr(neural_network, class_name)(**parameters)
    for _ in range(6):
        model.fit(X, y)
        reference.fit(X, y)
    np.testing.assert_allclose(model.validation_scores_, reference.validation_scores_, atol=1e-3)


@pytest.mark.parametrize(
    ("random_state_type", "shuffle", "storage"),
    [
        ("int", True, "memory"),
        ("int", True, "pickle"),
        ("int", True, "file"),
        ("none", True, "memory"),
        ("none", True, "pickle"),
        ("none", False, "pickle"),
        ("generator", True, "memory"),
        ("generator", True, "pickle"),
        ("generator", False, "memory"),
    ],
)
def test_warm_starts_reuse_the_first_validation_split(random_state_type, shuffle, storage, tmp_path):
    """At a negligible learning rate, the validation score depends only on which rows are scored."""
    random_state = {"int": 0, "none": None, "generator": np.random.RandomState(0)}[random_state_type]
    model = MLPRegressor(random_state=random_state, shuffle=shuffle, learning_rate_init=1e-12, max_iter=1, **WARM_START)
    for _ in range(4):
        model.fit(X, Y)
        if storage == "pickle":
            model = pickle.loads(pickle.dumps(model))
        elif storage == "file":
            model.save(tmp_path / "model.cuvee")
            model = cuvee.load(tmp_path)
    np.testing.assert_allclose(model.validation_scores_, [model.validation_scores_[0]] * 4, atol=1e-6)


def test_cold_start_draws_a_new_validation_split_as_scikit_learn_does():
    parameters = {"shuffle": False, "early_stopping": True, "max_iter": 1}
    model = MLPRegressor(random_state=np.random.RandomState(0), **parameters)
    reference = neural_network.MLPRegressor(random_state=np.random.RandomState(0), **parameters)
    first_scores = model.fit(X, Y).validation_scores_
    np.testing.assert_allclose(first_scores, reference.fit(X, Y).validation_scores_, atol=1e-3)

    second_scores = model.fit(X, Y).validation_scores_
    assert abs(second_scores[0] - first_scores[0]) > 1e-3


def test_warm_starts_do_not_leak_training_rows_into_validation(seed, rng):
    X_noise = rng.normal(size=(200, 30))
    y_noise = rng.normal(size=200)
    model = MLPRegressor(random_state=seed, learning_rate_init=0.01, max_iter=10, **WARM_START)
    for _ in range(10):
        model.fit(X_noise, y_noise)
    assert max(model.validation_scores_) < 0.2


def test_early_stopping_accepts_string_labels_and_a_singleton_class():
    X, _, _ = make_mlp_problem(seed=0)
    labels = np.repeat(["a", "b", "c"], [10, 10, 1])
    model = MLPClassifier(early_stopping=True, random_state=0).fit(X[:21], labels)
    probabilities = model.predict_proba(X)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert probabilities.shape == (len(X), 3)
    np.testing.assert_array_equal(model.predict(X), model.classes_[probabilities.argmax(axis=1)])


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:solver=")
@pytest.mark.parametrize(("solver", "batch_size"), [("lbfgs", 200), ("adam", 50), ("sgd", 1)])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_every_solver_recovers_a_linear_model_with_many_outputs(solver, batch_size, is_sparse, seed, rng, tmp_path):
    X = rng.normal(size=(200, 4))
    coefficients = rng.normal(size=(4, 150))
    parameters = {"solver": solver, "batch_size": batch_size, "learning_rate_init": 0.03, "momentum": 0, "tol": 1e-8}
    model = MLPRegressor(hidden_layer_sizes=(), random_state=seed, max_iter=100, **parameters)
    model.fit(sparse.csr_array(X) if is_sparse else X, X @ coefficients + 1)
    np.testing.assert_allclose(model.coefs_[0], coefficients, atol=0.03)

    model.save(tmp_path / "model.cuvee")
    np.testing.assert_allclose(cuvee.load(tmp_path / "model.cuvee").predict(X), X @ model.coefs_[0] + 1, atol=0.03)


def test_callback_stops_training_and_progress_is_displayed(capsys, recwarn):
    model = MLPRegressor(callback=lambda model: model.n_iter_ == 3, progress=True, random_state=0).fit(X, Y)
    assert model.n_iter_ == 3
    assert "Training" in capsys.readouterr().err
    assert not any(warning.category is ConvergenceWarning for warning in recwarn)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_keyboard_interrupt_ends_a_fit_within_a_batch(n_jobs, monkeypatch):
    """Python handles a signal only between kernel calls, so one call must not process the whole batch."""
    X = np.ones((2_000_000, 1), np.float32)
    run_kernel = step.train_batches
    reached_positions = []

    def run_kernel_and_interrupt(*arguments):
        position = run_kernel(*arguments)
        if not is_main_thread():
            return position
        reached_positions.append(position)
        raise KeyboardInterrupt

    monkeypatch.setattr(step, "train_batches", run_kernel_and_interrupt)
    model = MLPRegressor(hidden_layer_sizes=(1024,) * 3, batch_size=len(X), max_iter=1, n_jobs=n_jobs, random_state=0)
    with pytest.warns(UserWarning, match="interrupted"):
        model.fit(X, X[:, 0])
    assert model.n_iter_ == 0
    (position,) = reached_positions
    assert 0 < position < len(X) / 100
