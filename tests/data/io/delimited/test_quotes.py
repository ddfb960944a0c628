import csv
from pathlib import Path

import numpy as np
import pytest

import cuvee
from tests.support.commands import run_predict
from tests.support.reading import read_rows, save_size_model, set_chunk_size, write_rows

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


def write_quoted_rows(rows, separator):
    with Path("table.txt").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return "table.txt"


@pytest.mark.parametrize("separator", ["\t", ",", ";", "::"])
@pytest.mark.parametrize("second_note", ['the 24" panel', 'panel of 24"', '"also late', '"', "no quote"])
@pytest.mark.parametrize(
    ("row_count", "first_index", "second_index"), [(100, 10, 60), (100, 0, 1), (40_000, 20_000, 38_000)]
)
def test_unmatched_quote_merges_no_rows(row_count, first_index, second_index, second_note, separator):
    notes = [f"plain note {index}" for index in range(row_count)]
    notes[first_index] = '"arrived late'
    notes[second_index] = second_note
    rows = [["ab"[index % 2], note] for index, note in enumerate(notes)]

    table, messages = read_rows([["queue", "note"], *rows], separator)

    assert table["note"].to_list() == notes
    assert f" {first_index + 2}" in messages
    assert "quote" in messages


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("closing_column", [0, 1, 2])
@pytest.mark.parametrize("opening_column", [0, 1, 2])
def test_unmatched_quotes_in_any_columns_are_literal(opening_column, closing_column, line_ending):
    rows = [[f"a{index}", f"b{index}", f"c{index}", index] for index in range(50)]
    rows[5][opening_column] = '"late'
    rows[30][closing_column] = 'panel 24"'
    table, _ = read_rows([["a", "b", "c", "n"], *rows], line_ending=line_ending)
    assert table.rows() == list(map(tuple, rows))


def test_unmatched_quotes_do_not_affect_quoted_values():
    notes = ['"late', '"two\nlines, here"', "plain", '"a, b"', '"early', "plain", '"say ""hi"""']
    table, _ = read_rows([["n", "note"], *enumerate(notes)])
    assert table["note"].to_list() == ['"late', "two\nlines, here", "plain", "a, b", '"early', "plain", 'say "hi"']


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("column_order", ["nv", "vn", "nvm", "nmv"])
@pytest.mark.parametrize(
    "value",
    ["1 Main St\nSalem, OR", "Flat 2, Main St\nSalem, OR", "red\ngreen,blue", "a,b\nc,d\ne,f", "a\n\nb\n", 'a\n"b"'],
)
def test_multiline_value_is_not_split(value, column_order, separator):
    records = [{"n": index, "m": 7, "v": value} for index in range(30)]
    rows = [[record[name] for name in column_order] for record in records]
    path = write_quoted_rows([list(column_order), *rows], separator)
    assert cuvee.read_table(path)["v"].to_list() == [value.strip()] * 30


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(("column_count", "text_index"), [(2, 0), (2, 1), (3, 1), (3, 2)])
def test_random_valid_csv_round_trips(column_count, text_index, separator):
    rng = np.random.default_rng(0)
    fragments = ["word ", ", ", ",", "\n", '"', "1,200 ", "; "]
    values = [f"a{''.join(rng.choice(fragments, rng.integers(7)))}z" for _ in range(2000)]
    rows = [[value if index == text_index else 7 for index in range(column_count)] for value in values]
    path = write_quoted_rows([list("xyz"[:column_count]), *rows], separator)
    assert cuvee.read_table(path)[:, text_index].to_list() == values


def test_unmatched_quote_merges_no_rows_across_chunks(monkeypatch):
    set_chunk_size(monkeypatch, 1500)
    save_size_model()
    rows = [[index % 90 + 0.5, f"note {index}"] for index in range(2000)]
    rows[700][1] = '"late'
    rows[760][1] = 'panel 24"'
    rows[1500][1] = '"early'

    output, messages = run_predict(write_rows([["size", "note"], *rows], "\t"))

    assert output[["size", "note"]].to_numpy().tolist() == rows
    assert "702" in messages
