"""Contributions and feature importances."""

import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from tests.support.commands import run_fit, run_predict, save_for_commands
from tests.support.models import make_classifier, make_regressor
from tests.support.samples import SHOPS, TARGETS

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


def compute_exact_shapley_values(model, X, background):
    """Return the Shapley values of `predict_proba`, with shape (rows, columns, classes), from every column order."""
    row_count, column_count = X.shape

    def predict_mean_probabilities(mixed_rows):
        probabilities = model.predict_proba(mixed_rows.reshape(-1, column_count))
        return probabilities.reshape(row_count, len(background), -1).mean(axis=1)

    totals = np.zeros((row_count, column_count, len(model.classes_)))
    for column_order in itertools.permutations(range(column_count)):
        mixed_rows = np.tile(background, (row_count, 1, 1))
        for column in column_order:
            totals[:, column] -= predict_mean_probabilities(mixed_rows)
            mixed_rows[:, :, column] = X[:, column, None]
            totals[:, column] += predict_mean_probabilities(mixed_rows)
    return totals / math.factorial(column_count)


def test_contributions_are_the_shapley_values_of_a_known_function(rng, seed):
    X = pd.DataFrame(rng.normal(size=(6000, 5)), columns=list("abcde"))
    X["kind"] = rng.choice(["x", "y"], 6000)
    interaction = X["b"] * X["c"]
    kind_effect = np.where(X["kind"] == "x", 1.5, -1.5)
    expected = np.c_[2 * X["a"], interaction / 2, interaction / 2, X["d"] ** 2 - 1, np.zeros(6000), kind_effect]
    y = 10 + expected.sum(axis=1) + 0.2 * rng.normal(size=6000)
    model = make_regressor(seed).fit(X, y)

    explanation = model.explain(X[:500])

    assert np.corrcoef(explanation.values.ravel(), expected[:500].ravel())[0, 1] > 0.98
    assert explanation.feature_names == list(X)
    assert explanation.data[0].tolist() == X.iloc[0].tolist()
    mean_magnitudes = np.abs(expected).mean(axis=0)
    np.testing.assert_allclose(model.feature_importances_, mean_magnitudes / mean_magnitudes.sum(), atol=0.03)


def test_multiclass_contributions_approximate_the_exact_shapley_values(rng, seed):
    X = rng.normal(size=(3000, 3))
    octants = (X > 0) @ [1, 2, 4]
    model = make_classifier(seed, effort="fast").fit(X, octants)

    contributions = model.explain(X[:20]).values

    expected = compute_exact_shapley_values(model, X[:20], background=X[-300:])
    assert np.corrcoef(contributions.ravel(), expected.ravel())[0, 1] > 0.85


@pytest.mark.parametrize("row_count", [40, 400])
@pytest.mark.parametrize(
    ("make_model", "parameters", "target", "output_shape"),
    [
        (make_regressor, {}, "sales", ()),
        (make_regressor, {"effort": "fast", "loss": "gamma"}, "sales", ()),
        (make_regressor, {"effort": "fast", "loss": "squared_log_error"}, ["sales", "grade"], (2,)),
        (make_classifier, {"positive": False}, "is_busy", ()),
        (make_classifier, {"effort": "fast", "ordinal": ["low", "mid", "high"]}, "level", (3,)),
        (make_classifier, {"effort": "fast"}, ["is_busy", "is_large"], (2,)),
    ],
)
def test_contributions_sum_to_the_prediction_and_depend_only_on_their_row(
    make_model, parameters, target, output_shape, row_count
):
    y = TARGETS[target][:row_count]
    if make_model is make_regressor:
        y = np.abs(y.to_numpy()) + 1  # the gamma loss needs a positive target
    model = make_model(**parameters).fit(SHOPS[:row_count], y)
    save_for_commands(model)
    out_of_distribution_rows = SHOPS[:3].with_columns(pl.col("area") * 2, kind=pl.lit("new"))
    X = pl.concat([SHOPS[:30], out_of_distribution_rows, SHOPS.clear(1)])
    expected = getattr(model, "predict_proba", model.predict)(X)
    if target == "is_busy":
        expected = expected[:, 0]  # the positive class is False

    explanation = cuvee.load("m").explain(X)

    assert explanation.values.shape == (*X.shape, *output_shape)
    assert not explanation.values[:, X.columns.index("name")].any()  # an ignored column
    np.testing.assert_allclose(explanation.base_values + explanation.values.sum(axis=1), expected, atol=1e-9)
    (single_row_values,) = model.explain(X[31:32].to_pandas()).values
    np.testing.assert_allclose(single_row_values, explanation.values[31], atol=1e-4 * np.abs(explanation.values).max())
    assert model.feature_importances_.shape == (SHOPS.width,)
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_reasons_are_the_columns_that_favor_the_predicted_class(rng, seed):
    table = pd.DataFrame(rng.normal(size=(3000, 4)), columns=list("abcd"))
    table["y"] = np.where(table["a"] + table["b"] + table["c"] > 1, "bad", "good")
    run_fit(table, "--effort=fast", f"--seed={seed}")
    X = pd.DataFrame([[2.5, 0.8, -1.8, 0], [-2.5, 1.8, -0.4, 0]], columns=list("abcd"))

    predictions, _ = run_predict(X, "--explain")

    reasons = predictions[["prediction", "reason_1", "reason_2"]].to_numpy().tolist()
    assert reasons == [["bad", "a", "b"], ["good", "a", "c"]]
    assert (predictions["effect_2"] > 0).all()


@pytest.mark.parametrize("options", [[], ["--time=date"]])
def test_reasons_do_not_depend_on_the_other_rows_of_the_batch(options):
    rng = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=700)
    x = rng.normal(size=700)
    y = 100.0 * (days.day_of_week > 4) + x + rng.normal(size=700)
    run_fit(pd.DataFrame({"date": days, "x": x, "y": y}), *options)
    saturday_and_weekdays = pd.DataFrame({"date": ["2021-12-04", "2021-12-06", "2021-12-07"], "x": 0.5})

    single_row, _ = run_predict(saturday_and_weekdays[:1], "--explain")
    batch, _ = run_predict(saturday_and_weekdays, "--explain")

    assert single_row["reason_1"][0] == batch["reason_1"][0] == "date"
    assert single_row["effect_1"][0] == pytest.approx(batch["effect_1"][0], abs=0.01)
    assert single_row["effect_1"][0] > 50


@pytest.mark.parametrize("model_type", ["ensemble", "mlp"])
def test_importance_finds_the_predictive_columns_of_a_wide_table(model_type, rng, seed):
    X = rng.normal(size=(1500, 500))
    y = 3 * X[:, 417] - 2 * X[:, 9] + rng.normal(size=1500)
    if model_type == "ensemble":
        model = make_regressor(seed, effort="fast")
    else:
        model = cuvee.MLPRegressor(
            hidden_layer_sizes=8, alpha=10, learning_rate_init=0.02, max_iter=30, random_state=seed
        )
    model.fit(X[:1200], y[:1200])

    importances = cuvee.evaluate(model, X[1200:], y[1200:]).metrics["importance"]

    assert [entry["column"] for entry in importances[:2]] == ["x417", "x9"]
    if model_type == "ensemble":
        assert np.argsort(-model.feature_importances_)[:2].tolist() == [417, 9]
