"""The primary metric: its value, its baselines and the tasks that it applies to."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sklearn_metrics
from sklearn.linear_model import LinearRegression

import cuvee
from cuvee.evaluation.metric_functions import MetricContext
from cuvee.evaluation.metric_registry import compute_metric
from tests.support.commands import run_command
from tests.support.evaluation_data import TEST, TEST_ROW_COUNT, TRAIN, fit_and_evaluate, make_prices
from tests.support.models import make_classifier, make_regressor
from tests.support.samples import make_shops

SKLEARN_REGRESSION_METRICS = {
    "rmse": sklearn_metrics.root_mean_squared_error,
    "mae": sklearn_metrics.mean_absolute_error,
    "rmsle": sklearn_metrics.root_mean_squared_log_error,
    "mape": sklearn_metrics.mean_absolute_percentage_error,
    "poisson_deviance": sklearn_metrics.mean_poisson_deviance,
    "gamma_deviance": sklearn_metrics.mean_gamma_deviance,
    "tweedie_deviance": partial(sklearn_metrics.mean_tweedie_deviance, power=1.5),
}


@pytest.fixture(scope="module")
def data(seed):
    return make_prices(seed)


@pytest.fixture(scope="module")
def price_model(data, seed):
    return make_regressor(seed, effort="fast", loss="poisson").fit(data.X[TRAIN], data.prices[TRAIN])


@pytest.mark.parametrize("metric", SKLEARN_REGRESSION_METRICS)
def test_regression_metric_matches_sklearn_and_its_baselines_are_near_optimal(metric, data, price_model, rng):
    weights = rng.random(TEST_ROW_COUNT)
    y_true = data.prices[TEST]

    def compute_score(y_pred):
        y_pred = np.broadcast_to(y_pred, y_true.shape)
        return SKLEARN_REGRESSION_METRICS[metric](y_true, y_pred, sample_weight=weights)

    metrics = cuvee.evaluate(price_model, data.X[TEST], y_true, weights, metric=metric).metrics

    scores = {name: entry[metric]["value"] for name, entry in metrics["comparison"].items()}
    assert metrics["metric"] == metric
    assert scores["model"] == pytest.approx(compute_score(price_model.predict(data.X[TEST])))
    assert metrics["test"][metric] == pytest.approx(scores["model"])
    assert "rmse" in metrics["comparison"]["model"]

    def compute_training_score(constant):
        return SKLEARN_REGRESSION_METRICS[metric](data.prices[TRAIN], np.full_like(data.prices[TRAIN], constant))

    best_constant = min(np.geomspace(5, 200, 100), key=compute_training_score)
    assert scores["constant"] < 1.02 * compute_score(best_constant)

    log_linear_model = LinearRegression().fit(data.X[TRAIN], np.log(data.prices[TRAIN]))
    # The baselines see each feature clipped to its training range.
    X_test = np.clip(data.X[TEST], np.min(data.X[TRAIN], axis=0), np.max(data.X[TRAIN], axis=0))
    medians = np.exp(log_linear_model.predict(X_test))
    # Under log-normal noise, a metric's optimal prediction is the median times exp(multiplier * variance).
    variance_multiplier = {"mae": 0, "rmsle": 0, "mape": -1}.get(metric, 0.5)
    assert scores["linear"] < 1.05 * compute_score(medians * np.exp(variance_multiplier * 0.25))


@pytest.mark.parametrize(
    ("metric", "sklearn_metric"),
    [("auc", sklearn_metrics.roc_auc_score), ("average_precision", sklearn_metrics.average_precision_score)],
)
@pytest.mark.parametrize(
    "make_model",
    [partial(make_classifier, effort="fast"), partial(cuvee.MLPClassifier, 8, learning_rate_init=0.03)],
    ids=["ensemble", "mlp"],
)
def test_ranking_metric_scores_the_positive_class(metric, sklearn_metric, make_model, data, seed, rng):
    weights = rng.random(TEST_ROW_COUNT)
    model = make_model(random_state=seed).fit(data.X[TRAIN], data.labels[TRAIN])

    metrics = cuvee.evaluate(model, data.X[TEST], data.labels[TEST], weights, metric=metric).metrics

    entry = metrics["comparison"]["model"][metrics["metric"]]
    probabilities = model.predict_proba(data.X[TEST])[:, 0]
    assert entry["value"] == pytest.approx(sklearn_metric(data.is_bad[TEST], probabilities, sample_weight=weights))
    assert entry["interval"][0] < entry["value"] < entry["interval"][1]
    assert re.search("beats (both )?a constant", metrics["verdict"])
    assert metrics["test"]["positive"] == "bad"
    assert {"accuracy", "log_loss"} < metrics["comparison"]["model"].keys()


def test_evaluate_rejects_an_inapplicable_metric():
    X, prices, _ = make_prices(seed=0)
    model = make_regressor(effort="fast", loss="poisson").fit(X[:200], prices[:200])
    with pytest.raises(cuvee.CuveeError, match="rmse, mae"):
        cuvee.evaluate(model, X, prices, metric="auc")
    with pytest.raises(cuvee.CuveeError, match="target of 0"):
        cuvee.evaluate(model, X, np.zeros_like(prices), metric="mape")


@pytest.mark.usefixtures("in_temporary_directory")
def test_fit_command_rejects_an_inapplicable_metric_before_training():
    x = np.random.default_rng(0).normal(size=99)
    pd.DataFrame({"x": x, "y": list("abc") * 33}).to_csv("train.csv", index=False)

    result = run_command("fit", "train.csv", "--target=y", "--metric=auc")

    assert result.returncode == 2
    assert "log_loss" in result.stderr
    assert "Scoring" not in result.stderr


def test_quantile_model_is_scored_by_pinball_loss(seed):
    shops, targets = make_shops(seed)
    model = make_regressor(seed, effort="fast", loss="quantile", quantile=0.95)

    comparison = fit_and_evaluate(model, shops, targets["sales"]).metrics["comparison"]

    expected = sklearn_metrics.mean_pinball_loss(targets["sales"][300:], model.predict(shops[300:]), alpha=0.95)
    assert comparison["model"]["pinball_loss"]["value"] == pytest.approx(expected, rel=1e-5)
    assert comparison["constant"]["model_is"] == "better"


@pytest.mark.parametrize(
    ("key", "reference"),
    [
        ("roc_auc", sklearn_metrics.roc_auc_score),
        ("average_precision", sklearn_metrics.average_precision_score),
        ("log_loss", sklearn_metrics.log_loss),
    ],
)
def test_registry_metrics_match_scikit_learn_with_ties_and_weights(key, reference, rng):
    scores = rng.integers(1, 10, 200) / 10
    y_true = (rng.random(200) < scores).astype(np.int64)
    weights = rng.integers(0, 4, 200).astype(np.float64)
    score = compute_metric(key, y_true, np.c_[1 - scores, scores], weights, MetricContext(positive_index=1))
    assert score == pytest.approx(reference(y_true, scores, sample_weight=weights), rel=1e-12)
