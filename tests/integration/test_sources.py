"""A table with every type of column gives the same model and predictions from every container and file format."""

import datetime
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import cuvee
from cuvee.data.io import reader
from cuvee.data.io.delimited import blocks
from cuvee.data.io.excel.cells import NUMBER_FORMATS
from tests.support.commands import run_fit, run_predict, save_for_commands
from tests.support.models import make_regressor

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

RANKS = ["Acting", "Chief", "Deputy", "Junior", "Senior"]
ROLES = ["café cook", "guard", "judge", "nurse", "pilot", "vet"]
MODEL_PARAMETERS = {"effort": "fast", "members": 2, "epochs": 3}
MODEL_FLAGS = [f"--{name}={value}" for name, value in MODEL_PARAMETERS.items()]


def make_table(row_count, data_seed, time_zone, missing_fraction):
    """Return a pandas dataframe with every type of column, and a target that depends on all of them."""
    rng = np.random.default_rng(data_seed)

    def draw_balanced(values):
        return np.array(values, object)[rng.permutation(np.arange(row_count) % len(values))]

    def draw_times(start, unit, max_offset):
        return pd.Timestamp(start, tz="UTC") + pd.to_timedelta(rng.integers(max_offset, size=row_count), unit)

    table = pd.DataFrame(
        {
            "real": rng.normal(size=row_count).round(4),
            "count": pd.array(rng.integers(-50, 5000, row_count), "Int64"),
            "flag": pd.array(draw_balanced([True, False]), "boolean"),
            "town": draw_balanced(["Köln", "São Paulo", "New York", "Åre"]),
            "zip": draw_balanced(["02134", "10001", "00501"]),
            "account": pd.array(draw_balanced([1234567890123456781 + offset for offset in range(3)]), "Int64"),
            "day": draw_times("2019-01-13", "D", 1500).date,
            "compact": pd.array(draw_times("2020-01-01", "D", 900).strftime("%Y%m%d").astype(int), "Int64"),
            "timestamp": draw_times("2023-01-01", "min", 500_000).tz_convert(time_zone).as_unit("us"),
            "time": draw_times("2000-01-01", "s", 86_400).time,
            "duration": pd.to_timedelta(rng.integers(-9000, 400_000, row_count), "s").as_unit("us"),
            "mass": [f"{mass:.1f} kg" for mass in rng.uniform(1, 90, row_count)],
            "price": [f"${price:,.2f}" for price in rng.uniform(1, 9000, row_count)],
            "rate": [f"{rate}%" for rate in rng.integers(2, 99, row_count)],
            "job": [f"{rank} {role}" for rank, role in zip(draw_balanced(RANKS), draw_balanced(ROLES), strict=True)],
            "name": [f"person {index}" for index in range(row_count)],
        }
    )
    y = sum(table[name].rank(method="dense").to_numpy(float) / table[name].nunique() for name in table)
    return table.mask(rng.random(table.shape) < missing_fraction), y.round(4)


def to_objects(table):
    return table.astype(object).where(table.notna(), None)


def to_strings(table):
    return to_objects(table).map(lambda value: None if value is None else str(value))


def to_padded_decomposed_strings(table):
    return to_strings(table).map(lambda text: f" {unicodedata.normalize('NFD', text)} ", na_action="ignore")


def write_workbook(table, path):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        percent_format = workbook.add_format({"num_format": "0.0%"})
        formats_by_type = {
            value_type: workbook.add_format({"num_format": code}) for value_type, code in NUMBER_FORMATS.items()
        }
        sheet.write_row(0, 0, table.columns)
        for column_index, (name, values) in enumerate(to_objects(table).items()):
            # A cell cannot represent a long integer, a time zone or a negative duration.
            is_string_column = name in ("account", "timestamp", "duration")
            for row_index, value in enumerate(values, start=1):
                if value is None:
                    continue
                if name == "rate":
                    sheet.write(row_index, column_index, int(value.removesuffix("%")) / 100, percent_format)
                else:
                    cell_value = str(value) if is_string_column else value
                    sheet.write(row_index, column_index, cell_value, formats_by_type.get(type(value)))


def write_european_csv(table, path):
    days = table["day"].map(lambda day: f"{day:%d.%m.%Y}", na_action="ignore")
    table.assign(day=days).to_csv(path, sep=";", decimal=",", index=False, encoding="utf-16", na_rep="NA")


