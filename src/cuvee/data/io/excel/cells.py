"""Conversion of columns to cell values for writing a workbook. A value that a cell would alter is written as text."""

import datetime
import math
from decimal import Decimal
from typing import Any

import polars as pl

from cuvee.data.number_parsing import LONG_INTEGER_THRESHOLD

NUMBER_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
"""The number format for each type that needs one."""
_MIN_DATE = datetime.date(1900, 3, 1)  # Excel counts a nonexistent 29 February 1900, and has no earlier year
_MAX_YEAR = 9999
# A workbook stores times to the millisecond.
_MICROSECONDS_PER_MILLISECOND = 1000
_NANOSECONDS_PER_MILLISECOND = 10**6


class _RoundTripFloat(float):
    """A float that ignores the format specification, since XlsxWriter writes 16 digits and some floats need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).removesuffix(".0")


def to_excel_cells(column: pl.Series) -> list[Any]:
    """Convert `column` to values that XlsxWriter writes without loss."""
    if column.dtype == pl.Float32:  # through its shortest representation, so that 0.1 does not become 0.10000000149
        column = column.cast(pl.String).cast(pl.Float64)
    if column.dtype in (pl.Date, pl.Datetime) and not _has_only_excel_dates(column):
        column = column.cast(pl.String)
    return [_to_excel_cell(value) for value in column.to_list()]


def _has_only_excel_dates(column: pl.Series) -> bool:
    """Return whether the dates of `column` have no time zone, are in whole milliseconds and are in Excel's range."""
    if getattr(column.dtype, "time_zone", None):
        return False
    if column.dtype != pl.Date and not (column.dt.nanosecond() % _NANOSECONDS_PER_MILLISECOND == 0).all():
        return False
    dates = column.cast(pl.Date)
    return ((dates >= _MIN_DATE) & (dates.dt.year() <= _MAX_YEAR)).all()


def _to_excel_cell(value: Any) -> Any:
    """Return `value` in its type if a cell can store it exactly, and otherwise as a string."""
    if isinstance(value, float):
        return _RoundTripFloat(value) if math.isfinite(value) else str(value)
    if isinstance(value, Decimal):
        is_exact = Decimal(repr(float(value))) == value and abs(value) < LONG_INTEGER_THRESHOLD
        return _RoundTripFloat(value) if is_exact else str(value)
    if isinstance(value, int) and abs(value) >= LONG_INTEGER_THRESHOLD:
        return str(value)
    if isinstance(value, datetime.timedelta) and (value.days < 0 or value.microseconds % _MICROSECONDS_PER_MILLISECOND):
        return str(value)
    if isinstance(value, datetime.time) and value.microsecond % _MICROSECONDS_PER_MILLISECOND:
        return str(value)
    return value
