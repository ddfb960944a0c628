"""A category from training is recognized in any dtype and format."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import r2_score

import cuvee
from tests.support.coercion import LONG_INTEGERS, assert_coerced, coerce_values
from tests.support.commands import run_fit, run_predict, save_for_commands
from tests.support.models import make_regressor

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.mark.parametrize(
    ("categories", "new_values", "expected"),
    [
        (["02134", "10001"], [2134, 10001.0, "2134", " 02134 ", "2134.0"], ["02134", "10001", *["02134"] * 3]),
        (["True", "False", "Maybe"], [True, False, "TRUE", 0], ["True", "False", "True", "False"]),
        (["yes", "no"], np.array([True, False]), ["yes", "no"]),
        (["café", "bar"], ["cafe\u0301", "café\xa0", "\uff42\uff41\uff52", "BAR"], ["café", "café", "bar", "bar"]),
        (["a", "A"], ["A", " a"], ["A", "a"]),
        (["NA", "EU", ""], ["NA", " NA ", None, "N/A"], ["NA", "NA", "", ""]),
        (["250.1", "250.10", "V5"], ["250.10", "250.1"], ["250.10", "250.1"]),
        (["250.10", "V5"], [250.1], ["250.10"]),
        (["0.1", "x"], np.float32([0.1]), ["0.1"]),
        (LONG_INTEGERS, np.array(LONG_INTEGERS[::-1], np.int64), LONG_INTEGERS[::-1]),
        (LONG_INTEGERS, pd.array([int(LONG_INTEGERS[1]), None], "Int64"), [LONG_INTEGERS[1], ""]),
        (LONG_INTEGERS, pl.Series([int(LONG_INTEGERS[0]), None], dtype=pl.UInt64), [LONG_INTEGERS[0], ""]),
        (LONG_INTEGERS, [Decimal(LONG_INTEGERS[1])], [LONG_INTEGERS[1]]),
        (LONG_INTEGERS, [float(LONG_INTEGERS[2]), np.nan], [LONG_INTEGERS[2], ""]),
        (LONG_INTEGERS, ["5234567890123456788"], ["5234567890123456788"]),
        (["2024-01-31", "never"], pd.to_datetime(["2024-01-31"]), ["2024-01-31"]),
        (["2024-01-31", "never"], [datetime.datetime(2024, 1, 31)], ["2024-01-31"]),
    ],
)
def test_known_category_matches_in_any_representation(categories, new_values, expected):
    assert_coerced(categories * 9, new_values, expected, expected_message="")


@pytest.mark.parametrize(("categories", "number"), [(["007", "7", "x"], 7), (LONG_INTEGERS, float(LONG_INTEGERS[0]))])
def test_number_that_matches_several_categories_produces_a_warning(categories, number):
    _, messages = coerce_values(categories * 9, [number])
    assert "Read it as text" in messages


@pytest.mark.parametrize("category", ["None", "null"])
def test_category_that_pandas_reads_as_missing_is_recognized(category, rng, seed):
    garage = rng.choice([category, "Brick", "Wood"], 200)
    x = rng.normal(size=200)
    y = 9.0 * (garage == category) + x
    run_fit(pd.DataFrame({"garage": garage, "x": x, "y": y}), "--effort=fast", f"--seed={seed}")
    assert r2_score(y, cuvee.load("m").predict(pd.read_csv("train.csv"))) > 0.95


@pytest.mark.parametrize(
    "categories",
    [["02134", "01002", "07030"], [" red", " blue", " grey"], [f"{digit}234567890123456789" for digit in "123"]],
    ids=["leading zeros", "padded", "19 digits"],
)
def test_model_from_the_command_recognizes_categories_as_pandas_reads_them(categories, rng, seed):
    codes = rng.integers(3, size=600)
    x = rng.normal(size=600)
    y = 5.0 * codes + rng.normal(size=600) / 9
    run_fit(pd.DataFrame({"code": np.take(categories, codes), "x": x, "y": y}), "--effort=fast", f"--seed={seed}")
    assert r2_score(y, cuvee.load("m").predict(pd.read_csv("train.csv"))) > 0.95


@pytest.mark.parametrize("write_table", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet], ids=["csv", "parquet"])
def test_known_category_in_a_file_is_not_read_as_missing(write_table):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"zone": rng.choice(["NA", "EU", "AP"], 300), "x": rng.normal(size=300)})
    model = make_regressor().fit(X, 10.0 * (X["zone"] == "NA").to_numpy())
    save_for_commands(model)
    write_table(X, "new")
    output, _ = run_predict("new")
    np.testing.assert_allclose(output.prediction, model.predict(X), atol=1e-3)


def test_boolean_categories_are_recognized_in_a_csv_file():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"member": pd.Categorical(rng.random(300) < 0.5), "x": rng.normal(size=300)})
    model = make_regressor().fit(X, 10.0 * X.member.astype(int))
    save_for_commands(model)
    output, _ = run_predict(X)
    np.testing.assert_allclose(output.prediction, model.predict(X), atol=1e-3)
