import pandas as pd
import pytest

from tests.support.models import make_regressor
from tests.support.reading import read_lines, read_lines_with_warnings

FOOTNOTE_MARKS = ["*", " **", "†", "¹", "[2]", " (p)", "ᵃ", "#", " p", "e"]


@pytest.mark.parametrize(
    ("text", "expected_value", "expected_message"),
    [
        *((text, 0.25, "half the limit") for text in ("<0.5", "< 0.5", "≤0.5", "<=.5")),
        (">90", 90, "as the limit"),
        ("<LOD", 0, "as zero"),
        *((f"4.5{mark}", 4.5, "footnote") for mark in FOOTNOTE_MARKS),
    ],
)
@pytest.mark.parametrize("row_step", [2, 40])
def test_number_with_a_limit_or_a_footnote_is_numeric(text, expected_value, expected_message, row_step):
    fields = [f"{index}.75" if index % row_step else text for index in range(40)]
    expected = [index + 0.75 if index % row_step else expected_value for index in range(40)]

    table, messages = read_lines_with_warnings(["nitrate;n", *(f"{field};1" for field in fields)])
    assert table["nitrate"].to_list() == expected
    assert expected_message in messages

    model = make_regressor(effort="fast").fit(pd.DataFrame({"x": fields}), table["nitrate"])
    assert model.predict({"x": text}) == model.predict({"x": expected_value})


@pytest.mark.parametrize(
    "categories", [["<=50K", ">50K"], ["<1", "1", "2", ">2"], ["3*", "4*", "5*"], ["<30", ">30", "NO"]]
)
def test_few_distinct_qualified_numbers_are_categories(categories):
    values = categories * 15
    table = read_lines(["a,n", *(f"{value},1" for value in values)])
    assert table["a"].to_list() == values
