"""Recovery of the dates and durations that calamine does not convert from a workbook's serial numbers."""

import datetime
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from cuvee.data.io.body import TableBody, format_line_numbers
from cuvee.data.io.excel.sheets import Grid
from cuvee.data.io.excel.xlsx_metadata import read_serial_numbers
from cuvee.data.io.options import ReadOptions
from cuvee.data.io.sources import FileContents
from cuvee.data.number_parsing import parse_numeric_values

_MIN_CALENDAR_YEAR = 1914
"""A time-formatted cell before this year is a duration: it is within ten years of either epoch, 1900 or 1904."""
# The years 1927 to 2099. The range excludes bare years, compact dates and codes such as 9999 and 99999.
_MIN_SERIAL = 10_000
_MAX_SERIAL = 73_051  # exclusive
_MIN_DATE_FRACTION = 0.1
"""A column is a date column if more than this fraction of its non-empty cells are dates."""
_MILLISECONDS_PER_DAY = 86_400_000


def restore_truncated_cells(grid: Grid, contents: FileContents, sheet_name: str) -> list[str]:
    """Restore, in `grid`, the dates before the epoch and the times outside 0 to 24 hours. Return any warnings.

    calamine reduces a negative serial number to its time of day, and reads 26:00 as a date in 1900.
    """
    cell_indices = {
        (row_index, column_index)
        for row_index, row in enumerate(grid)
        for column_index, cell in enumerate(row)
        if type(cell) is datetime.time or (isinstance(cell, datetime.date) and cell.year < _MIN_CALENDAR_YEAR)
    }
    if not cell_indices:
        return []
    ambiguous_line_numbers = set()
    for (row_index, column_index), serial in read_serial_numbers(contents, sheet_name, cell_indices).items():
        row = grid[row_index]
        if serial.has_time_format and not 0 <= serial.value < 1:
            with suppress(OverflowError):
                row[column_index] = _convert_to_duration(serial.value)
        elif serial.value < 0:
            row[column_index] = _convert_to_date(serial.value, serial.epoch)
            if serial.epoch.year < 1900:  # the 1904 date system is unambiguous
                ambiguous_line_numbers.add(row_index + 1)
    if not ambiguous_line_numbers:
        return []
    return [
        f"{format_line_numbers(sorted(ambiguous_line_numbers))}: dates before 1900 are negative serial numbers, on"
        " which spreadsheet programs differ by one day."
    ]


def convert_unformatted_dates(body: TableBody, grid: Grid, epoch: datetime.datetime, options: ReadOptions) -> TableBody:
    """Return `body` with the plain serial numbers of its date columns converted. Update `grid` in place to match."""
    missing_markers = parse_numeric_values(options.missing)
    for name, (column_index, _) in body.source_columns.items():
        cells = [grid[line_number - 1][column_index] for line_number in body.line_numbers.tolist()]
        if not _is_date_column(name, cells, options):
            continue
        dates = {
            row_index: _convert_to_date(cell, epoch)
            for row_index, cell in enumerate(cells)
            if type(cell) in (int, float) and _MIN_SERIAL <= cell < _MAX_SERIAL and cell not in missing_markers
        }
        if not dates:
            continue
        for row_index, date in dates.items():
            grid[body.line_numbers[row_index] - 1][column_index] = date
        column = body.dataframe[name].scatter(list(dates), pl.Series([str(date) for date in dates.values()]))
        first_index = next(iter(dates))
        warning = (
            f"Column {name!r}: numbers without a date format, such as {cells[first_index]:.10g} on line"
            f" {body.line_numbers[first_index]}, are read as serial dates ({dates[first_index]})."
        )
        body = replace(body, dataframe=body.dataframe.with_columns(column), warnings=[*body.warnings, warning])
    return body


def _is_date_column(name: str, cells: list[Any], options: ReadOptions) -> bool:
    """Return whether a model has `name` as a date column or, without that column, whether enough `cells` are dates."""
    if (fitted_type := options.known_column_types.get(name)) is not None:
        return fitted_type.name == "date"
    if name in options.numeric or name in options.categorical or name in options.text:
        return False
    cell_types = list(map(type, cells))
    date_count = cell_types.count(datetime.date) + cell_types.count(datetime.datetime)
    return date_count > _MIN_DATE_FRACTION * (len(cells) - cells.count(""))


def _convert_to_duration(serial: float) -> datetime.timedelta:
    """Convert `serial` days to a duration in whole milliseconds, the resolution of a workbook."""
    return datetime.timedelta(milliseconds=round(serial * _MILLISECONDS_PER_DAY))


def _convert_to_date(serial: float, epoch: datetime.datetime) -> datetime.date | float:
    """Convert `serial` days since `epoch` to a date or datetime. Return `serial` itself if it is before the year 1."""
    try:
        timestamp = epoch + _convert_to_duration(serial)
    except OverflowError:
        return serial
    return timestamp.date() if timestamp.time() == datetime.time() else timestamp
