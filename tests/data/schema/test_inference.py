import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

import cuvee
from cuvee.data.schema.inference import infer_table
from tests.support.coercion import AGES
from tests.support.commands import run_fit, save_for_commands
from tests.support.models import capture_messages, make_regressor

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.mark.parametrize(
    ("values", "expected_type_name"),
    [
        ([*AGES, "?", "unknown", "05"], "number"),
        ([1.5, 2, "n/a", None, Decimal("3.25"), 7, 8], "number"),
        ([True, False, "?", None], "number"),
        ([f"{age} KG" for age in AGES] + ["5 kgs", "0"], "number"),
        ([f"${age}" for age in AGES] + AGES, "number"),
        (1_700_000_000_000_000_000 + 10**9 * (np.arange(90) % 9), "number"),
        ([f"{age} kg" for age in AGES] + [f"{age} lb" for age in AGES], "text"),
        ([f"${age}" for age in AGES] + [f"€{age}" for age in AGES], "text"),
        ([f"{age}%" for age in AGES] + [f"0.{age}" for age in AGES], "text"),
        ([f"{age}k" for age in AGES] + ["850"], "category"),
        ([str(code) for code in range(10_000, 10_300)] + ["02134"], "category"),
        ([str(code) for code in range(100, 400)] + ["V57", "V58", "E88"] * 3, "category"),
        (AGES + ["refused"] * 30, "number"),
        (pd.array([True, None, False], "bool[pyarrow]"), "number"),
        ([10**400, 1] * 3, "category"),
        (pd.arrays.SparseArray([0, 0, 3]), "number"),
        (["1", "2", "3", "many"] * 9, "category"),
        (["None", None] * 9, "category"),
        (pd.Categorical([1, 2, 3]), "category"),
        (pl.Series(["1", "2"], dtype=pl.Enum(["1", "2"])), "category"),
        (pa.array(["1", "2"]).dictionary_encode(), "category"),
        (np.uint64(2**63) + np.arange(30, dtype=np.uint64) % np.uint64(3), "category"),
        ([f"2024-01-{day:02}" for day in range(1, 30)] + ["soon", "2024-02-30", "-"], "date"),
        ([20240131, 20240201, 20231225, np.nan], "date"),
        ([202401 + month for month in range(12)], "date"),
        (["2023Q4", "2024Q1"], "date"),
        (list(pd.period_range("2020-01", periods=5, freq="W")), "date"),
        (list(range(20240001, 20240400)), "number"),
        (list(range(1990, 2020)), "number"),
    ],
)
def test_column_type_is_inferred(values, expected_type_name):
    assert infer_table({"c": values}).schema.column_types["c"].name == expected_type_name


@pytest.mark.parametrize("categorical", ["shop", ["shop"], [0], np.array([True, False]), {"shop"}])
def test_categorical_parameter_overrides_inference(categorical):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.integers(5, size=60), "x": rng.normal(size=60)})
    model = clone(make_regressor(effort="fast", categorical=categorical)).fit(X, X.shop % 2)
    save_for_commands(model)

    column_types = cuvee.load("m").ensemble_.schema.column_types
    assert [column_type.name for column_type in column_types.values()] == ["category", "number"]
    _, messages = capture_messages(lambda: model.predict({"shop": 2.5, "x": 0}))
    assert "unseen" in messages


def test_categorical_parameter_rejects_an_unknown_column():
    X = pd.DataFrame({"shop": np.arange(60) % 5, "x": np.linspace(0, 1, 60)})
    with pytest.raises(cuvee.CuveeError, match="no column 'shops'"):
        make_regressor(categorical=["shops"]).fit(X, X.x)


def test_digits_that_were_read_as_categorical_are_fitted_as_categories():
    table = cuvee.read_table(io.BytesIO(b"zip,town\n" + b"10001,a\n94110,b\n" * 9), categorical=["zip", "town"])
    assert table.row(0) == ("10001", "a")
    model = make_regressor(effort="fast").fit(table, [0, 1] * 9)
    assert model.ensemble_.schema.column_types["zip"].name == "category"


def test_categorical_column_is_used_in_a_table_of_40_rows(rng, seed):
    soil = np.resize(["clay", "sand", "loam"], 40)
    table = pd.DataFrame({"soil": soil, "x": rng.normal(size=40), "y": 10.0 * (soil == "clay") + rng.normal(size=40)})
    metrics, _ = run_fit(table, f"--seed={seed}")
    assert metrics["test"]["r2"] > 0.8


def convert_to_timestamps(values):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(values * 20, "D")


MONOTONIC_CONVERSIONS = {
    "one question mark": lambda values: ["?", *map(str, values[1:])],
    "currency": lambda values: [f"${value * 100:,.2f}" for value in values],
    "US dates": lambda values: convert_to_timestamps(values).strftime("%m/%d/%Y %H:%M"),
    "months": lambda values: pd.period_range("1950-01", periods=len(values), freq="M")[values.argsort().argsort()],
    "Arrow durations": lambda values: pd.Series(pd.to_timedelta(values, "h")).astype("duration[ns][pyarrow]"),
    "Arrow dates": lambda values: pd.Series(convert_to_timestamps(values).date, dtype="date32[pyarrow]"),
}


@pytest.mark.parametrize("conversion", MONOTONIC_CONVERSIONS)
def test_formatted_numbers_and_dates_in_a_dataframe_are_features(conversion, rng, seed):
    y = rng.uniform(0, 100, 900).round(3)
    X = pd.DataFrame({"v": MONOTONIC_CONVERSIONS[conversion](y), "x": rng.normal(size=900)})
    model = make_regressor(seed, effort="fast").fit(X[:700], y[:700])
    assert model.score(X[700:], y[700:]) > 0.9
