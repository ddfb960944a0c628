"""Conversion of pandas' periods and intervals, which Parquet and Feather files store as Arrow extension types."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

PANDAS_EXTENSION_TYPES = {"pandas.period": "period", "pandas.interval": "interval"}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_NUMPY_UNITS = {"H": "h", "min": "m", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns", "ME": "M"}
"""The NumPy unit for each pandas frequency alias that differs from it."""
_MONTHS_PER_PERIOD = {"Q": 3, "Y": 12, "A": 12}
"""By the first letter of the frequency. A is the former alias of Y."""
_FIRST_WEEK_START = -10
"""The start of week 0 of the frequency W-SUN, in days since 1970."""


def get_extension_type(dtype: Any) -> str | None:
    """Return "period" or "interval" if the polars `dtype` is that pandas extension type, and None otherwise."""
    name = dtype.ext_name() if hasattr(dtype, "ext_name") else ""
    return PANDAS_EXTENSION_TYPES.get(name)


def _parse_frequency(series: Any) -> tuple[str, str]:
    """Return the unit and the anchor of a `series` of periods, such as ("Q", "DEC").

    The anchor is the last month of the year or the last day of the week. It is empty for other units.
    """
    frequency = json.loads(series.dtype.ext_metadata())["freq"]
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    return _NUMPY_UNITS.get(unit, unit), anchor


def compute_period_starts(series: Any) -> NDArray[Any]:
    """Return the start of each period of a polars `series` as datetime64. A period is stored as an index from 1970."""
    unit, anchor = _parse_frequency(series)
    storage = series.ext.storage()
    ordinals = storage.fill_null(0).to_numpy()
    if unit == "W":
        first_day = _FIRST_WEEK_START + _WEEKDAYS.index(anchor or "SUN")
        starts = (first_day + 7 * ordinals).astype("M8[D]")
    elif unit[0] in _MONTHS_PER_PERIOD:
        first_month = _MONTHS.index(anchor or "DEC") - _MONTHS.index("DEC")
        starts = (first_month + _MONTHS_PER_PERIOD[unit[0]] * ordinals).astype("M8[M]")
    elif unit == "B":
        starts = np.busday_offset(np.datetime64(0, "D"), ordinals)
    else:
        starts = ordinals.astype(f"M8[{unit}]")
    return np.where(storage.is_null().to_numpy(), np.array("NaT", starts.dtype), starts)


def format_extension_values(series: Any) -> list[str | None]:
    """Format a polars `series` of intervals or periods. Null values are None."""
    if get_extension_type(series.dtype) == "interval":
        return _format_intervals(series)
    return _format_periods(series)


def _format_intervals(series: Any) -> list[str | None]:
    """Format intervals as pandas prints them, such as `(0, 1]`."""
    closed_side = json.loads(series.dtype.ext_metadata())["closed"]
    left_bracket = "[" if closed_side in ("left", "both") else "("
    right_bracket = "]" if closed_side in ("right", "both") else ")"
    return [
        None if interval is None else f"{left_bracket}{interval['left']}, {interval['right']}{right_bracket}"
        for interval in series.ext.storage()
    ]


def _format_periods(series: Any) -> list[str | None]:
    """Format weeks and calendar months, quarters and years as pandas prints them, and other periods as their start."""
    unit, anchor = _parse_frequency(series)
    starts = compute_period_starts(series)
    texts = np.datetime_as_string(starts, "s" if unit in ("h", "m") else None).tolist()
    if unit == "W":
        last_days = starts + np.timedelta64(6, "D")
        texts = [f"{text}/{last_day}" for text, last_day in zip(texts, last_days, strict=True)]
    elif anchor == "DEC" and unit[0] == "Q":  # from 2024-04 to 2024Q2
        texts = [f"{text[:4]}Q{int(text[5:] or 0) // 3 + 1}" for text in texts]
    elif anchor == "DEC":  # from 2024-01 to 2024
        texts = [text[:4] for text in texts]
    return [None if text.startswith("NaT") else text for text in texts]
