"""Training an MLP by L-BFGS."""

import numpy as np
import pytest
from sklearn import neural_network

from cuvee import MLPClassifier
from tests.support.training_problems import make_mlp_problem


def test_lbfgs_matches_scikit_learn():
    X, classes, _ = make_mlp_problem(seed=0)
    parameters = {"hidden_layer_sizes": 9, "solver": "lbfgs", "alpha": 1.0, "max_iter": 5, "random_state": 0}
    model = MLPClassifier(**parameters).fit(X, classes)
    reference = neural_network.MLPClassifier(**parameters).fit(X, classes)
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=1e-4)
    assert model.loss_ == pytest.approx(reference.loss_, rel=1e-4)
