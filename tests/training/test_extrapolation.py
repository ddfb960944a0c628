"""Predictions and prediction intervals outside the training range."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.support.models import make_regressor, predict_with_onnx


@pytest.mark.parametrize("slope", [1, 0, -1])
def test_intervals_do_not_narrow_with_a_later_date(slope, rng, seed):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60)})
    y = 70 + slope * np.arange(60.0) + rng.normal(size=60)
    model = make_regressor(seed).fit(X, y)

    intervals = model.predict_interval({"day": pd.date_range("2024-03-15", periods=14, freq="MS")})

    widths = np.ptp(intervals, axis=1)
    assert (np.diff(widths) > -0.02 * widths[1:]).all()


@pytest.mark.usefixtures("in_temporary_directory")
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_extrapolated_counts_are_never_negative_and_intervals_only_widen(loss, rng, seed):
    training_ages = rng.uniform(0, 40, 6000)
    counts = rng.poisson(np.maximum(0.6 - training_ages / 75, 0.02))
    model = make_regressor(seed, loss=loss).fit({"age": training_ages}, counts)
    model.to_onnx("m.onnx")
    distances = np.geomspace(0.1, 1e6, 60)

    for ages in (40 + distances, -distances):
        X = pl.DataFrame({"age": ages})
        predictions = model.predict(X)
        lower, upper = model.predict_interval(X).T
        assert (predictions >= 0).all()
        if loss == "poisson":
            assert (predictions > 0).all()
        assert (np.diff(upper - lower) >= 0).all()
        assert (lower >= 0).all()
        assert (predictions <= upper).all()
        np.testing.assert_allclose(predict_with_onnx("m.onnx", X), predictions, atol=1e-4)
