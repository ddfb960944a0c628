"""Neither a row number nor the order of the rows inflates a model's test score."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import r2_score

from tests.support.commands import run_fit, run_predict
from tests.support.models import make_regressor

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

ROW_NUMBERS = np.arange(200)
SHUFFLED_ROW_NUMBERS = np.random.default_rng(0).permutation(200)
DISTINCT_INTEGERS = np.random.default_rng(1).choice(10_000, 200, replace=False)
DAYS = pd.date_range("2015-01-01", periods=1200)
DAY_INDICES = np.arange(len(DAYS))


@pytest.mark.parametrize(
    ("name", "values", "is_ignored"),
    [
        ("anything", ROW_NUMBERS, True),
        ("anything", SHUFFLED_ROW_NUMBERS + 1, True),
        ("anything", ROW_NUMBERS.astype(str), True),
        ("anything", np.where(ROW_NUMBERS == 7, np.nan, ROW_NUMBERS), True),
        ("anything", np.flatnonzero(np.arange(250) % 5), True),
        ("invoice", ROW_NUMBERS + 100_001, True),
        ("Unnamed: 0", ROW_NUMBERS % 100, True),
        ("__index_level_0__", DISTINCT_INTEGERS, True),
        ("level_0", DISTINCT_INTEGERS, True),
        ("Sl. No.", DISTINCT_INTEGERS, True),
        ("customerId", np.r_[DISTINCT_INTEGERS[:-2], DISTINCT_INTEGERS[:2]], True),
        ("order_id", DISTINCT_INTEGERS * 10**14 + 1, True),
        ("day", ROW_NUMBERS, False),
        ("Jahr", ROW_NUMBERS + 1825, False),
        ("area", DISTINCT_INTEGERS, False),
        ("store_id", ROW_NUMBERS % 10, False),
    ],
)
@pytest.mark.parametrize("dataframe_type", [pd.DataFrame, pl.DataFrame])
def test_row_numbers_are_ignored_and_measurements_are_not(name, values, is_ignored, dataframe_type):
    X = dataframe_type({"v": np.random.default_rng(0).normal(size=200), name: values})

    model = make_regressor(effort="fast").fit(X, ROW_NUMBERS)

    assert model.ignored_columns_ == ([name] if is_ignored else [])


def test_row_number_is_retained_as_the_time_or_as_the_only_column():
    X = pd.DataFrame({"n": ROW_NUMBERS, "v": np.random.default_rng(0).normal(size=200)})
    y = ROW_NUMBERS

    assert make_regressor(effort="fast").fit(X.to_numpy(), y).ignored_columns_ == ["x0"]
    assert make_regressor(effort="fast").fit(X, y, time=X["n"]).ignored_columns_ == []
    assert make_regressor(effort="fast").fit(X[["n"]], y).ignored_columns_ == []
    metrics, _ = run_fit(X.assign(y=y), "--time=n", "--effort=fast")
    assert metrics["data"]["ignored_columns"] == []


@pytest.mark.parametrize("write_table", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
@pytest.mark.parametrize("row_count", [40, 1500])
def test_saved_index_of_a_sampled_dataframe_is_not_a_feature(write_table, row_count, rng, seed):
    population_size = 3 * row_count
    population = pd.DataFrame(
        {"noise": rng.normal(size=population_size), "y": np.sort(rng.normal(size=population_size))}
    )
    write_table(population.sample(row_count, random_state=seed), "table")

    metrics, output = run_fit("table", "--effort=fast", f"--seed={seed}")

    assert metrics["test"]["r2"] < 0.3
    assert "row numbers" in output


@pytest.mark.parametrize(
    "dates",
    [
        pytest.param(DAYS.where(DAY_INDICES % 9 > 0), id="missing values"),
        pytest.param(DAYS[::-1].strftime("%d/%m/%Y").where(DAY_INDICES > 0, "?"), id="descending"),
        pytest.param(DAYS.strftime("%Y%m%d").where(DAY_INDICES != 5, "0"), id="compact"),
        pytest.param(DAYS.strftime("%Y%m%d%H%M"), id="compact with time"),
        pytest.param(pd.to_numeric(DAYS.strftime("%Y%m%d")).where(DAY_INDICES != 5), id="numeric"),
        pytest.param(DAYS.strftime("%Y%m"), id="months"),
    ],
)
def test_table_sorted_by_date_is_tested_on_its_latest_rows(dates):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"when": dates, "x": rng.normal(size=1200), "y": rng.normal(size=1200).cumsum()})

    for options in ([], ["--time=when"]):
        metrics, _ = run_fit(table, "--effort=fast", *options)
        assert "latest" in metrics["tested_on"]
        assert metrics["test"]["rows"] == pytest.approx(240, abs=25)


def test_inferred_time_split_retains_yearly_seasonality(rng, seed):
    days = pd.date_range("2020-01-01", periods=1000)
    table = pd.DataFrame({"day": days, "y": 9 * np.sin(days.day_of_year / 58.1) + rng.normal(size=1000)})

    metrics, _ = run_fit(table[:700], f"--seed={seed}")
    predictions, _ = run_predict(table[700:])

    assert "latest" in metrics["tested_on"]
    assert r2_score(table["y"][700:], predictions["prediction"]) > 0.8
