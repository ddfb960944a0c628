"""Conversion of SPSS, Stata and SAS numbers to dates, times and durations, according to their display formats.

pyreadstat's built-in conversion covers few formats, and reduces durations modulo one day.
"""

import re
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from cuvee.utils.arrays import Float64Array

_SECONDS_PER_DAY = 86_400
_MICROSECONDS_PER_SECOND = 10**6
_NANOSECONDS_PER_MICROSECOND = 1000
_SPSS_EPOCH = "1582-10-14"
_STATA_AND_SAS_EPOCH = "1960-01-01"
# The years 1 to 9999, in seconds since 1970.
_MIN_SECONDS = np.datetime64("0001-01-01", "s").astype(np.float64)
_MAX_SECONDS = np.datetime64("10000-01-01", "s").astype(np.float64)  # exclusive
_MIN_TIMESTAMP_SECONDS = 3650 * _SECONDS_PER_DAY
"""Under a time-of-day format, a value this far from the epoch is a timestamp and not a duration."""
_LEAP_SECOND_ENDS = np.array(
    [
        *(f"{year}-07-01" for year in (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)),
        *(f"{year}-01-01" for year in (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)),
    ],
    "M8[s]",
)
_MONTHS_PER_PERIOD = {"month": 1, "quarter": 3, "half_year": 6, "year": 12}
_STATA_WEEKS_PER_YEAR = 52
"""Every Stata year has this many weeks, of which the first starts on 1 January."""
_MAX_PERIOD_COUNT = 1e7
"""Far beyond the year 9999 in any unit, and small enough not to overflow in seconds."""


class TemporalFormat(NamedTuple):
    """The meaning of the stored numbers under a display format: a count of `unit` since `epoch`."""

    temporal_type: Literal["date", "datetime", "duration", "time_of_day"]
    unit: str
    epoch: str = _STATA_AND_SAS_EPOCH


_SPSS_FORMATS = {
    r"[AEJS]?DATE|QYR|MOYR|WKYR": TemporalFormat("date", "second", _SPSS_EPOCH),
    r"DATETIME|YMDHMS": TemporalFormat("datetime", "second", _SPSS_EPOCH),
    r"[DM]?TIME": TemporalFormat("duration", "second"),
}
_SAS_LANGUAGE = "(AFR|CAT|CRO|CSY|DAN|DES|DEU|ENG|ESP|EUR|FIN|FRA|FRS|HUN|ITA|MAC|NLD|NOR|POL|PTG|RUS|SLO|SVE)"
_SAS_FORMATS = {
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)|([BE]|IS)8601(D[NTXZ]|LX)|NLDATM[A-Z]*"
    rf"|{_SAS_LANGUAGE}DFDT": TemporalFormat("datetime", "second"),
    r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(WEEK|WORD)DAT[EX]|MONYY|YYMON|(YY)?WEEK[UVW]"
    r"|DAY|DOWNAME|WEEKDAY|MONTH|MONNAME|QTRR?|YEAR|JULDAY|JULIAN|PDJUL[GI]|NENGO|MINGUO|HDATE|HEBDATE"
    rf"|([BE]|IS)8601DA|NLDATE[A-Z]*|{_SAS_LANGUAGE}DF(D[DEN]|DWN|M[NY]|WDX|WKX)": TemporalFormat("date", "day"),
    r"TIME|HHMM|HOUR|MMSS|([BE]|IS)8601(T[MXZ]|LZ)": TemporalFormat("duration", "second"),
    r"TOD|TIMEAMPM|NLTIME|NLTIMAP": TemporalFormat("time_of_day", "second"),
}
_STATA_TIME_CODES = r"(?:[Hh][Hh]|MM|mm|SS|ss|\.s+|[ap]\.?m\.?|[AP]\.?M\.?|!.|[-.,:_/\\+ ])++"
_STATA_FORMATS = {
    rf"%-?t[cC]{_STATA_TIME_CODES}": TemporalFormat("time_of_day", "millisecond"),
    r"%-?tc.*": TemporalFormat("datetime", "millisecond"),
    r"%-?tC.*": TemporalFormat("datetime", "leap_millisecond"),
    r"%-?t?d.*": TemporalFormat("date", "day"),
    r"%-?tw.*": TemporalFormat("date", "week"),
    r"%-?tm.*": TemporalFormat("date", "month"),
    r"%-?tq.*": TemporalFormat("date", "quarter"),
    r"%-?th.*": TemporalFormat("date", "half_year"),
    r"%-?ty.*": TemporalFormat("date", "year", "0000-01-01"),
}


