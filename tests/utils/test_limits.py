"""An input or a model beyond a size limit is rejected before it uses much memory."""

import gzip
import io
import tracemalloc
import zipfile
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import cuvee
from cuvee.utils import limits
from tests.support.models import make_regressor

MAX_PEAK_BYTE_COUNT = 300e6


def make_regression_data():
    X = np.random.default_rng(0).normal(size=(200, 3))
    return X, X[:, 0]


@contextmanager
def expect_error_in_bounded_memory(message):
    tracemalloc.start()
    try:
        with pytest.raises(cuvee.CuveeError, match=message):
            yield
        _, peak_byte_count = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_byte_count < MAX_PEAK_BYTE_COUNT


def make_gzip_bomb():
    return gzip.compress(b"1,2\n" * 2_000_000) * 10_000


def make_zip_bomb():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", b"")
        archive.writestr("xl/sharedStrings.xml", b" " * 30_000_000)
    return file.getvalue()


def make_parquet_bomb():
    file = io.BytesIO()
    pl.select(a=pl.repeat(True, 30_000_000)).write_parquet(file, row_group_size=10**7)
    return file.getvalue()


def make_workbook_with_distant_cell():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        sheet.write(1_000_000, 16_000, 1)
    return file.getvalue()


def make_wide_csv():
    return (b"1," * 2_000_000 + b"\n") * 3


def make_csv_with_long_field():
    return b"a,b\n1," + b"x" * (limits.MAX_VALUE_LENGTH + 1)


def make_csv_with_long_line():
    return b"x" * (limits.MAX_LINE_LENGTH + 1)


@pytest.mark.parametrize(
    ("make_contents", "message"),
    [
        (make_gzip_bomb, "unpacks to"),
        (make_zip_bomb, "unpacks to"),
        (make_parquet_bomb, "unpacks to"),
        (make_workbook_with_distant_cell, "stray cells"),
        (make_wide_csv, "100,000 columns"),
        (make_csv_with_long_field, "characters, which is the limit"),
        (make_csv_with_long_line, "line of over"),
    ],
)
def test_file_beyond_a_limit_is_rejected(make_contents, message, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_MAX_UNCHECKED_BYTES", 20 * 10**6)
    path = tmp_path / "file"
    path.write_bytes(make_contents())
    with expect_error_in_bounded_memory(message):
        cuvee.read_table(path)


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (cuvee.CuveeClassifier(), np.ones((6000, 1)), np.arange(6000), "6,000 classes"),
        (cuvee.CuveeRegressor(), np.eye(2, 3), np.ones((2, 6000)), "6,000 targets"),
        (cuvee.CuveeRegressor(), np.ones((1, 100_001)), [1], "100,000 columns"),
    ],
    ids=["classes", "targets", "columns"],
)
def test_training_data_beyond_a_limit_is_rejected(model, X, y, message):
    with expect_error_in_bounded_memory(message):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (cuvee.CuveeRegressor(width=10**6), "limit is 2 GB"),
        (cuvee.CuveeRegressor(members=10**9), "limit is 2 GB"),
        (cuvee.CuveeRegressor(depth=10**9), "layers"),
        (cuvee.MLPRegressor(hidden_layer_sizes=(10**6, 10**6)), "limit is 2 GB"),
    ],
    ids=["width", "members", "depth", "hidden_layer_sizes"],
)
def test_architecture_beyond_a_limit_is_rejected(model, message):
    with expect_error_in_bounded_memory(message):
        model.fit(*make_regression_data())


def test_model_file_beyond_the_limit_is_neither_saved_nor_loaded(tmp_path, monkeypatch):
    path = tmp_path / "model"
    model = make_regressor(effort="fast").fit(*make_regression_data())
    model.save(path)
    monkeypatch.setattr(limits, "MAX_MODEL_BYTES", 1000)

    with pytest.raises(cuvee.CuveeError, match="limit"):
        model.save(path)
    with pytest.raises(cuvee.CuveeError, match="limit"):
        cuvee.load(path)
