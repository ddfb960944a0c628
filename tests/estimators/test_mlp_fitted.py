"""Predicting with a fitted MLP, editing its weights and saving it."""

import pickle

import numpy as np
import pytest

import cuvee
from cuvee import MLPClassifier, MLPRegressor
from tests.support.training_problems import make_mlp_problem

X, CLASSES, Y = make_mlp_problem(seed=0)


def test_pickle_contains_no_training_row():
    model = MLPRegressor(max_iter=2, early_stopping=True, random_state=0).fit(X, Y)
    model.predict(X)
    pickled = pickle.dumps(model)
    for dtype in (np.float32, np.float64):
        assert not any(row.astype(dtype).tobytes() in pickled for row in X)


def test_predictions_use_edited_or_replaced_weights():
    model = MLPRegressor(max_iter=1, random_state=0).fit(X, Y)
    model.coefs_[-1][:] = 0
    np.testing.assert_array_equal(model.predict(X), model.intercepts_[-1][0])
    model.intercepts_[-1] = np.array([2.5])
    np.testing.assert_array_equal(model.predict(X), 2.5)


def test_predictions_do_not_apply_dropout():
    model = MLPRegressor(hidden_layer_sizes=8, dropout=0.5, max_iter=5, random_state=0).fit(X, Y)
    activations = np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0)
    expected = activations @ model.coefs_[1] + model.intercepts_[1]
    assert model.predict(X) == pytest.approx(expected[:, 0], abs=1e-5)


@pytest.mark.parametrize("estimator_class", [MLPRegressor, MLPClassifier])
def test_subclass_with_a_different_constructor_is_saved(estimator_class, tmp_path):
    class SingleLayerMLP(estimator_class):
        def __init__(self, size=3):
            super().__init__(hidden_layer_sizes=(size,), max_iter=5, random_state=0)
            self.size = size

    model = SingleLayerMLP(4).fit(X, CLASSES)
    model.save(tmp_path / "model.cuvee")
    loaded = cuvee.load(tmp_path / "model.cuvee")
    assert loaded.hidden_layer_sizes == (4,)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_model_without_an_optional_score_is_saved(tmp_path):
    model = MLPClassifier(max_iter=3, early_stopping=True, random_state=0).fit(X, CLASSES)
    del model.best_validation_score_  # a model that was loaded from a file may lack it
    model.save(tmp_path / "model.cuvee")
    np.testing.assert_array_equal(cuvee.load(tmp_path / "model.cuvee").predict(X), model.predict(X))
