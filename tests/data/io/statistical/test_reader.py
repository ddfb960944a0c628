import sys

import numpy as np
import pytest

from cuvee import CuveeError, read_table
from tests.support.commands import save_for_commands
from tests.support.file_formats import predict_as_strings, write_statistical_file
from tests.support.models import make_regressor

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


def test_spss_user_defined_missing_values_are_null():
    path = write_statistical_file(
        "a.sav",
        {"answer": [1.0, 9, 2], "income": [5.5, -8, -9], "town": ["a", "zz", "b"]},
        variable_value_labels={"answer": {1: "No", 2: "Yes", 9: "Declined"}},
        missing_ranges={"answer": [9], "income": [{"lo": -9, "hi": -1}], "town": ["zz"]},
    )
    assert read_table(path).rows() == [("No", 5.5, "a"), (None, None, None), ("Yes", None, "b")]


def test_stata_tagged_missing_values_are_null():
    path = write_statistical_file(
        "a.dta",
        {"answer": [1, "a", 2]},
        variable_value_labels={"answer": {1: "No", 2: "Yes", "a": "Declined"}},
        missing_user_values={"answer": ["a"]},
    )
    assert read_table(path)["answer"].to_list() == ["No", None, "Yes"]


@pytest.mark.parametrize(
    ("path", "id_format", "zip_format"),
    [("a.sav", "F8.0", "N5"), ("a.dta", "%9.0g", "%05.0f"), ("a.xpt", "BEST8.", "Z5.")],
)
def test_predict_writes_values_as_displayed(path, id_format, zip_format):
    ages = np.random.default_rng(0).normal(size=100)
    save_for_commands(make_regressor(effort="fast").fit({"age": ages}, ages))
    columns = {"id": [1001.0, np.nan], "zip": [213.0, 10001], "age": [0.25, 1.0]}
    write_statistical_file(path, columns, variable_format={"id": id_format, "zip": zip_format})

    rows = predict_as_strings(path)

    assert [(row["id"], row["zip"]) for row in rows] == [("1001", "00213"), ("", "10001")]
    assert [row["age"] for row in rows] == ["0.25", "1"]


def test_error_without_pyreadstat_names_the_format_and_the_extra(monkeypatch):
    path = write_statistical_file("a.sav", {"x": [1.0, 2.0]})
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(CuveeError, match=r"SPSS.*stats"):
        read_table(path)
