"""Rows that are not data are removed, each with a warning that gives its line number."""

import pytest

from tests.support.reading import format_sensor_line, read_lines, read_lines_with_warnings


def test_every_skipped_row_is_reported():
    lines = ["North,,", "a,b,c", "kg,m,", "1,2,x", "3,4,y", ",,", "South,,", "a,b,c", "5,6,x", "7,8,y", "Total,16,", ""]
    table, messages = read_lines_with_warnings(lines)
    assert table["a"].to_list() == [1, 3, 5, 7]
    for location in ("line 1", "line 3", "Line 7", "Line 8", "Line 11"):
        assert location in messages


@pytest.mark.parametrize("row_count", [40, 40_000])
def test_comments_and_footnotes_with_commas_are_skipped(row_count):
    lines = ["depth,salt,oxygen", *map(format_sensor_line, range(row_count))]
    comment = "# swapped, set, started, and checked"
    footer = ["", "Notes:", "1. Rates are per 1,000, rounded, and provisional.", "", "Source: the station, 2020"]

    table, messages = read_lines_with_warnings([*lines[:30], comment, *lines[30:], *footer])

    assert table.equals(read_lines(lines))
    assert f"Lines 31, {row_count + 4}, {row_count + 5}, {row_count + 7}: skipped" in messages
    assert len(read_lines([*lines, "", "7,8"])) == row_count + 1  # a short row of numbers is not a footnote


@pytest.mark.parametrize("row_count", [40, 150_000])
@pytest.mark.parametrize("note", ["a", '"a,\nb"', '5" nail'])
def test_short_row_and_blank_row_are_reported_with_their_line_numbers(note, row_count):
    rows = ["a,b,c", *(f"{index},{note},{index % 11}" for index in range(row_count))]
    rows[-9:-7] = ["5,x", " ,,"]
    short_line_number = "\n".join(rows[:-8]).count("\n") + 1

    table, messages = read_lines_with_warnings(rows)

    assert f"Line {short_line_number}: fewer" in messages
    assert f"Line {short_line_number + 1}: skipped as blank" in messages
    assert len(table) == row_count - 1
    assert table["c"].null_count() == 1
