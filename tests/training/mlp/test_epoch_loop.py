"""An MLP's epochs: agreement with scikit-learn, early stopping, precision and divergence."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import neural_network
from sklearn.exceptions import NotFittedError

import cuvee
from cuvee import DivergenceError, MLPClassifier, MLPRegressor
from tests.support.training_problems import make_mlp_problem

X, CLASSES, Y = make_mlp_problem(seed=0)
TASKS = {
    "regression": ("MLPRegressor", Y),
    "multioutput": ("MLPRegressor", X[:, :2] ** 2 / 4),
    "binary": ("MLPClassifier", CLASSES == 0),
    "multiclass": ("MLPClassifier", np.array(["a", "b", "c"])[CLASSES]),
    "multilabel": ("MLPClassifier", (X[:, :3] > 0).astype(int)),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "overrides",
    [
        {"solver": "adam", "activation": "tanh"},
        {"solver": "sgd"},
        {"solver": "sgd", "nesterovs_momentum": False, "learning_rate": "invscaling", "activation": "logistic"},
        {
            "solver": "sgd",
            "momentum": 0.0,
            "batch_size": 1,
            "learning_rate": "adaptive",
            "tol": 9,
            "n_iter_no_change": 1,
        },
        {"solver": "adam", "hidden_layer_sizes": ()},
    ],
    ids=["adam", "nesterov", "invscaling", "single_row_adaptive", "linear"],
)
def test_short_fit_matches_scikit_learn(task, overrides):
    class_name, y = TASKS[task]
    parameters = {"hidden_layer_sizes": (13, 9), "batch_size": 25, "max_iter": 4, "alpha": 0.01, "shuffle": False}
    parameters |= overrides
    weights = np.linspace(0.5, 2, len(y))
    model = getattr(cuvee, class_name)(random_state=0, **parameters).fit(X, y, weights)
    reference = getattr(neural_network, class_name)(random_state=0, **parameters).fit(X, y, weights)

    for actual, expected in zip(
        model.coefs_ + model.intercepts_, reference.coefs_ + reference.intercepts_, strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=2e-5)
    np.testing.assert_allclose(model.loss_curve_, reference.loss_curve_, rtol=1e-5)
    for name in ("t_", "n_iter_", "n_layers_", "n_outputs_", "out_activation_"):
        assert getattr(model, name) == getattr(reference, name), name
    assert model.predict(X).dtype == reference.predict(X).dtype
    assert {name for name in vars(reference) if name.endswith("_")} <= set(vars(model))


@pytest.mark.parametrize(
    ("method", "overrides"),
    [
        ("partial_fit", {"learning_rate": "adaptive", "n_iter_no_change": 1, "tol": 1.0}),
        ("partial_fit", {"learning_rate": "invscaling"}),
        ("fit", {"learning_rate": "invscaling", "warm_start": True, "max_iter": 2}),
        ("fit", {"learning_rate": "adaptive", "warm_start": True, "max_iter": 4, "n_iter_no_change": 1, "tol": 1.0}),
    ],
)
def test_learning_rate_schedule_across_calls_matches_scikit_learn(method, overrides):
    parameters = {"hidden_layer_sizes": 5, "solver": "sgd", "learning_rate_init": 0.01, "shuffle": False} | overrides
    model = MLPRegressor(random_state=0, **parameters)
    reference = neural_network.MLPRegressor(random_state=0, **parameters)
    for _ in range(8):
        getattr(model, method)(X, Y)
        getattr(reference, method)(X, Y)
    assert model.loss_curve_ == pytest.approx(reference.loss_curve_, rel=1e-4)


@pytest.mark.parametrize("hidden_layer_sizes", [(), (20,)])
@pytest.mark.parametrize("sparse_class", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_input_matches_dense_input(sparse_class, hidden_layer_sizes):
    X_dense = np.where(X > 0.5, X, 0)
    X_sparse = sparse_class(X_dense)
    parameters = {"max_iter": 9, "batch_size": 32, "random_state": 0}
    dense_model = MLPClassifier(hidden_layer_sizes, **parameters).fit(X_dense, CLASSES)
    sparse_model = MLPClassifier(hidden_layer_sizes, **parameters).fit(X_sparse, CLASSES)
    np.testing.assert_allclose(dense_model.predict_proba(X_sparse), sparse_model.predict_proba(X_dense), atol=1e-5)


def test_early_stopping_restores_the_best_epoch(seed):
    X, _, y = make_mlp_problem(seed)
    model = MLPRegressor(early_stopping=True, learning_rate_init=0.05, random_state=seed)
    model.fit(X[:30], y[:30], X_val=X[30:], y_val=y[30:])
    assert model.n_iter_ < model.max_iter
    assert model.score(X[30:], y[30:]) == pytest.approx(max(model.validation_scores_), abs=1e-6)


def test_rows_with_zero_weight_have_no_effect():
    weights = np.arange(len(X)) % 2
    parameters = {"max_iter": 3, "batch_size": 2, "random_state": 0}
    clean_model = MLPRegressor(**parameters).fit(X, Y, weights)
    corrupted_model = MLPRegressor(**parameters).fit(X, np.where(weights, Y, 99), weights)
    np.testing.assert_array_equal(corrupted_model.predict(X), clean_model.predict(X))


@pytest.mark.parametrize("estimator_class", [MLPRegressor, MLPClassifier])
@pytest.mark.parametrize("batch_size", [1, 20])
def test_bfloat16_reaches_the_loss_of_float32(estimator_class, batch_size, seed, tmp_path):
    X, classes, _ = make_mlp_problem(seed)
    parameters = {"hidden_layer_sizes": (40, 9), "max_iter": 5, "batch_size": batch_size, "random_state": seed}
    float32_model = estimator_class(precision="float32", **parameters).fit(X, classes)
    bfloat16_model = estimator_class(precision="bfloat16", **parameters).fit(X, classes)
    assert bfloat16_model.loss_ == pytest.approx(float32_model.loss_, rel=0.01)
    if batch_size == 1:  # single rows always train in float32
        assert bfloat16_model.loss_ == float32_model.loss_
    else:
        assert bfloat16_model.loss_ != float32_model.loss_

    bfloat16_model.save(tmp_path / "model")
    assert cuvee.load(tmp_path / "model").precision == "bfloat16"


@pytest.mark.parametrize("estimator_class", [MLPRegressor, MLPClassifier])
@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_divergence_raises_and_leaves_the_estimator_unfitted(estimator_class, solver, activation):
    model = estimator_class(solver=solver, activation=activation, learning_rate_init=1e6, random_state=0)
    with pytest.raises(DivergenceError, match="Lower learning_rate_init"):
        model.fit(X, CLASSES)
    with pytest.raises(NotFittedError):
        model.predict(X)
