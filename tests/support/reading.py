"""Writing and reading small delimited files."""

import io
from pathlib import Path

import numpy as np

import cuvee
from cuvee.data.io import reader
from cuvee.data.io.delimited import blocks
from tests.support.commands import save_for_commands
from tests.support.models import capture_messages, make_regressor


def read_with_warnings(source, **options):
    """Return the table in `source` and the text of its warnings. Fail with the error if it is rejected."""
    table, messages = capture_messages(lambda: cuvee.read_table(source, **options))
    assert table is not None, messages
    return table, messages


def read_text(text, **options):
    return cuvee.read_table(io.BytesIO(text.encode()), **options)


def read_lines(lines, **options):
    return read_text("\n".join(lines), **options)


def read_lines_with_warnings(lines, file_encoding="utf-8"):
    return read_with_warnings(io.BytesIO("\n".join(lines).encode(file_encoding)))


def read_column(values, separator=";", **options):
    """Return, as a list, what is read from `values` in a file that has them as the column x, beside a row number."""
    lines = [f"{value}{separator}{index}" for index, value in enumerate(values)]
    return read_lines([f"x{separator}n", *lines], **options)["x"].to_list()


def write_rows(rows, separator=",", line_ending="\n"):
    """Write `rows` without quoting to a file in the current directory, and return its path."""
    text = "".join(separator.join(map(str, row)) + line_ending for row in rows)
    Path("table.txt").write_bytes(text.encode())
    return "table.txt"


def read_rows(rows, separator=",", line_ending="\n"):
    """Write `rows` with `write_rows`, and return the table that is read and the text of its warnings."""
    return read_with_warnings(write_rows(rows, separator, line_ending))


def set_chunk_size(monkeypatch, byte_count):
    """Make files be read in chunks and blocks of about `byte_count` bytes."""
    monkeypatch.setattr(reader, "CHUNK_BYTE_COUNT", byte_count)
    monkeypatch.setattr(blocks, "BLOCK_CHARACTER_COUNT", byte_count)


def save_size_model():
    """Save a model of the one column `size`, for tests of how `cuvee predict` reads a file."""
    model = make_regressor(effort="fast").fit({"size": np.arange(50) * 2.5}, np.arange(50))
    save_for_commands(model)


def format_survey_line(index):
    """Return a CSV line of an identifier and two categories."""
    return f"{9000 + index},{['Yes', 'No'][index % 2]},{['Town', 'Village', 'Farm'][index % 3]}"


def format_sensor_line(index):
    """Return a CSV line of three numbers."""
    return f"{index},{30 + index % 7 / 8},{index % 5 + 0.25}"
