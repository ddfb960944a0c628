import bz2
import contextlib
import gzip
import io
import lzma
import pickle
import sqlite3
import tarfile
import zipfile

import polars as pl
import pytest

from cuvee import CuveeError, read_table
from tests.support.reading import read_text


def make_word_document():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("[Content_Types].xml", "")
        archive.writestr("word/document.xml", "")
    return file.getvalue()


def make_tar_archive():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return file.getvalue()


def make_sqlite_database():
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table a (b)")
        return connection.serialize()


REJECTED_FILES = [
    (b"+1 1:0.5 3:2\n-1 2:1\n" * 9, "libsvm"),
    (b"0 4:1\n2 qid:1 1:0.5 7:2 # note\n", "libsvm"),
    (b"<!DOCTYPE html>\n<table><tr><td>1,2</td></tr></table>", "HTML"),
    (b'<?xml version="1.0"?>\n<rows><row a="1"/></rows>', "XML"),
    (b"<rows>\n<row>1</row>\n</rows>", "XML"),
    (b"-- dump\nCREATE TABLE a (\nb int,\nc int);", "SQL dump"),
    (b"- a: 1\n  b: 2\n", "YAML"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:1\nsize 3\n", "Git LFS"),
    (b"%PDF-1.7\n1 0 obj", "PDF"),
    (b"\x28\xb5\x2f\xfd\x00\x01", "Zstandard"),
    (gzip.compress(b"X\n\x00\x00\x00\x03"), "R data"),
    (pl.DataFrame({"a": [1]}).write_ipc_stream(None).getvalue(), "Arrow stream"),
    (pickle.dumps([1]), "pickle"),
    (make_sqlite_database(), "SQLite"),
    (make_tar_archive(), "tar archive"),
    (make_word_document(), "Word"),
    (bz2.compress(b"a,b\n1,2\n" * 99)[:-9], "damaged"),
    (lzma.compress(b"a,b\n1,2\n" * 99)[:-9], "damaged"),
]


@pytest.mark.parametrize(("data", "message"), REJECTED_FILES, ids=[message for _, message in REJECTED_FILES])
def test_unsupported_or_truncated_file_is_rejected_with_the_reason(data, message):
    with pytest.raises(CuveeError, match=message):
        read_table(io.BytesIO(data))


@pytest.mark.parametrize(
    ("text", "expected_column_count"),
    [
        ("[id],[size]\n1,2\n", 2),
        ("{x},y\n1,2\n", 2),
        ("<5,>5\n1,2\n", 2),
        ("1 12:30 13:45\n2 11:15 12:00\n", 3),
        ("BZh1,b\n1,2\n", 2),
        ("ORC,b\n1,2", 2),
    ],
)
def test_text_that_starts_like_another_format_is_read_as_delimited(text, expected_column_count):
    assert read_text(text).width == expected_column_count
