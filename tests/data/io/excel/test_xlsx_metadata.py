import zipfile

import pytest

from tests.support.file_formats import create_workbook, write_lines_to_sheet
from tests.support.reading import read_with_warnings

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.mark.parametrize(
    ("value_element", "expected_value"),
    [(b"<v>0</v>", None), (b"<v/>", None), (b"<v></v>", None), (b"", None), (b"<v>7</v>", 7)],
)
def test_formula_without_a_cached_value_is_missing(value_element, expected_value):
    lines = [f"{index + 1},2,=A{index + 2}*2" for index in range(9)]
    with create_workbook("a.xlsx") as workbook:
        write_lines_to_sheet(workbook.add_worksheet(), ["a,b,c", *lines])
    with zipfile.ZipFile("a.xlsx") as source, zipfile.ZipFile("b.xlsx", "w") as destination:
        for name in source.namelist():
            destination.writestr(name, source.read(name).replace(b"</f><v>0</v>", b"</f>" + value_element))

    table, messages = read_with_warnings("b.xlsx")

    assert table["c"].to_list() == [expected_value] * 9
    assert ("Lines 2, 3, 4, 5, 6 and 4 more: formulas" in messages) == (expected_value is None)
