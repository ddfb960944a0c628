"""Dates that are written as one number, such as 20240131."""

from typing import TYPE_CHECKING

import numpy as np

from cuvee.data.column import Column, StringColumn, format_category, to_seconds
from cuvee.data.date_parsing import parse_compact_date

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

YEAR_MONTH_DIGIT_COUNT = 6  # YYYYMM
_FULL_DIGIT_COUNT = 14  # YYYYMMDDhhmmss
COMPACT_DIGIT_COUNTS = (YEAR_MONTH_DIGIT_COUNT, 8, 10, 12, _FULL_DIGIT_COUNT)

_SAMPLE_SIZE = 50
_FIRST_YEAR = 1900
_END_YEAR = 2100  # exclusive
_MONTH_START_SECONDS = to_seconds(np.arange(f"{_FIRST_YEAR}-01", f"{_END_YEAR}-01", dtype="M8[M]"))
# The values of one unit of two fields, and of 1 January 1970, in the format YYYYMMDDhhmmss.
_YEAR_UNIT = 10**10
_DAY_UNIT = 1e6
_EPOCH_NUMBER = 19700101e6


def detect_compact_digit_count(column: Column) -> int:
    """Return the digit count of the values if most of a sample of `column` are compact dates, and otherwise 0."""
    if isinstance(column, StringColumn):
        if not any(text[:2] in ("19", "20") for text, _ in column.sample_value_counts):
            return 0
        texts = [text for text, row_count in column.sample_value_counts for _ in range(row_count)]
    else:
        values = column.sample_values(_SAMPLE_SIZE)
        if np.fmax.reduce(values, initial=0) <= _FIRST_YEAR * 100:  # below the first YYYYMM
            return 0
        texts = [format_category(value) for value in values[~np.isnan(values)].tolist()]
    digit_counts = [
        date.digit_count
        for date in map(parse_compact_date, texts)
        if date is not None and date.digit_count in COMPACT_DIGIT_COUNTS
    ]
    return digit_counts[0] if len(digit_counts) > len(texts) / 2 else 0


def build_onnx_compact_date_parsing(values: "OnnxTensor", digit_count: int) -> "OnnxTensor":
    """Convert the `values` that are compact dates of `digit_count` digits to seconds since 1970. Keep any others."""
    first_day = _DAY_UNIT if digit_count == YEAR_MONTH_DIGIT_COUNT else 0.0
    padded_values = values * 10.0 ** (_FULL_DIGIT_COUNT - digit_count) + first_day
    is_after_start = padded_values.apply("Greater", float(_FIRST_YEAR * _YEAR_UNIT))
    is_compact = is_after_start.apply("And", padded_values.apply("Less", float(_END_YEAR * _YEAR_UNIT)))
    digits = is_compact.apply("Where", padded_values, _EPOCH_NUMBER).to_int64()
    month, day, hour, minute, second = ((digits / 100**power).apply("Mod", 100) for power in (4, 3, 2, 1, 0))
    month_index = (digits / _YEAR_UNIT - _FIRST_YEAR) * 12 + month - 1
    month_start = month_index.clip(0, len(_MONTH_START_SECONDS) - 1).gather_from(_MONTH_START_SECONDS)
    seconds_in_month = (((day - 1) * 24 + hour) * 60 + minute) * 60 + second
    return is_compact.apply("Where", month_start + seconds_in_month.to_float64(), values)
