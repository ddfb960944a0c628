"""`cuvee predict` writes back every input row and value."""

import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import python_calamine
import xlsxwriter

import cuvee
from tests.support.commands import run_command, run_predict, save_for_commands
from tests.support.models import make_regressor


@pytest.fixture(scope="module")
def model():
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    return make_regressor(effort="fast").fit({"x": x}, y)


@pytest.fixture(autouse=True)
def save_model(model, in_temporary_directory):
    save_for_commands(model)


def read_columns(path):
    if path.endswith(".xlsx"):
        sheet = python_calamine.load_workbook(path).get_sheet_by_index(0, load_merged_cells=False)
        header, *rows = sheet.to_python()
        return {name: [row[index] for row in rows] for index, name in enumerate(header)}
    table = pl.read_parquet(path) if path.endswith(".parquet") else pl.read_csv(path, infer_schema=False)
    return table.to_dict(as_series=False)


def predict_and_read_inputs(input_path, output_path):
    """Run `cuvee predict`, and return the input columns of its output file as lists."""
    result = run_command("predict", "m", input_path, "--out", output_path)
    assert result.returncode == 0, result.stderr
    columns = read_columns(output_path)
    return {name: values for name, values in columns.items() if name not in ("prediction", "lower", "upper")}


def test_text_is_converted_to_numbers_only_if_the_conversion_is_lossless():
    numeric_columns = {"x": ["1.50", "2"], "count": ["3", "-4"], "real": ["0.30000000000000004", "2"]}
    text_columns = {
        "trailing": ["250.1", "250.10"],
        "both": ["250", "250.0"],
        "leading": ["007", "7"],
        "long": ["1234567890123456789", "1"],
        "digits": ["0.12345678901234567891", "1.5"],
        "exponent": ["12E3", "1E2"],
        "marker": ["NA", " padded "],
    }
    pl.DataFrame(numeric_columns | text_columns).write_csv("new.csv")

    assert predict_and_read_inputs("new.csv", "out.csv") == numeric_columns | text_columns
    expected = {"x": [1.5, 2], "count": [3, -4], "real": [0.1 + 0.2, 2]} | text_columns
    assert predict_and_read_inputs("new.csv", "out.parquet") == expected
    assert predict_and_read_inputs("new.csv", "out.xlsx") == expected


def test_values_that_excel_cannot_represent_are_written_as_text():
    timestamp = datetime.datetime(2024, 1, 2, 3, 4, 5)
    preserved_values = {
        "x": 1.5,
        "text": "12",
        "flag": True,
        "timestamp": timestamp,
        "date": timestamp.date(),
        "time": timestamp.time(),
        "duration": datetime.timedelta(hours=30),
    }
    conversions = {
        "zoned": (timestamp.replace(tzinfo=datetime.UTC), "2024-01-02 03:04:05.000000+00:00"),
        "before_1900": (datetime.date(1850, 1, 2), "1850-01-02"),
        "microseconds": (timestamp.replace(microsecond=7), "2024-01-02 03:04:05.000007"),
        "long_decimal": (Decimal("12345678901234567.89"), "12345678901234567.89"),
        "short_decimal": (Decimal("1.25"), 1.25),
        "infinite": (np.inf, "inf"),
    }
    input_row = preserved_values | {name: value for name, (value, _) in conversions.items()}
    expected_row = preserved_values | {name: value for name, (_, value) in conversions.items()}
    table = pl.DataFrame([input_row])
    table.write_parquet("new.parquet")

    assert predict_and_read_inputs("new.parquet", "out.parquet") == table.to_dict(as_series=False)
    assert predict_and_read_inputs("new.parquet", "out.xlsx") == {name: [value] for name, value in expected_row.items()}


def test_workbook_cells_retain_their_values_and_types():
    date = datetime.date(2024, 1, 2)
    columns = {
        "x": [1.234, 2],
        "text": ["12", "1.50"],
        "mixed": [1.234, "n/a"],
        "day": [date, date],
        "percentage": [0.81, 0.5],
    }
    with xlsxwriter.Workbook("new.xlsx", {"default_date_format": "dd/mm/yy"}) as workbook:
        sheet = workbook.add_worksheet()
        cell_formats = {"percentage": workbook.add_format({"num_format": 9})}  # the built-in format 0%
        for column_index, (name, values) in enumerate(columns.items(), start=1):
            sheet.write_column(1, column_index, [name, *values], cell_formats.get(name))

    assert predict_and_read_inputs("new.xlsx", "out.xlsx") == columns
    assert predict_and_read_inputs("new.xlsx", "out.parquet") == columns | {"mixed": ["1.234", "n/a"]}
    string_columns = {name: [str(value) for value in values] for name, values in columns.items()}
    assert predict_and_read_inputs("new.xlsx", "out.csv") == string_columns


@pytest.mark.parametrize("row_count", [3, 40_000])
@pytest.mark.parametrize(
    ("complete_row_value", "sparse_row_value"),
    [
        ("Ann Lee", "Jan van Dyke"),
        ("17", "pending"),
        ("17", "to be confirmed"),
        ("#1001", "#1002"),
        ("a", "call back later today"),
    ],
)
def test_row_with_a_single_value_is_predicted(complete_row_value, sparse_row_value, row_count):
    complete_lines = [f"{complete_row_value},1.5,2"] * row_count
    sparse_line = f"{sparse_row_value},,"
    lines = ["who,x,z", sparse_line, *complete_lines, sparse_line, *complete_lines, sparse_line]
    Path("new.csv").write_text("\n".join(lines))

    predictions, _ = run_predict("new.csv")

    assert predictions.who.astype(str).eq(sparse_row_value).sum() == 3


@pytest.mark.parametrize(
    "footer", ["\nFigures are from the annual survey", "Source: the annual survey", "# exported today"]
)
def test_footer_is_skipped_with_a_warning(footer):
    Path("new.csv").write_text("who,x,z\n" + "Ann,1.5,2\nBo,2.5,3\n" * 3 + footer)

    predictions, stderr = run_predict("new.csv")

    assert len(predictions) == len(cuvee.read_table("new.csv")) == 6
    assert "note" in stderr
