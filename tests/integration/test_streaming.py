"""A file that is read in chunks gives the same predictions, warnings and errors as one that is read at once."""

import gzip
import io

import numpy as np
import polars as pl
import pytest

import cuvee
from cuvee.data.io import sources
from cuvee.data.io.options import ReadOptions
from cuvee.data.io.writer import write_table
from cuvee.workflow.predict import PredictOptions, predict_file
from tests.support.models import make_regressor
from tests.support.reading import set_chunk_size
from tests.support.samples import ROW_COUNT, SHOPS, TARGETS


def make_files():
    """Return the bytes of `SHOPS` in several formats, by name."""
    text = SHOPS.write_csv()
    header, *lines = text.splitlines(keepends=True)
    lines_with_notes = ["Shops\n\n", header, *lines[:200], "\n", header, *lines[200:], "Total,1,2,,,,\n\n"]
    multiline_text = SHOPS.with_columns(pl.col("name") + "\nb").write_csv()
    parquet_file = io.BytesIO()
    SHOPS.write_parquet(parquet_file, row_group_size=150)
    return {
        "plain": text.encode(),
        "gzip": gzip.compress(text.encode()),
        "utf-16": text.replace("\n", "\r\n").encode("utf-16"),
        "carriage returns": text.replace("\n", "\r").encode(),
        "late accent": SHOPS.sort(pl.col("kind") == "café").write_csv().encode("cp1252"),
        "semicolons": SHOPS.write_csv(separator=";", decimal_comma=True).encode("utf-8-sig"),
        "multiline fields": SHOPS.with_columns(pl.col("name") + '\n"a",\nb').write_csv().encode(),
        "multiline fields and literal quotes": multiline_text.replace("bakery", '5" bun').encode(),
        "title, repeated header and total": "".join(lines_with_notes).encode(),
        "unparsable value": text.replace(lines[300], lines[300].replace(",", ",x", 1)).encode(),
        "parquet": parquet_file.getvalue(),
    }


FILES = make_files()


@pytest.fixture(scope="module")
def model():
    return make_regressor(effort="fast").fit(SHOPS, TARGETS["sales"])


def use_small_chunks(monkeypatch):
    set_chunk_size(monkeypatch, 1500)
    monkeypatch.setattr(sources, "_SPOOL_BYTE_COUNT", 1024)


def predict_chunks(model, source, on_warning=lambda message: None):
    return predict_file(model.to_saved_model(), source, ReadOptions(), PredictOptions(), on_warning)


def collect_output(model, data):
    """Return the dataframe of each output chunk, and the sorted warnings."""
    messages = []
    dataframes = [chunk.dataframe for chunk in predict_chunks(model, io.BytesIO(data), messages.append)]
    return dataframes, sorted(messages)


@pytest.mark.parametrize("file_format", FILES)
def test_predictions_and_warnings_are_independent_of_the_chunk_size(file_format, model, monkeypatch):
    large_chunks, expected_messages = collect_output(model, FILES[file_format])
    expected = pl.concat(large_chunks)

    use_small_chunks(monkeypatch)
    small_chunks, messages = collect_output(model, FILES[file_format])

    assert len(expected) == ROW_COUNT
    assert len(small_chunks) > 3
    assert pl.concat(small_chunks).equals(expected)
    assert messages == expected_messages


def test_last_chunks_resolve_the_formats_of_the_first(tmp_path, monkeypatch):
    ambiguous_rows = "01/02/2024;1,234\n" * 500
    unambiguous_rows = "01/25/2024;1,234,567\n01/26/2024;2,345,678\n" * 50
    path = tmp_path / "late.csv"
    path.write_text("day;size\n" + ambiguous_rows + unambiguous_rows)
    use_small_chunks(monkeypatch)
    day_offsets = np.arange(200) % 50
    days = (np.datetime64("2024-01-01") + day_offsets).tolist()
    X = {"day": [f"{day:%d/%m/%Y}" for day in days], "size": [f"{size},5" for size in range(0, 2000, 10)]}
    model = make_regressor(effort="fast").fit(X, day_offsets + np.arange(200) / 4)

    first_chunk = next(predict_chunks(model, path))

    (expected,) = model.predict({"day": "2024-01-02", "size": 1234})
    assert first_chunk.dataframe["prediction"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("last_line", "message"),
    [("1,2,3\n", "Line 1002 fills"), ('1,"2,\n', "Line 1002 opens"), ("1,2,,4\n", "Line 1002 has")],
)
def test_error_in_the_last_chunk_names_its_line_and_leaves_no_output(last_line, message, tmp_path, monkeypatch):
    input_path = tmp_path / "late.csv"
    input_path.write_text("a,b,\n" + "10,20,\n" * 1000 + last_line)
    model = make_regressor(effort="fast").fit({"a": [1, 5, 9.5], "b": [2, 9, 4.5]}, [1, 2, 3])
    use_small_chunks(monkeypatch)

    with pytest.raises(cuvee.CuveeError, match=message):
        write_table(predict_chunks(model, input_path), tmp_path / "out.parquet")

    assert list(tmp_path.iterdir()) == [input_path]


def test_parquet_columns_named_like_polars_selectors_are_written(model, tmp_path):
    extra_columns = [pl.Series(name, ["=1"] * ROW_COUNT) for name in ("^a$", "*")]
    SHOPS.hstack(extra_columns).write_parquet(tmp_path / "in.parquet")
    write_table(predict_chunks(model, tmp_path / "in.parquet"), tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv").select("^a$_", "*_").row(0) == ("'=1", "'=1")