CONVERTERS = {
    "pandas": lambda table: table,
    "pandas on Arrow": lambda table: pa.Table.from_pandas(table).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": to_objects,
    "strings": to_strings,
    "padded NFD strings": to_padded_decomposed_strings,
    "polars": pl.from_pandas,
    "polars strings": lambda table: pl.from_pandas(to_strings(table)),
    "Arrow": pa.Table.from_pandas,
    "records": lambda table: to_objects(table).to_dict("records"),
    "sparse records": lambda table: [row.dropna().to_dict() for _, row in to_objects(table).iterrows()],
    "columns": lambda table: to_objects(table).to_dict("list"),
    "structured array": lambda table: to_objects(table).to_records(index=False),
    "array": lambda table: to_objects(table).to_numpy(),
    "masked array": lambda table: np.ma.array(to_objects(table).fillna(7).to_numpy(), mask=table.isna()),
    "lists": lambda table: to_objects(table).to_numpy().tolist(),
}
WRITERS = {
    "plain.csv": lambda table, path: table.to_csv(path, index=False),
    "compressed.tsv.gz": lambda table, path: table.to_csv(path, sep="\t", index=False),
    "european.csv": write_european_csv,
    "table.parquet": lambda table, path: table.to_parquet(path),
    "workbook.xlsx": write_workbook,
}


def to_onnx_number(value):
    if value is None:
        return np.nan
    if isinstance(value, str):
        return float(value.strip("$% kg").replace(",", ""))
    if isinstance(value, datetime.date):
        return pd.Timestamp(value).timestamp()
    if isinstance(value, datetime.time | datetime.timedelta):
        return pd.Timedelta(str(value)).total_seconds()
    return float(value)


def predict_table_with_onnx(model, table):
    """Export `model`, and run it on the columns of `table` converted as docs/onnx.md specifies."""
    onnxruntime = pytest.importorskip("onnxruntime")
    model.to_onnx("m.onnx")
    session = onnxruntime.InferenceSession("m.onnx")
    object_table = to_objects(table)
    inputs = {}
    for graph_input in session.get_inputs():
        values = object_table[graph_input.name]
        if graph_input.type == "tensor(string)":
            inputs[graph_input.name] = np.array(["" if value is None else str(value) for value in values], object)
        else:
            inputs[graph_input.name] = np.array([to_onnx_number(value) for value in values])
    return session.run(None, inputs)[0]


@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    row_count=st.sampled_from([40, 63, 200, 700]),
    data_seed=st.integers(0, 10**6),
    time_zone=st.sampled_from(["UTC", "Asia/Kolkata", "America/New_York"]),
    missing_fraction=st.sampled_from([0, 0.08]),
    is_chunked=st.booleans(),
)
@example(row_count=700, data_seed=1, time_zone="America/New_York", missing_fraction=0.08, is_chunked=True)
def test_every_source_gives_the_same_predictions(row_count, data_seed, time_zone, missing_fraction, is_chunked):
    table, y = make_table(row_count, data_seed, time_zone, missing_fraction)
    model = make_regressor(**MODEL_PARAMETERS).fit(table, y)
    assert model.ignored_columns_ == ["name"]
    expected = model.predict(table)

    def assert_expected(predictions, description, tolerance=1e-9):
        np.testing.assert_allclose(predictions, expected, atol=tolerance, rtol=0, err_msg=description)

    for container, convert in CONVERTERS.items():
        X = convert(table)
        assert_expected(model.predict(X), f"predicting from {container}")
        assert_expected(make_regressor(**MODEL_PARAMETERS).fit(X, y).predict(table), f"training from {container}")

    with pytest.MonkeyPatch.context() as patch:
        if is_chunked:
            patch.setattr(blocks, "BLOCK_CHARACTER_COUNT", 2000)
            patch.setattr(reader, "CHUNK_BYTE_COUNT", 4000)
        for path, write_table in WRITERS.items():
            write_table(table.assign(y=y), path)
            save_for_commands(model)
            output, _ = run_predict(path)
            assert_expected(output["prediction"], f"predicting from {path}")
            assert_expected(model.predict(cuvee.read_table(path)), f"predicting from read_table of {path}")
            run_fit(path, "--cv=2", *MODEL_FLAGS)
            assert_expected(cuvee.load("m").predict(table), f"training from {path}")

    assert_expected(predict_table_with_onnx(cuvee.load("m"), table), "ONNX", tolerance=1e-4)


def test_large_table_gives_the_same_predictions_from_pandas_polars_and_csv():
    table, y = make_table(40_000, data_seed=2, time_zone="Europe/Berlin", missing_fraction=0.02)
    table.assign(y=y).to_csv("large.csv", index=False)
    run_fit("large.csv", *MODEL_FLAGS)
    output, _ = run_predict("large.csv")

    for X in (table, pl.from_pandas(table)):
        np.testing.assert_allclose(cuvee.load("m").predict(X), output["prediction"], atol=1e-9)
        model = make_regressor(**MODEL_PARAMETERS).fit(X, y)
        np.testing.assert_allclose(model.predict(X), output["prediction"], atol=1e-9)
