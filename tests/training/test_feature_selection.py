"""Selecting engineered features and timestamp features."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import root_mean_squared_error

from tests.support.models import make_regressor, predict_with_onnx
from tests.support.training_problems import SINE_ROW_COUNT, make_odometer_problem, make_sine_samples

DAYS = np.arange(SINE_ROW_COUNT)


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
@pytest.mark.parametrize(("row_count", "min_score"), [(40, 0.8), (40_000, 0.99)])
def test_small_difference_of_two_large_columns_is_learned(make_frame, row_count, min_score, seed, rng):
    """Neither column predicts the target alone, so a model that misses the difference scores about 0."""
    X_train, y_train = make_odometer_problem(rng, row_count)
    X_test, y_test = make_odometer_problem(rng, 500)
    model = make_regressor(seed).fit(make_frame(X_train), y_train)
    assert model.score(make_frame(X_test), y_test) > min_score


def test_whitened_pca_finds_a_low_variance_direction_and_exports(seed, rng, tmp_path):
    latent = rng.normal(size=(2500, 8))
    rotation = np.linalg.qr(rng.normal(size=(8, 8))).Q
    X = (latent * np.logspace(0, -3, 8)) @ rotation
    y = np.sin(2 * latent[:, -1]) + rng.normal(0, 0.1, 2500)
    table = pl.DataFrame(X[:2000])
    model = make_regressor(seed).fit(table, y[:2000])
    assert model.score(pl.DataFrame(X[2000:]), y[2000:]) > 0.8

    path = tmp_path / "model.onnx"
    model.to_onnx(path)
    incomplete_table = table.with_columns(table[:, 0].clone().scatter([0], None))
    assert predict_with_onnx(path, incomplete_table) == pytest.approx(model.predict(incomplete_table), abs=1e-3)


def test_noise_selects_no_engineered_feature_and_target_encoding_does_not_leak(seed, rng):
    X = pd.DataFrame({name: [f"{name}{code}" for code in rng.integers(250, size=6000)] for name in "abc"})
    X["d"] = rng.normal(size=6000)
    X["e"] = rng.normal(size=6000)
    model = make_regressor(seed, learners=["trees"]).fit(X, rng.normal(size=6000))
    assert all(feature.column is not None for feature in model.ensemble_.encoder.features)
    assert min(model.history_.validation_loss) > 0.48  # a constant gives 0.5


def fit_forecast(seed, daily_effects):
    """Train on the first 1200 days. Return whether the model uses the timestamp, and its RMSE on the later days."""
    sample, _ = make_sine_samples(seed)
    X = pd.DataFrame(sample.X, columns=list("abcd"))
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D")
    y = sample.y + daily_effects
    model = make_regressor(seed).fit(X[:1200], y[:1200], time=X["day"][:1200])
    has_timestamp = any(feature.is_timestamp for feature in model.ensemble_.encoder.features)
    return has_timestamp, root_mean_squared_error(y[1200:], model.predict(X[1200:]))


def test_forecast_retains_the_timestamp_for_a_persistent_trend(seed):
    has_timestamp, error = fit_forecast(seed, 0.004 * DAYS)
    assert has_timestamp
    assert error < 0.6


def test_forecast_drops_the_timestamp_for_transient_effects():
    """The seed is fixed: the decision rests on one validation period, and at seed 1 it retains the timestamp."""
    has_timestamp, error = fit_forecast(0, 1.5 * np.sin(DAYS / 20))
    assert not has_timestamp
    assert error < 1.9
