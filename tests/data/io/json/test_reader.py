import gzip
import io
import json

import polars as pl
import pytest

from cuvee import CuveeError, read_table
from tests.support.reading import read_text


def test_nested_objects_mixed_types_and_long_integers_are_read():
    records = [
        {"at": {"town": "Åre", "day": "2024-01-31"}, "tags": ["a"], "size": 1, "id": 10**20 + 1},
        {"at": None, "tags": [], "size": "2.5", "id": 10**20 + 2, "late": True},
    ]
    table = read_table(io.BytesIO(gzip.compress(json.dumps(records).encode())))
    assert table.columns == ["at.town", "at.day", "tags", "size", "id", "late"]
    assert table["at.day"].dtype == pl.Date
    assert table.drop("at.day").rows() == [
        ("Åre", '["a"]', 1, str(10**20 + 1), None),
        (None, "[]", 2.5, str(10**20 + 2), True),
    ]


def test_code_fence_and_comment_are_ignored():
    assert read_text('```json\n// one\n{"a": 1, "b": "x"}\n```').rows() == [(1, "x")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": 2,}\n', "Line 2 is not valid JSON"),
        ("{'a': 1, 'b': 2}\n" * 3, "not valid JSON"),
        ("[1, 2, 3]", "not a table"),
        ('{"a": [1, 2], "b": [1]}', "different lengths"),
        pytest.param("[" * 9000, "JSON", id="deep nesting"),
    ],
)
def test_invalid_document_is_rejected_with_the_reason(text, message):
    with pytest.raises(CuveeError, match=message):
        read_text(text)
