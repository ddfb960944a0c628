import datetime

import pytest
import xlsxwriter

from cuvee import CuveeError, read_table
from tests.support.commands import run_fit
from tests.support.file_formats import predict_as_strings
from tests.support.reading import read_with_warnings

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


def write_workbook(values, number_formats, author="someone", **options):
    """Write the column `value`, whose cells cycle through `number_formats`, and a target y."""
    with xlsxwriter.Workbook("a.xlsx", options) as workbook:
        workbook.set_properties({"author": author})
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["value", "y"])
        for index, value in enumerate(values):
            number_format = number_formats[index % len(number_formats)]
            sheet.write(index + 1, 0, value, workbook.add_format({"num_format": number_format}))
            sheet.write(index + 1, 1, index + 0.5)
    return "a.xlsx"


@pytest.mark.parametrize("date_1904", [False, True])
def test_dates_before_the_epoch_are_preserved(date_1904):
    expected = [datetime.datetime(year, 3, 15, 6) for year in (1066, 1850, 1899, 1902, 1905, 2020)]
    table, messages = read_with_warnings(write_workbook(expected, ["yyyy-mm-dd hh:mm"], date_1904=date_1904))
    assert table["value"].to_list() == expected
    assert ("before 1900" in messages) != date_1904


def test_negative_serial_number_follows_the_convention_of_the_writing_program():
    path = write_workbook([-1, 45_000], ["d mmm yyyy"], author="openpyxl")
    assert read_table(path)["value"].to_list() == [datetime.date(1899, 12, 29), datetime.date(2023, 3, 15)]


@pytest.mark.parametrize("number_format", ["[h]:mm", "h:mm", "[Red]hh:mm:ss", "mm:ss"])
def test_durations_retain_their_days_and_sign(number_format):
    days = [0.5, 1.25, -0.25, 70]
    table = read_table(write_workbook(days, [number_format]))
    assert table["value"].to_list() == [datetime.timedelta(value) for value in days]


def test_duration_overflow_is_rejected():
    with pytest.raises(CuveeError, match="'Sheet1' has a cell with a duration format"):
        read_table(write_workbook([0.5, 1.6e12], ["[h]:mm"]))


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize("number_formats", [["General", *["yyyy-mm-dd"] * 7], ["yyyy-mm-dd", "General", "0"]])
def test_serial_numbers_in_a_date_column_are_dates(number_formats, date_1904):
    epoch = datetime.date(1904, 1, 1) if date_1904 else datetime.date(1899, 12, 30)
    serial_numbers = range(44_000, 44_160)

    table, messages = read_with_warnings(write_workbook(serial_numbers, number_formats, date_1904=date_1904))

    assert table["value"].to_list() == [epoch + datetime.timedelta(days) for days in serial_numbers]
    assert "'value'" in messages
    assert "serial dates" in messages


def test_serial_number_is_a_date_for_a_model_trained_on_dates():
    run_fit(write_workbook(range(44_000, 44_160), ["yyyy-mm-dd"]), "--effort=fast", "--random-split")
    expected = predict_as_strings(write_workbook([44_100], ["yyyy-mm-dd"]))
    path = write_workbook([44_100], ["General"])
    assert predict_as_strings(path) == expected
    assert read_table(path)["value"].to_list() == [44_100]
