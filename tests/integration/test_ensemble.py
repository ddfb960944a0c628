"""An ensemble from training to prediction: extrapolation, and targets that must survive saving."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from tests.support.models import make_classifier, make_regressor
from tests.support.training_problems import make_sine_samples


def test_linear_trend_is_extrapolated_but_extreme_outliers_are_not(seed):
    train, _ = make_sine_samples(seed)
    y = 3 * train.X[:, 0] + np.cos(2 * train.X[:, 1]) + 0.2 * train.noise
    model = make_regressor(seed).fit(train.X, y)
    X_outside = np.array([[4, 0, 0, 0], [-6, 0, 0, 0], [0, 5, 0, 0], [1e30, 0, 0, 0], [0, 0, -1e9, 0]])
    np.testing.assert_allclose(model.predict(X_outside), [13, -17, np.cos(4), 7, 1], rtol=0.08, atol=0.4)

    inside_width, outside_width = np.diff(model.predict_interval([[0, 0, 0, 0], [4, 0, 0, 0]])).ravel()
    assert outside_width > 1.5 * inside_width


def test_linear_trend_is_extrapolated_through_principal_components(seed, rng):
    X = rng.uniform(0, 1, (1500, 1)) + rng.uniform(-0.15, 0.15, (1500, 6))
    y = 3 * X[:, 0] + X[:, 1] - X[:, 2] + rng.normal(0, 0.03, 1500)
    model = make_regressor(seed).fit(X, y)
    assert "principal component 1" in [feature.name for feature in model.ensemble_.encoder.features]
    assert model.predict([[2] * 6, [2.5] * 6]) == pytest.approx([6, 7.5], rel=0.08)


def test_class_order_in_a_polars_series_is_saved(tmp_path):
    train, _ = make_sine_samples(seed=0)
    model = make_classifier(effort="fast", ordinal=pl.Series([3, 2, 1, 0])).fit(train.X, train.classes)
    model.save(tmp_path / "model.cuvee")
    assert cuvee.load(tmp_path / "model.cuvee").ordinal == [3, 2, 1, 0]


@pytest.mark.parametrize("ordinal", [False, True])
def test_target_of_pandas_intervals_is_scored_saved_and_pickled(ordinal, seed, tmp_path):
    train, _ = make_sine_samples(seed)
    y = pd.qcut(pd.Series(train.y), 3)
    model = make_classifier(seed, effort="fast", ordinal=ordinal).fit(train.X, y)
    predictions = model.predict(train.X)
    accuracy = np.mean(predictions == y.to_numpy())
    assert accuracy > 0.8

    model.save(tmp_path / "model.cuvee")
    for estimator in (model, cuvee.load(tmp_path / "model.cuvee")):
        assert estimator.score(train.X, y) == accuracy
        assert cuvee.evaluate(estimator, train.X, y).metrics["test"]["accuracy"] == pytest.approx(accuracy)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(train.X), predictions)
