import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.support.models import make_regressor


def format_with_decimal_comma(number):
    return f"{number:.2f}".replace(".", ",")


@pytest.mark.parametrize(
    ("format_number", "ambiguous_value", "outlier"),
    [("{:,.2f}".format, "1,234", "0,5"), (format_with_decimal_comma, "1.234", "0.5")],
)
def test_training_decimal_mark_takes_precedence_over_one_outlier(format_number, ambiguous_value, outlier):
    amounts = np.random.default_rng(0).uniform(0, 3000, 200)
    model = make_regressor(effort="fast").fit({"amount": list(map(format_number, amounts))}, amounts)
    predictions = model.predict({"amount": [ambiguous_value] * 30 + [outlier]})
    np.testing.assert_allclose(predictions[[0, -1]], model.predict({"amount": [1234, 0.5]}))


@pytest.mark.parametrize("make_column", [list, pd.Series, lambda values: pl.Series(values, dtype=pl.Object)])
def test_floats_among_strings_are_not_evidence_of_a_decimal_mark(make_column):
    amounts = np.linspace(0, 3000, 200)
    table = pl.DataFrame({"amount": list(map(format_with_decimal_comma, amounts))})
    model = make_regressor(effort="fast").fit(table, amounts)
    expected = model.predict({"amount": [1.125, 20.5, 300.25, 7.75, 1125.0, 2.5]})

    long_batch = make_column([1.125, 20.5, 300.25, 7.75, "1.125", "2,5"])
    np.testing.assert_allclose(model.predict({"amount": long_batch}), expected, rtol=1e-6)

    short_batch = make_column([1.125, "2,5"])
    np.testing.assert_allclose(model.predict({"amount": short_batch}), expected[[0, 5]], rtol=1e-6)
