"""The fast paths through polars give the same table as splitting and parsing in Python."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from cuvee import read_table
from cuvee.data.io.delimited import blocks, parser
from tests.support.reading import read_lines


def disable_polars_parsing(monkeypatch):
    monkeypatch.setattr(parser.ChunkParser, "_infer_dtype", lambda *_: pl.String)


@pytest.mark.parametrize(
    "irregular_line", ['5" nail,1', '"two\nlines",1', "caf\xe9,1", "x,1.5", "x", "", "item,n", "x,1\r"]
)
def test_polars_and_python_agree_on_a_late_irregular_line(irregular_line, tmp_path, monkeypatch):
    data_lines = [f"thing {index % 7},{index}" for index in range(60_000)]
    lines = ["item,n", *data_lines, irregular_line, *data_lines[:39], irregular_line, *data_lines]
    path = tmp_path / "[a].csv"  # polars must not expand the name as a glob
    path.write_bytes("\n".join(lines).encode("cp1252"))

    polars_table = read_table(path)
    monkeypatch.setattr(blocks, "_is_normalized", lambda *_: False)
    disable_polars_parsing(monkeypatch)
    python_table = read_table(path)

    assert_frame_equal(polars_table, python_table)
    assert polars_table["n"][-60_000:].to_list() == list(range(60_000))


@pytest.mark.parametrize("late_value", ["007", "1.500", "12345678901234567", "3+", "2024-01-02 10:00", "1,5"])
@pytest.mark.parametrize("early_template", ["{}", "{}.5", "2024-01-{:02}"])
def test_parsing_in_polars_does_not_change_the_column_type(early_template, late_value, monkeypatch):
    values = [early_template.format(index % 28 + 1) for index in range(400)] + [late_value] * 30
    lines = ["a;b", *(f"{value};0,5" for value in values)]

    polars_table = read_lines(lines)
    disable_polars_parsing(monkeypatch)
    python_table = read_lines(lines)

    assert polars_table.schema == python_table.schema
    assert polars_table.equals(python_table)
