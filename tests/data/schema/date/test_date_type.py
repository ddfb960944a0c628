import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from cuvee.data.io import reader
from tests.support.coercion import assert_coerced, to_timestamps
from tests.support.commands import run_predict, save_for_commands
from tests.support.models import capture_messages, make_regressor

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

TIMES = pd.date_range("2023-01-01", periods=400, freq="23h")


def fit_month_model(formats_by_column, seed=0):
    """Return a model that predicts the month from one date, which each column has in its own format."""
    days = np.random.default_rng(seed).integers(365, size=400)
    dates = pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")
    X = {name: dates.strftime(date_format) for name, date_format in formats_by_column.items()}
    return make_regressor(seed, effort="fast").fit(X, np.asarray(dates.month, float))


@pytest.mark.parametrize(
    ("training_values", "new_values", "expected_values", "expected_message"),
    [
        (TIMES, [20240131, np.nan], [*to_timestamps("2024-01-31"), np.nan], ""),
        (TIMES, [45000, 45001], None, "plain numbers"),
        (TIMES.strftime("%d/%m/%Y"), ["02/03/2024"], to_timestamps("2024-03-02"), ""),
        ([*TIMES.astype(str), "ongoing", "ongoing"], ["ongoing"], [np.nan], ""),
        (TIMES, ["02/03/2024"], None, "day or the month"),
        (TIMES, pd.period_range("2024Q2", periods=1, freq="Q"), to_timestamps("2024-04-01"), ""),
    ],
)
def test_values_are_coerced_to_dates_or_rejected(training_values, new_values, expected_values, expected_message):
    assert_coerced(training_values, new_values, expected_values, expected_message)


@pytest.mark.parametrize("dataframe_class", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
@pytest.mark.parametrize(("row_count", "outlier_count"), [(1, 1), (50, 1), (50, 4), (40_000, 5)])
def test_training_date_order_takes_precedence_over_a_few_outliers(dataframe_class, row_count, outlier_count):
    model = fit_month_model({"date": "%d/%m/%Y"})
    outliers = [f"03/{20 + index}/2023" for index in range(outlier_count)]
    batch = dataframe_class({"date": ["02/11/2023"] * row_count + outliers})

    predictions, messages = capture_messages(lambda: model.predict(batch))

    expected = model.predict({"date": ["2023-11-02", f"2023-03-{19 + outlier_count}"]})
    np.testing.assert_allclose(predictions[[0, -1]], expected)
    assert "02/11/2023 is read with the day first" in messages


def test_batch_that_is_consistently_in_another_date_order_is_read_in_that_order():
    model = fit_month_model({"start": "%d/%m/%Y", "end": "%d/%m/%Y"})
    batch = {"start": ["02/11/2023", "03/25/2023", "04/14/2023"], "end": ["02/12/2023"] * 3}
    expected = model.predict({"start": "2023-02-11", "end": "2023-02-12"})
    np.testing.assert_allclose(model.predict(batch)[0], expected)


def test_saved_model_retains_the_date_order_of_each_column():
    save_for_commands(fit_month_model({"shipped": "%d/%m/%Y", "paid": "%m.%d.%Y"}))
    model = cuvee.load("m")
    expected = model.predict({"shipped": "2023-03-25", "paid": "2023-03-11"})
    np.testing.assert_allclose(model.predict({"shipped": "25/03/2023", "paid": "03.11.2023"}), expected)


@pytest.mark.parametrize("outlier_index", [0, 700])
def test_date_order_is_the_same_in_chunks_as_in_one_table(outlier_index, seed, monkeypatch):
    model = fit_month_model({"date": "%d/%m/%Y"}, seed)
    save_for_commands(model)
    dates = ["02/11/2023"] * 700
    dates.insert(outlier_index, "03/25/2023")
    table = pd.DataFrame({"date": dates, "row": range(701)})
    monkeypatch.setattr(reader, "CHUNK_BYTE_COUNT", 2000)

    output, _ = run_predict(table)

    np.testing.assert_allclose(output.prediction, model.predict(table))
    assert output.prediction[350] == pytest.approx(11, abs=0.5)
