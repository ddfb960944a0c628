"""The constant and linear baselines, and the verdict on the model."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.commands import run_fit
from tests.support.evaluation_data import fit_and_evaluate, make_prices
from tests.support.models import make_classifier, make_regressor


@pytest.mark.usefixtures("in_temporary_directory")
def test_class_weights_do_not_affect_the_baselines(seed):
    data = make_prices(seed)
    table = pd.DataFrame(data.X).add_prefix("x").assign(y=data.labels)

    unweighted, _ = run_fit(table, "--effort=fast", f"--seed={seed}")
    weighted, _ = run_fit(table, "--effort=fast", f"--seed={seed}", "--class-weight=balanced")

    for baseline in ("constant", "linear"):
        unweighted_loss = unweighted["comparison"][baseline]["log_loss"]["value"]
        weighted_loss = weighted["comparison"][baseline]["log_loss"]["value"]
        assert unweighted_loss == pytest.approx(weighted_loss, rel=0.02)
    assert "ranks rows better than chance, but by log loss" in weighted["verdict"]
    assert "class weights" in " ".join(weighted["overview"]["cautions"])


def make_factor_problem(rng, column_count):
    """Return 600 rows of noisy mixtures of five latent factors, and a target that follows the first factor."""
    factors = rng.normal(size=(600, 5))
    X = factors @ rng.normal(size=(5, column_count)) + 2 * rng.normal(size=(600, column_count))
    y = factors[:, 0] + 0.2 * rng.normal(size=600)
    return X, y


@pytest.mark.parametrize("column_count", [20, 150, 2000])
def test_linear_baseline_matches_tuned_ridge_regression(column_count, seed, rng):
    X, y = make_factor_problem(rng, column_count)

    report = fit_and_evaluate(make_regressor(seed, effort="fast"), X, y, train_row_count=100)

    reference = make_pipeline(StandardScaler(), RidgeCV(np.geomspace(0.01, 1e5, 30))).fit(X[:100], y[:100])
    reference_rmse = root_mean_squared_error(y[100:], reference.predict(X[100:]))
    assert report.metrics["comparison"]["linear"]["rmse"]["value"] < 1.07 * reference_rmse


@pytest.mark.parametrize("column_count", [20, 150, 2000])
def test_linear_baseline_matches_tuned_logistic_regression(column_count, seed, rng):
    X, values = make_factor_problem(rng, column_count)
    y = values > 0

    report = fit_and_evaluate(make_classifier(seed, effort="fast"), X, y, train_row_count=100)

    with warnings.catch_warnings(action="ignore"):
        reference = make_pipeline(StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss")).fit(X[:100], y[:100])
    reference_loss = log_loss(y[100:], reference.predict_proba(X[100:]))
    assert report.metrics["comparison"]["linear"]["log_loss"]["value"] < 1.2 * reference_loss


def test_linear_baseline_is_linear_in_skewed_features(seed, rng):
    X = rng.lognormal(size=(3000, 3)).clip(max=15)  # so that no test value is beyond the training range
    y = X @ [1, -2, 3] + rng.normal(size=3000)

    report = fit_and_evaluate(make_regressor(seed, effort="fast"), X, y, train_row_count=2500)

    assert report.metrics["comparison"]["linear"]["rmse"]["value"] == pytest.approx(1, abs=0.1)
    assert "beats a constant prediction, but" in report.verdict


@pytest.mark.parametrize("metric", ["rmse", "log_loss", "auc"])
def test_verdict_rarely_claims_skill_on_noise(metric, seed, rng):
    make_model = make_regressor if metric == "rmse" else make_classifier
    model = make_model(seed, effort="fast", learners="ridge")
    false_positive_count = 0
    for _ in range(100):
        X = rng.normal(size=(200, 2))
        y = rng.normal(size=200) if metric == "rmse" else rng.random(200) < 0.3
        report = fit_and_evaluate(model, X, y, train_row_count=100, metric=metric)
        if "learnt nothing" not in report.verdict:
            false_positive_count += 1
    assert false_positive_count <= 5
