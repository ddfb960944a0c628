"""Valid data of extreme size or magnitude."""

import numpy as np
import polars as pl
import pytest

import cuvee
from tests.support.evaluation_data import fit_and_evaluate
from tests.support.models import make_classifier, make_regressor


def test_five_thousand_columns(tmp_path, seed, rng):
    X = rng.normal(size=(120, 1)) + rng.normal(size=(120, 5000))
    y = X.mean(axis=1)
    pl.DataFrame(X.round(2)).write_csv(tmp_path / "wide.csv")
    table = cuvee.read_table(tmp_path / "wide.csv")

    make_regressor(seed, effort="fast").fit(table[:90], y[:90]).save(tmp_path / "model")
    report = cuvee.evaluate(cuvee.load(tmp_path / "model"), table[90:], y[90:])

    assert report.metrics["test"]["r2"] > 0.5


def test_one_thousand_classes(seed, rng):
    y = np.arange(6000) % 1000
    X = rng.normal(size=(1000, 12))[y] + rng.normal(0, 0.1, (6000, 12))

    report = fit_and_evaluate(make_classifier(seed, effort="fast"), X, y, train_row_count=5000)

    assert report.metrics["test"]["accuracy"] > 0.8
    assert len(report.to_html()) < 2e6


@pytest.mark.parametrize("magnitude", [1e-300, 1e-30, 1e30, 1e299])
def test_report_on_a_target_of_extreme_magnitude(magnitude, seed, rng):
    X = rng.normal(size=(200, 3))

    report = fit_and_evaluate(make_regressor(seed, effort="fast"), X, X[:, 0] * magnitude, train_row_count=150)

    assert report.metrics["test"]["r2"] > 0.9
    assert "beats" in report.metrics["verdict"]
    assert "<svg" in report.to_html()


@pytest.mark.parametrize("make_model", [make_regressor, make_classifier])
@pytest.mark.parametrize("row_count", [1, 2, 5])
def test_tuning_and_evaluation_on_very_few_rows(row_count, make_model):
    X = np.random.default_rng(0).normal(size=(row_count, 3))
    y = np.arange(row_count) % 2

    model = cuvee.tune(make_model(effort="fast"), X, y, trials=2)
    report = cuvee.evaluate(model, X, y)

    assert report.metrics["test"]["rows"] == row_count
    assert "too few" in report.verdict


@pytest.mark.parametrize("estimator_class", [cuvee.CuveeRegressor, cuvee.MLPRegressor])
def test_infinite_value_is_rejected_in_fit_and_predict(estimator_class):
    X = np.random.default_rng(0).normal(size=(200, 3))
    X_infinite = X.copy()
    X_infinite[7, 1] = -np.inf

    with pytest.raises(ValueError, match="infinity"):
        estimator_class(random_state=0).fit(X_infinite, X[:, 0])
    model = estimator_class(random_state=0).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="infinity"):
        model.predict(X_infinite)
