"""The parameters, inputs and training curves that `MLPRegressor` and `MLPClassifier` have in common."""

import inspect
import pickle

import numpy as np
import pytest
from sklearn import neural_network
from sklearn.metrics import log_loss

from cuvee import CuveeError, MLPClassifier, MLPRegressor
from tests.support.training_problems import make_mlp_problem

X, CLASSES, _ = make_mlp_problem(seed=0)
BOTH_ESTIMATORS = pytest.mark.parametrize("estimator_class", [MLPRegressor, MLPClassifier])


def describe_parameters(estimator_class):
    parameters = inspect.signature(estimator_class).parameters.values()
    return [(parameter.name, parameter.default, parameter.kind) for parameter in parameters]


def initialize_uniformly(fan_in, fan_out, random_state):
    return random_state.rand(fan_in, fan_out), np.zeros(fan_out)


@BOTH_ESTIMATORS
def test_signature_starts_with_the_parameters_of_scikit_learn(estimator_class):
    expected = describe_parameters(getattr(neural_network, estimator_class.__name__))
    assert describe_parameters(estimator_class)[: len(expected)] == expected


def test_curves_match_the_validation_set_and_the_batches():
    X_train, X_val = np.split(X, [150])
    y_train, y_val = np.split(CLASSES, [150])
    model = MLPClassifier(max_iter=6, batch_size=50, record_batches=True, random_state=0)
    model.fit(X_train, y_train, X_val=X_val, y_val=y_val)
    assert model.validation_loss_curve_[-1] == pytest.approx(log_loss(y_val, model.predict_proba(X_val)), rel=1e-5)
    assert model.validation_accuracy_curve_[-1] == pytest.approx(model.score(X_val, y_val))
    np.testing.assert_allclose(np.reshape(model.batch_loss_curve_, (6, 3)).mean(axis=1), model.loss_curve_)
    np.testing.assert_allclose(np.reshape(model.batch_accuracy_curve_, (6, 3)).mean(axis=1), model.accuracy_curve_)


@BOTH_ESTIMATORS
def test_warm_start_and_partial_fit_continue_training(estimator_class):
    model = estimator_class(max_iter=5, warm_start=True, random_state=0)
    model.fit(X, CLASSES)
    model.fit(X, CLASSES)
    assert model.n_iter_ == 5
    assert model.n_epochs_ == 10
    assert len(model.loss_curve_) == 10

    unpickled = pickle.loads(pickle.dumps(model))
    subset_mask = CLASSES > 0
    model.partial_fit(X[subset_mask], CLASSES[subset_mask])
    unpickled.partial_fit(X[subset_mask], CLASSES[subset_mask])
    assert model.n_epochs_ == 11
    np.testing.assert_array_equal(unpickled.coefs_[0], model.coefs_[0])

    model.set_params(hidden_layer_sizes=(7,))
    with pytest.raises(CuveeError, match="fitted layers"):
        model.fit(X, CLASSES)


@pytest.mark.parametrize(
    "overrides",
    [
        {"dropout": 0.5},
        {"weight_decay": 1.0},
        {"init": "he"},
        {"init": "unit_max"},
        {"learning_rate": "cosine"},
        {"init": initialize_uniformly},
        {"activation": "hard_swish"},
        {"activation": "leaky_relu", "leak": 0.3},
        {"label_smoothing": 0.2},
        {"class_weight": {0: 5}},
        {"shuffle": False},
    ],
)
def test_parameter_changes_the_probabilities_and_they_are_repeatable(overrides):
    parameters = {"max_iter": 3, "batch_size": 20, "random_state": 0}
    default_probabilities = MLPClassifier(**parameters).fit(X, CLASSES).predict_proba(X)
    model = MLPClassifier(**parameters, **overrides).fit(X, CLASSES)
    probabilities = model.predict_proba(X)
    assert np.abs(probabilities - default_probabilities).max() > 1e-4
    np.testing.assert_array_equal(model.predict_proba(X), probabilities)


@BOTH_ESTIMATORS
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.where(X > 3, np.nan, X), CLASSES), "NaN"),
        ((X * 1e300, CLASSES), "float32"),
        ((X, CLASSES[1:]), "inconsistent numbers"),
        ((X[:, 0], CLASSES), "2D array"),
        ((X, CLASSES, np.zeros(len(X))), "zero"),
        ((X, CLASSES, -np.ones(len(X))), "negative"),
    ],
)
def test_invalid_fit_argument_raises(estimator_class, arguments, message):
    with pytest.raises(ValueError, match=message):
        estimator_class().fit(*arguments)
