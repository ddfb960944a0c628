import pytest

import cuvee
from tests.support.commands import run_fit, run_predict
from tests.support.file_formats import write_json

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


def test_numeric_lists_of_one_length_become_columns():
    records = [
        {"point": [1.5, 2], "sizes": [1], "tags": ["a"], "flags": [True]},
        {"point": None, "sizes": [1, 2], "tags": ["b"], "flags": [False]},
        {"point": [None, "4"], "sizes": [], "tags": ["c"], "flags": [True]},
    ]
    table = cuvee.read_table(write_json(records))
    assert table.columns == ["point.0", "point.1", "sizes", "tags", "flags"]
    assert table["point.0", "point.1"].rows() == [(1.5, 2), (None, None), (None, 4)]


@pytest.mark.parametrize("is_in_list", [False, True])
def test_one_record_has_the_same_columns_as_many(is_in_list):
    record = {"id": 3, "start": [1.5, 2.5], "end": [3.5, 4.5], "model": {"embedding": [0.5] * 16}}
    expected = cuvee.read_table(write_json([record] * 5)).head(1)
    table = cuvee.read_table(write_json([record] if is_in_list else record))
    assert table.equals(expected)
    assert table.row(0) == (3, 1.5, 2.5, 3.5, 4.5, *[0.5] * 16)


def test_long_vectors_in_a_list_of_one_record_become_columns():
    table = cuvee.read_table(write_json([{"query": [0.5] * 8, "answer": [1.5] * 8}]))
    assert table.rows() == [(0.5,) * 8 + (1.5,) * 8]


def test_geojson_coordinates_are_features(rng, seed):
    points = rng.uniform(0, 10, (300, 2)).round(4).tolist()
    features = [{"properties": {"depth": x + 2 * y}, "geometry": {"coordinates": [x, y]}} for x, y in points]
    path = write_json({"features": features})

    metrics, _ = run_fit(path, "--effort=fast", f"--seed={seed}", target="properties.depth")

    assert metrics["test"]["r2"] > 0.95
    for document in ({"features": features[:1]}, features[0]):
        output, _ = run_predict(write_json(document))
        assert output["prediction"].tolist() == pytest.approx([features[0]["properties"]["depth"]], abs=1)
