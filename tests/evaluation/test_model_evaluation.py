"""How `cuvee.evaluate` reads its arguments."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import root_mean_squared_error

import cuvee
from tests.support.evaluation_data import make_prices
from tests.support.models import make_classifier, make_regressor


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_time_column_is_parsed_with_the_training_format(library):
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    y = 2 * x + noise
    dates = pd.date_range("2020-01-01", periods=300)
    date_strings = np.array(dates.strftime("%d/%m/%Y").tolist())
    table = library.DataFrame({"x": x, "day": date_strings})
    model = make_regressor(effort="fast").fit(table, y, time=table["day"])

    is_ambiguous = dates.day <= 12  # also valid as month/day/year
    ambiguous_table = library.DataFrame({"x": x[is_ambiguous], "day": date_strings[is_ambiguous]})
    expected = cuvee.evaluate(model, ambiguous_table, y[is_ambiguous], time=dates[is_ambiguous])
    report = cuvee.evaluate(model, ambiguous_table, y[is_ambiguous])
    assert report.verdict == expected.verdict
    assert report.metrics["comparison"] == expected.metrics["comparison"]

    undated_table = library.DataFrame({"x": x, "day": [None] * 300})
    rmse = cuvee.evaluate(model, undated_table, y).metrics["test"]["rmse"]
    assert rmse == pytest.approx(root_mean_squared_error(y, model.predict(undated_table)), rel=1e-5)


def test_nan_in_a_list_of_labels_is_a_missing_target():
    data = make_prices(seed=0)
    X = data.X[:400]
    labels = data.labels[:400].tolist()
    model = make_classifier(effort="fast").fit(X, labels)

    with pytest.warns(UserWarning, match="1 of 400 rows"):
        report = cuvee.evaluate(model, X, [float("nan"), *labels[1:]])

    assert np.sum(report.metrics["test"]["confusion_matrix"]) == 399