def find_temporal_format(file_format: str, display_format: str) -> TemporalFormat | None:
    """Look up `display_format`, such as `DTIME11` or `%tm`. Return None if it does not denote a date or time."""
    if file_format == "Stata":
        formats = _STATA_FORMATS
        format_name = display_format
    else:
        formats = _SPSS_FORMATS if file_format == "SPSS" else _SAS_FORMATS
        format_name = display_format.upper().rstrip("0123456789.")
    for pattern, temporal_format in formats.items():
        if re.fullmatch(pattern, format_name):
            return temporal_format
    return None


def convert_temporal_column(
    column: pl.Series, temporal_format: TemporalFormat, fitted_type_name: str | None
) -> pl.Series:
    """Convert `column` to a temporal dtype. Values outside the years 1 to 9999 become null.

    `fitted_type_name` is the name of the column's type in a model, if the column is read for one. It decides whether
    timestamps that are displayed as times keep their dates. Without a model, they do if they span several days.
    """
    temporal_type = temporal_format.temporal_type
    seconds = _convert_to_seconds(column.cast(pl.Float64).to_numpy(), temporal_format)
    if temporal_type == "time_of_day":
        is_timestamp = np.abs(seconds) >= _MIN_TIMESTAMP_SECONDS
        day_count = len(np.unique(seconds[is_timestamp] // _SECONDS_PER_DAY))
        if fitted_type_name == "date" or (fitted_type_name is None and day_count > 1):
            temporal_type = "datetime"
        else:
            seconds = np.where(is_timestamp, seconds % _SECONDS_PER_DAY, seconds)

    if temporal_type in ("date", "datetime"):
        epoch_seconds = int(np.datetime64(temporal_format.epoch, "s").astype(np.int64))
        timestamps = _convert_to_microseconds(column.name, seconds + epoch_seconds).cast(pl.Datetime("us"))
        return timestamps.dt.date() if temporal_type == "date" else timestamps
    microseconds = _convert_to_microseconds(column.name, seconds)
    if microseconds.is_between(0, _SECONDS_PER_DAY * _MICROSECONDS_PER_SECOND, closed="left").all():
        return (microseconds * _NANOSECONDS_PER_MICROSECOND).cast(pl.Time)
    return microseconds.cast(pl.Duration("us"))


def _convert_to_microseconds(name: str, seconds: Float64Array) -> pl.Series:
    """Round `seconds` to an Int64 series of microseconds, with null for NaN and for values out of range."""
    is_in_range = (seconds >= _MIN_SECONDS) & (seconds < _MAX_SECONDS)
    microseconds = np.where(is_in_range, np.round(seconds * _MICROSECONDS_PER_SECOND), np.nan)
    return pl.Series(name, microseconds, nan_to_null=True).cast(pl.Int64)


def _convert_to_seconds(values: Float64Array, temporal_format: TemporalFormat) -> Float64Array:
    """Convert `values` to seconds since the epoch of `temporal_format`. A period converts to its first day."""
    unit = temporal_format.unit
    epoch = np.datetime64(temporal_format.epoch, "s")
    if unit == "second":
        return values
    if unit == "millisecond":
        return values / 1000
    if unit == "leap_millisecond":
        leap_starts = np.sort(_LEAP_SECOND_ENDS - epoch).astype(np.float64) + np.arange(len(_LEAP_SECOND_ENDS))
        seconds = values / 1000
        return np.asarray(seconds - np.searchsorted(leap_starts, seconds, side="right"))
    if unit == "day":
        return np.asarray(np.floor(values) * _SECONDS_PER_DAY)

    periods = np.floor(np.nan_to_num(values)).clip(-_MAX_PERIOD_COUNT, _MAX_PERIOD_COUNT).astype(np.int64)
    if unit == "week":
        month_offsets = 12 * (periods // _STATA_WEEKS_PER_YEAR)
        day_offsets = 7 * (periods % _STATA_WEEKS_PER_YEAR)
    else:
        month_offsets = _MONTHS_PER_PERIOD[unit] * periods
        day_offsets = np.zeros_like(periods)
    starts = epoch.astype("M8[M]") + month_offsets.astype("m8[M]") + day_offsets.astype("m8[D]")
    return np.where(np.isnan(values), np.nan, (starts - epoch).astype(np.float64))
