import zipfile

import pytest

import cuvee
from tests.support.file_formats import create_workbook, write_lines_to_sheet
from tests.support.reading import format_sensor_line, read_with_warnings

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


def test_hidden_and_smaller_sheets_are_named_in_a_warning():
    lines = ["a,b,c", *map(format_sensor_line, range(600))]
    with create_workbook("a.xlsx") as workbook:
        for name, line_count in (("Data", 61), ("Few", 9), ("Empty", 0), ("Old", 601)):
            write_lines_to_sheet(workbook.add_worksheet(name), lines[:line_count])
        workbook.get_worksheet_by_name("Old").hide()

    table, messages = read_with_warnings("a.xlsx")
    assert len(table) == 60
    assert "'Data', and not 'Few', 'Old' (hidden)" in messages
    assert "sheet option" in messages

    table, messages = read_with_warnings("a.xlsx", sheet="Old")
    assert len(table) == 600
    assert not messages


def test_opendocument_sheet_is_read():
    template = '<table:table-row><table:table-cell office:value-type="float" office:value="{}"/></table:table-row>'
    rows = template.format(1.5) + template.format(4)
    with zipfile.ZipFile("a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    assert cuvee.read_table("a.ods").rows() == [(1.5,), (4,)]


def test_merged_cell_fills_every_row_of_its_range():
    data_lines = [f",{format_sensor_line(index)}" for index in range(12)]
    merged_values = {"A1:D1": "Survey", "A2:A3": "site", "B2:D2": "Water", "A4:A9": "north", "A10:A15": "south"}
    with create_workbook("a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        write_lines_to_sheet(sheet, ["", "", ",depth,salt,oxygen", *data_lines])
        for cell_range, value in merged_values.items():
            sheet.merge_range(cell_range, value)

    table = cuvee.read_table("a.xlsx")

    assert table.columns == ["site", "depth", "salt", "oxygen"]
    assert table["site"].to_list() == ["north"] * 6 + ["south"] * 6
