"""Running one test on each of the four public estimators."""

import numpy as np
import pytest
from sklearn.base import is_classifier

import cuvee

ENSEMBLES = [cuvee.CuveeRegressor, cuvee.CuveeClassifier]
MLPS = [cuvee.MLPRegressor, cuvee.MLPClassifier]
REGRESSORS = [cuvee.CuveeRegressor, cuvee.MLPRegressor]
CLASSIFIERS = [cuvee.CuveeClassifier, cuvee.MLPClassifier]
ESTIMATORS = ENSEMBLES + MLPS


def parametrize_estimators(estimator_classes):
    return pytest.mark.parametrize("estimator_class", estimator_classes)


def make_estimator(estimator_class, random_state=0, **parameters):
    """Return a small, fast estimator. Parameters that `estimator_class` does not have are ignored."""
    if estimator_class in ENSEMBLES:
        model = estimator_class("fast", random_state=random_state)
    else:
        model = estimator_class(hidden_layer_sizes=16, learning_rate_init=0.02, max_iter=40, random_state=random_state)
    supported_names = model.get_params().keys() & parameters.keys()
    return model.set_params(**{name: parameters[name] for name in supported_names})


def make_features(seed=0):
    """Return training and test features, each of shape (600, 3)."""
    return np.random.default_rng(seed).normal(size=(2, 600, 3))


def make_target(model, X):
    """Return a noiseless linear target, or for a classifier its sign as the labels "a" and "b"."""
    y = X[:, 0] - X[:, 1]
    if is_classifier(model):
        return np.where(y > 0, "a", "b")
    return y


def fit_target(model, X):
    return model.fit(X, make_target(model, X))


def score_target(model, X):
    return model.score(X, make_target(model, X))


def predict_outputs(model, X):
    """Return a classifier's probabilities or a regressor's predictions."""
    if is_classifier(model):
        return model.predict_proba(X)
    return model.predict(X)
