"""Every dialect and format is read as the same table, and an invalid file is rejected with a CuveeError."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import cuvee
from cuvee import CuveeError, read_table
from cuvee.data.io.delimited import blocks
from cuvee.utils import limits
from tests.support.commands import run_command, run_fit, run_predict
from tests.support.file_formats import make_tree_table
from tests.support.fuzzing import fuzz_arff, fuzz_json, fuzz_reader, fuzz_workbook

REFERENCE_TABLE = pl.DataFrame(
    {
        "price": [1234.5, -0.25, None, 17.0, 2.75, 1000000.5],
        "count": [3, 1200, 7, None, 0, 41],
        "town": ["Köln", "None", "São Paulo", "Köln", None, "None"],
        "code": ["007", "120", "033", "007", "500", "001"],
        "day": [datetime.date(2024, month, day) for month, day in [(1, 2), (3, 25), (12, 1), (2, 29), (7, 7), (5, 6)]],
    }
)
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]
PREAMBLES = [[], [["Sales report"], []], [["Money", "", "Place", "", ""]], [["Saved", "2024-01-01"]]]
FOOTERS = [[], [[], []], [[""] * 5], [["Source: the shop's own books"]]]


def format_value(value, number_marks, date_format, missing_marker):
    if value is None:
        return missing_marker
    if isinstance(value, datetime.date):
        return value.strftime(date_format)
    if isinstance(value, str):
        return value
    decimal_mark, grouping_mark = number_marks
    return f"{value:,}".translate({ord(","): grouping_mark, ord("."): decimal_mark})


@pytest.mark.parametrize("block_character_count", [1 << 18, 400])
@given(
    separator=st.sampled_from(",;\t|"),
    line_ending=st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    number_marks=st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", " ")]),
    date_format=st.sampled_from(DATE_FORMATS),
    missing_marker=st.sampled_from(["", "?", "NA"]),
    padding=st.sampled_from(["", " "]),
    preamble=st.sampled_from(PREAMBLES),
    footer=st.sampled_from(FOOTERS),
    trailing_fields=st.sampled_from([[], ["", ""]]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    is_compressed=st.booleans(),
)
def test_every_csv_dialect_is_read_as_the_same_table(
    block_character_count,
    separator,
    line_ending,
    encoding,
    number_marks,
    date_format,
    missing_marker,
    padding,
    preamble,
    footer,
    trailing_fields,
    quoting,
    is_compressed,
):
    expected = pl.concat([REFERENCE_TABLE] * 3)
    rows = []
    for values in [expected.columns, *expected.rows()]:
        fields = [format_value(value, number_marks, date_format, missing_marker) for value in values]
        rows.append([padding + field + padding for field in fields] + trailing_fields)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_ending, quoting=quoting)
    writer.writerows(preamble + rows + footer)
    data = text.getvalue().encode(encoding)
    if is_compressed:
        data = gzip.compress(data)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_CHARACTER_COUNT", block_character_count)
        assert_frame_equal(read_table(io.BytesIO(data)), expected)


def write_workbook(path, rows_by_sheet):
    """Write each table from the cell B2 of its sheet."""
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as workbook:
        for name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows, start=1):
                sheet.write_row(row_index, 1, row)
    return path


def test_workbook_with_a_sheet_of_notes_is_read_as_the_table(tmp_path):
    rows = [REFERENCE_TABLE.columns, *REFERENCE_TABLE.rows()]
    path = write_workbook(tmp_path / "a.xlsx", {"Notes": [["Read me"], ["Prices in euros"]], "Data": rows})
    assert_frame_equal(read_table(path), REFERENCE_TABLE)


def test_workbook_with_two_tables_requires_the_sheet_option(tmp_path):
    old_rows = [REFERENCE_TABLE.columns, *REFERENCE_TABLE.rows()]
    new_rows = [["a", "b"], [1.234, 1e-12], *[["2,5", 0.1 + 0.2]] * 8]
    path = write_workbook(tmp_path / "a.xlsx", {"Old": old_rows, "New": new_rows})
    with pytest.raises(CuveeError, match="sheet option"):
        read_table(path)
    assert read_table(path, sheet="New")["b"][0] == 1e-12


def test_parquet_file_is_read_as_the_table(tmp_path):
    REFERENCE_TABLE.write_parquet(tmp_path / "a.parquet")
    assert_frame_equal(read_table(tmp_path / "a.parquet"), REFERENCE_TABLE)


def test_zip_archive_must_contain_exactly_one_table(tmp_path):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/a.csv", REFERENCE_TABLE.write_csv())
        archive.writestr("__MACOSX/data/._a.csv", "macOS metadata")
    assert_frame_equal(read_table(path), REFERENCE_TABLE)

    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", "a,b")
    with pytest.raises(CuveeError, match="2 files"):
        read_table(path)


def write_tree_arff(table, path):
    header = (
        "% Measured by Ash, Birch\n"
        "@relation 'some trees'\n"
        "@attribute width numeric\n"
        "@ATTRIBUTE age INTEGER\n"
        "@attribute species {ash, 'red oak', épicéa}\n"
        "@attribute 'y' real\n"
        "\n"
        "@data\n"
    )
    quoted_table = table.assign(species="'" + table.species + "'")
    Path(path).write_text(header + quoted_table.to_csv(header=False, index=False, na_rep="?"), "utf-8")


def write_json_lines_with_nan(table, path):
    Path(path).write_text("\n\n".join(map(json.dumps, table.to_dict("records"))))


def write_nested_utf16_json(table, path):
    document = {"count": 3, "result": {"rows": table.to_dict("records")}}
    Path(path).write_text(json.dumps(document, indent=1, ensure_ascii=False), "utf-16")


def make_pyreadstat_writer(function_name):
    return lambda table, path: getattr(pytest.importorskip("pyreadstat"), function_name)(table, path)


def make_json_writer(orient, **options):
    return lambda table, path: table.to_json(path, orient=orient, **options)


def make_compressed_writer(module):
    return lambda table, path: Path(path).write_bytes(module.compress(table.to_csv(index=False).encode()))


WRITERS = {
    **{f"json {orient}": make_json_writer(orient) for orient in ("records", "columns", "index", "split")},
    "json table": make_json_writer("table", index=False),
    "json lines": make_json_writer("records", lines=True),
    "json lines with NaN": write_json_lines_with_nan,
    "json in UTF-16": write_nested_utf16_json,
    "json lists": lambda table, path: Path(path).write_text(json.dumps(table.to_dict("list"))),
    "json rows": lambda table, path: Path(path).write_text(json.dumps([list(table), *table.to_numpy().tolist()])),
    "feather": lambda table, path: table.to_feather(path),
    "parquet directory": lambda table, path: table.to_parquet(path, partition_cols=["species"], index=False),
    "arff": write_tree_arff,
    "stata 118": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "stata 114": lambda table, path: table.to_stata(path, write_index=False),
    "spss": make_pyreadstat_writer("write_sav"),
    "sas": make_pyreadstat_writer("write_xport"),
    "bz2": make_compressed_writer(bz2),
    "xz": make_compressed_writer(lzma),
}


@pytest.mark.usefixtures("in_temporary_directory")
@pytest.mark.parametrize("row_count", [40, 40_000])
@pytest.mark.parametrize("file_format", WRITERS)
def test_every_format_is_read_as_the_same_table(file_format, row_count):
    if "stata" in file_format:
        pytest.importorskip("pyreadstat")
    table = make_tree_table(row_count)
    WRITERS[file_format](table, "trees")

    result = read_table("trees").cast({"species": pl.String})

    is_ordered = file_format != "parquet directory"
    assert_frame_equal(result, pl.from_pandas(table), check_row_order=is_ordered, check_column_order=False)


@pytest.mark.usefixtures("in_temporary_directory")
@pytest.mark.parametrize("file_format", ["json lines", "arff", "parquet directory", "feather", "spss"])
def test_fit_predict_and_evaluate_accept_the_format(file_format, seed):
    table = make_tree_table(300, seed)
    WRITERS[file_format](table, "trees")

    metrics, _ = run_fit("trees", "--effort=fast", f"--seed={seed}")
    assert metrics["test"]["r2"] > 0.7

    output, _ = run_predict("trees")
    np.testing.assert_allclose(output.prediction, cuvee.load("m").predict(output), rtol=1e-5)
    assert sorted(output.y) == sorted(table.y)
    assert run_command("evaluate", "m", "trees", "--out", "e").returncode == 0


@pytest.mark.usefixtures("in_temporary_directory")
@pytest.mark.parametrize("file_format", ["json lines", "arff", "parquet directory", "feather", "spss", "bz2", "xz"])
def test_size_limits_apply_to_the_format(file_format):
    WRITERS[file_format](make_tree_table(300), "trees")
    for limit_name, limit in [("MAX_COLUMN_COUNT", 3), ("_MAX_UNCHECKED_BYTES", 100)]:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(limits, limit_name, limit)
            patch.setattr(limits, "_MAX_COMPRESSION_RATIO", 0)
            with pytest.raises(CuveeError, match="limit"):
                read_table("trees")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b'a,b\n1,"x\n2,y\n', "Line 2 opens a quote"),
        (b"a,b\n" + b"1,x\n" * 9 + b"2,y,z\n", "Line 11 has more"),
        (b'a\nb\n"', "Line 3 opens a quote"),
        (b"\x1f\x8b123", "gzip"),
        (b"PK\x03\x04123", "Excel"),
        (b"PAR1\x00PAR1", "Parquet"),
        pytest.param(bytes(range(256)) * 9, "the encoding option", id="binary"),
    ],
)
def test_invalid_file_is_rejected_with_the_reason(data, message):
    with pytest.raises(CuveeError, match=message):
        read_table(io.BytesIO(data))


@pytest.mark.parametrize(
    ("fuzz", "file_count", "lower_bound", "upper_bound"),
    [
        (fuzz_reader, 500, 150, 480),
        (fuzz_workbook, 60, 10, 58),
        (fuzz_json, 300, 50, 290),
        (fuzz_arff, 300, 50, 290),
    ],
)
def test_fuzzed_file_is_read_or_raises_cuvee_error(fuzz, file_count, lower_bound, upper_bound):
    """The bounds show that the fuzzer exercises both outcomes."""
    accepted_count = sum(map(fuzz, range(file_count)))
    assert lower_bound < accepted_count < upper_bound
