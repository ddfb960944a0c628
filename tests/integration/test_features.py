"""Every column type and every table format, from the input to the predictions."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuvee import CuveeError
from cuvee.data.schema.date.calendar_features import compute_date_feature
from cuvee.data.schema.inference import infer_table
from tests.support.models import make_regressor

ROW_COUNT = 1200


def make_wines(seed):
    """Return a dataframe with every column type, and a noiseless target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "id": np.arange(ROW_COUNT),
            "name": [f"wine {row}" for row in range(ROW_COUNT)],
            "size": np.where(rng.random(ROW_COUNT) < 0.1, np.nan, rng.normal(size=ROW_COUNT)),
            "colour": rng.choice(np.array(["red", "white", "None", None]), ROW_COUNT),
            "is_old": rng.random(ROW_COUNT) < 0.5,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=ROW_COUNT), "D"),
            "constant": 3,
            "empty": np.nan,
        }
    )
    is_weekend = X["day"].dt.day_of_week >= 5
    y = X["size"].fillna(3) + 2 * (X["colour"] == "None") - X["colour"].isna() + X["is_old"] + 2 * is_weekend
    return X, y.to_numpy()


WINES, TARGET = make_wines(seed=0)


def convert_to_polars_categorical_and_date(dataframe):
    return pl.from_pandas(dataframe).with_columns(pl.col("colour").cast(pl.Categorical), pl.col("day").dt.date())


CONVERTERS = {
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "nullable dtypes": pd.DataFrame.convert_dtypes,
    "pyarrow dtypes": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "object dtypes": lambda X: X.astype({"colour": "category", "is_old": object, "size": object, "day": object}),
    "time zone": lambda X: X.assign(day=X["day"].dt.tz_localize("UTC")),
    "polars categorical and date": convert_to_polars_categorical_and_date,
    "polars lazy": lambda X: pl.from_pandas(X).lazy(),
}


@pytest.fixture(scope="module")
def model():
    return make_regressor(effort="fast").fit(WINES, TARGET)


def test_every_column_type_is_learned_or_ignored(seed):
    X, y = make_wines(seed)

    model = make_regressor(seed, effort="fast").fit(X, y)

    assert model.score(X, y) > 0.98
    assert model.ignored_columns_ == ["id", "name", "constant", "empty"]


@pytest.mark.parametrize("table_format", CONVERTERS)
def test_every_table_format_gives_the_same_model(model, table_format):
    converted = CONVERTERS[table_format](WINES)
    expected = model.predict(WINES)

    np.testing.assert_array_equal(model.predict(converted), expected)
    np.testing.assert_array_equal(make_regressor(effort="fast").fit(converted, TARGET).predict(WINES), expected)


def test_columns_are_matched_by_name_or_else_by_index(model):
    expected = model.predict(WINES)
    reordered = WINES.drop(columns="id").iloc[:, ::-1].assign(extra=[[]] * ROW_COUNT)

    np.testing.assert_array_equal(model.predict(reordered), expected)
    np.testing.assert_array_equal(model.predict(WINES.to_numpy()), expected)


def test_renamed_or_retyped_column_is_rejected(model):
    with pytest.raises(CuveeError, match="Is 'color' meant to be 'colour'"):
        model.predict(WINES.rename(columns={"colour": "color"}))
    with pytest.raises(CuveeError, match="'size' held numbers in training, but holds text"):
        model.predict(WINES.assign(size="large"))


def test_empty_table_gives_no_predictions(model):
    assert model.predict(WINES[:0]).shape == (0,)


def test_missing_values_and_unseen_categories_are_predicted_within_the_target_range(model):
    X = pd.DataFrame({"size": [None, 0], "colour": [None, "blue"], "is_old": None, "day": None})

    predictions = model.predict(X)

    assert (predictions > TARGET.min()).all()
    assert (predictions < TARGET.max()).all()
    # A missing size adds 3 to the target and a missing colour subtracts 1; an unseen colour adds about 0.25.
    assert predictions[0] - predictions[1] == pytest.approx(1.75, abs=1)


@given(st.datetimes(datetime.datetime(1901, 1, 1), datetime.datetime(2099, 12, 31)))
def test_calendar_features_match_the_datetime_module(timestamp):
    seconds = infer_table([[timestamp.replace(microsecond=0)]]).columns["x0"].values
    expected = {
        "day_of_year": timestamp.timetuple().tm_yday - 1,
        "day_of_month": timestamp.day - 1,
        "weekday": timestamp.weekday(),
        "hour": timestamp.hour,
    }

    assert {name: np.floor(compute_date_feature(seconds, name)[0]) for name in expected} == expected


def test_date_strings_are_dates_unless_declared_categorical():
    day_offsets = np.arange(300) % 150
    days = np.datetime64("2024-01-01") + day_offsets
    y = day_offsets % 7
    date_table = pl.DataFrame({"day": days})
    string_table = pd.DataFrame({"day": days.astype(str)})
    model = make_regressor(effort="fast")

    expected = model.fit(date_table, y, time=days).predict(date_table)
    np.testing.assert_array_equal(model.predict(string_table), expected)

    model.fit(string_table, y, time=string_table["day"])
    np.testing.assert_array_equal(model.predict(string_table), expected)

    model.fit(string_table.astype("category"), y)
    assert model.ensemble_.schema.column_types["day"].name == "category"


def test_dicts_of_rows_or_columns_predict_like_a_dataframe():
    table = pl.DataFrame({"size": [1.5, None, 3, 4] * 9, "kind": ["a", "b", None, "a"] * 9})
    model = make_regressor(effort="fast").fit(table, np.arange(36) % 4)
    expected = model.predict(table)

    np.testing.assert_array_equal(model.predict(table.to_dicts()), expected)
    np.testing.assert_array_equal(model.predict(table.to_dict(as_series=False)), expected)
    assert [model.predict(row)[0] for row in table[:4].to_dicts()] == expected[:4].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"X": "a.csv"}, "read_table"), ({"y": "x0"}, "not its name"), ({"groups": "x0"}, "one value for each row")],
)
def test_name_passed_instead_of_values_is_rejected(arguments, message):
    valid_arguments = {"X": np.eye(3), "y": [1, 2, 3]}

    with pytest.raises(CuveeError, match=message):
        make_regressor().fit(**valid_arguments | arguments)
