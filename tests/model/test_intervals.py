"""The coverage of prediction intervals, whose nominal value is 0.9."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cuvee.model.intervals import LocalCalibration
from tests.support.models import capture_messages, make_regressor


def compute_covered_mask(model, X, y):
    lower, upper = model.predict_interval(X).T
    return (lower <= y) & (y <= upper)


def compute_mean_width(model, X):
    return np.ptp(model.predict_interval(X), axis=1).mean()


def test_local_calibration_raises_the_lowest_coverage_among_prediction_quintiles(rng, seed, monkeypatch):
    X = rng.normal(size=(12_000, 12))
    y = np.exp(X.sum(axis=1) / 3 + 0.3 * rng.normal(size=len(X)))

    def compute_quintile_coverages():
        model = make_regressor(seed, effort="fast").fit(X[:4000], y[:4000])
        covered_mask = compute_covered_mask(model, X[4000:], y[4000:])
        return covered_mask[model.predict(X[4000:]).argsort()].reshape(5, -1).mean(axis=1)

    def interpolate_identity(calibration, predictions):
        return np.zeros_like(predictions), np.ones_like(predictions)

    coverages = compute_quintile_coverages()
    monkeypatch.setattr(LocalCalibration, "interpolate", interpolate_identity)
    uncalibrated_coverages = compute_quintile_coverages()

    # A quintile has no upper bound: intervals are calibrated on single fold models, whose errors exceed the
    # ensemble's, so the lowest quintile's coverage is about 0.98.
    assert 0.87 < coverages.mean() < 0.96
    assert coverages.min() > 0.8
    # Coverage varies more between seeds than calibration changes it, so the comparison is paired.
    assert coverages.min() > uncalibrated_coverages.min() + 0.005


@pytest.mark.parametrize(
    "make_weights",
    [
        pytest.param(lambda rng: np.r_[1e5, np.ones(2999)], id="one heavy row"),
        pytest.param(lambda rng: rng.lognormal(0, 3, 3000), id="lognormal"),
    ],
)
def test_uneven_weights_do_not_collapse_the_intervals(make_weights, rng, seed):
    X = rng.normal(size=(6000, 4))
    y = X[:, 0] + 0.3 * rng.normal(size=6000)

    model = make_regressor(seed).fit(X[:3000], y[:3000], sample_weight=make_weights(rng))

    assert 0.85 < compute_covered_mask(model, X[3000:], y[3000:]).mean() < 0.96


@pytest.mark.parametrize("dataframe_type", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("row_count", [40, 1500])
def test_intervals_widen_for_columns_that_are_missing_at_prediction(dataframe_type, row_count, rng, seed):
    v = rng.uniform(0, 100, row_count)
    kind = rng.choice(list("abc"), row_count)
    columns = {"v": v, "copy": v + rng.normal(size=row_count), "kind": kind}
    y = v + 60 * (kind == "a") + rng.normal(size=row_count)
    model = make_regressor(seed).fit(dataframe_type(columns), y)
    reference_width = compute_mean_width(model, dataframe_type(columns))
    missing_numbers = np.full(row_count, np.nan)

    coverages = []
    for name, replaced_columns in [
        ("v", {"v": missing_numbers}),
        ("v", {"v": missing_numbers, "copy": missing_numbers}),
        ("kind", {"kind": [None] * row_count}),
        ("kind", {"kind": ["new"] * row_count}),
    ]:
        X = dataframe_type(columns | replaced_columns)
        covered_mask, messages = capture_messages(lambda X=X: compute_covered_mask(model, X, y))
        coverages.append(covered_mask.mean())
        assert repr(name) in messages
        assert compute_mean_width(model, X) > 1.3 * reference_width
    assert min(coverages[:2]) > 0.8
    # Without `kind`, a third of the rows have one large error, which an interval covers or misses as a whole.
    assert min(coverages[2:]) > 0.65
