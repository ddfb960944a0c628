import io
import json

import pytest

import cuvee
from cuvee.data.io.json.reader import read_json_table
from tests.support.commands import run_command
from tests.support.file_formats import write_json
from tests.support.models import capture_messages
from tests.support.reading import read_with_warnings

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

NAMES = ["ward", "trees", "area"]
ROWS = [(index % 7, index * 3, index + 0.5) for index in range(40)]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
COLUMNS = dict(zip(NAMES, zip(*ROWS, strict=True), strict=True))
FIELDS = [{"id": f"f{index}", "type": "number", "name": name} for index, name in enumerate(NAMES)]
DOCUMENTS = {
    "rows and distant fields": {"meta": {"view": {"columns": FIELDS, "grants": [{"to": "all"}]}}, "data": ROWS},
    "rows and sibling fields": {"tags": ["a", "b", "c"], "result": {"schema": FIELDS, "values": ROWS}},
    "rows and fields under pandas' keys": {"columns": FIELDS, "data": ROWS},
    "rows and names": {"dataset": {"column_names": NAMES, "data": ROWS}},
    "rows under their header": {"range": "A1:C41", "values": [NAMES, *ROWS]},
    "rows in wrappers": {"results": [{"series": [{"name": "parks", "columns": NAMES, "values": ROWS}]}]},
    "nested columns": {"station": 12, "units": {"area": "ha"}, "readings": COLUMNS},
    "columns beside scalars": {"station": 12, "origin": [4.5, 50.1], **COLUMNS},
    "deep records": {"a": {"b": {"c": RECORDS}}, "tags": ["x", "y"]},
    "records and fields": {"fields": FIELDS, "records": RECORDS},
    "records after metadata": [{"page": 1}, RECORDS],
    "keyed records": {"meta": {"source": "city"}, "data": dict(enumerate(RECORDS))},
}


def read_for_model(document, model_columns):
    return read_json_table(io.StringIO(json.dumps(document)), model_columns).dataframe.to_dicts()


@pytest.mark.parametrize("layout", DOCUMENTS)
def test_nested_table_is_read(layout):
    assert cuvee.read_table(write_json(DOCUMENTS[layout])).to_dicts() == RECORDS


@pytest.mark.parametrize("row_count", [1, 2, 3])
def test_rows_are_selected_over_a_longer_list_of_fields(row_count):
    document = {"meta": {"columns": FIELDS}, "data": ROWS[:row_count]}
    assert cuvee.read_table(write_json(document)).to_dicts() == RECORDS[:row_count]


@pytest.mark.parametrize(
    ("document", "paths"),
    [
        ({"splits": {"train": RECORDS, "test": RECORDS[:10]}}, ["splits.train", "splits.test"]),
        ({"north": COLUMNS, "south": COLUMNS}, ["north", "south"]),
        ({"a": RECORDS, "b": {"names": NAMES, "rows": ROWS}}, ["a", "b.rows"]),
        ({"id": 1, "log": {"time": list(range(24)), "wind": list(range(23))}}, ["log.time", "log.wind"]),
    ],
)
def test_ambiguous_document_is_rejected_with_the_candidate_paths(document, paths):
    result = run_command("inspect", write_json(document))
    assert result.returncode != 0
    for path in paths:
        assert repr(path) in result.stderr


def test_list_beside_rows_of_equal_length_is_a_column():
    document = {"data": ROWS, "target": [0, 1] * 20, "feature_names": NAMES}
    assert cuvee.read_table(write_json(document)).columns == ["data.0", "data.1", "data.2", "target"]


def test_much_shorter_table_is_named_in_a_warning():
    table, messages = read_with_warnings(write_json({"links": [{"to": 1}], "items": RECORDS}))
    assert table.to_dicts() == RECORDS
    assert "'links'" in messages


def test_slightly_shorter_table_is_named_in_a_message():
    path = write_json({"links": [{"a": 1}], "nodes": [{"b": 1}, {"b": 2}]})
    _, messages = capture_messages(lambda: cuvee.read_table(path))
    assert "'links'" in messages


def test_model_columns_determine_how_a_short_document_is_read():
    assert read_for_model([{"sizes": [1, 2]}], ["sizes"]) == [{"sizes": "[1, 2]"}]
    assert read_for_model({"point": [1, 2]}, ["point.0", "point.1"]) == [{"point.0": 1, "point.1": 2}]
    assert read_for_model([{"point": None}], ["point.0", "point.1"]) == [{"point.0": None, "point.1": None}]
    assert read_for_model([{"id": 1, "items": RECORDS}], ["id"])[0]["id"] == 1
    assert read_for_model({"items": RECORDS[:1], "links": [{"to": 1}, {"to": 2}]}, NAMES) == RECORDS[:1]
