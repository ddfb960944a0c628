"""The numeric features of a date. A timestamp is in seconds since 1970."""

from typing import TYPE_CHECKING

import numpy as np

from cuvee.utils.arrays import Float64Array

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

SECONDS_PER_DAY = 86_400.0
_SECONDS_PER_HOUR = 3600.0

# Four years of days from 1970, after which the calendar repeats (until 2100).
_LEAP_CYCLE_DAYS = np.arange(1461).astype("M8[D]")
_CALENDAR_CYCLES: dict[str, Float64Array] = {
    "day_of_year": (_LEAP_CYCLE_DAYS - _LEAP_CYCLE_DAYS.astype("M8[Y]")).astype(np.float64),
    "day_of_month": (_LEAP_CYCLE_DAYS - _LEAP_CYCLE_DAYS.astype("M8[M]")).astype(np.float64),
    "weekday": (np.arange(7.0) + 3) % 7,  # Monday is 0, and 1 January 1970 was a Thursday
}
"""By feature name, the feature's value on each day of its cycle."""

# The days that training must span for each feature. A cycle that is observed only once duplicates the trend, and
# would mislead about later dates.
_MIN_SPAN_DAYS = {"trend": 0, "day_of_year": 400, "day_of_month": 90, "weekday": 14, "hour": 2}
_MIN_CYCLICAL_SPAN_DAYS = {"day_of_year": 1000, "day_of_month": 1000, "weekday": 14, "hour": 2}
DATE_FEATURE_NAMES = tuple(_MIN_SPAN_DAYS)

_TYPICAL_DATE_RADIUS_DAYS = 30
_TIE_BREAK_DIVISOR = 1e4  # makes the distance in days negligible beside a difference in any cycle


def select_date_features(seconds: Float64Array, cyclical_only: bool = False) -> list[str]:
    """Return the features for which the timestamps `seconds` span enough days.

    `cyclical_only` excludes any feature that could identify a period of time.
    """
    span_days = (np.nanmax(seconds) - np.nanmin(seconds)) / SECONDS_PER_DAY
    min_span_days = _MIN_CYCLICAL_SPAN_DAYS if cyclical_only else _MIN_SPAN_DAYS
    return [feature_name for feature_name, day_count in min_span_days.items() if span_days >= day_count]


def compute_date_feature(seconds: Float64Array, feature_name: str) -> Float64Array:
    """Compute one feature of the timestamps `seconds`. NaN stays NaN."""
    if feature_name == "trend":
        return seconds
    if feature_name == "hour":
        return seconds % SECONDS_PER_DAY / _SECONDS_PER_HOUR
    cycle = _CALENDAR_CYCLES[feature_name]
    days = np.nan_to_num(seconds // SECONDS_PER_DAY).astype(np.int64)
    return np.where(np.isnan(seconds), np.nan, cycle.take(days % len(cycle)))


def build_onnx_date_feature(seconds: "OnnxTensor", feature_name: str) -> "OnnxTensor":
    """Build the ONNX equivalent of `compute_date_feature`."""
    if feature_name == "trend":
        return seconds
    is_missing = seconds.apply("IsNaN")
    days = (is_missing.apply("Where", 0.0, seconds) / SECONDS_PER_DAY).apply("Floor")
    if feature_name == "hour":
        return (seconds - days * SECONDS_PER_DAY) / _SECONDS_PER_HOUR
    cycle = _CALENDAR_CYCLES[feature_name]
    return is_missing.apply("Where", seconds, days.to_int64().apply("Mod", len(cycle)).gather_from(cycle))


def compute_typical_date(medians: dict[str, float]) -> float:
    """Return the timestamp whose features are nearest to `medians`, which is keyed by feature name.

    It is at the median hour, and within a month of the median trend if there is one.
    """
    if "trend" in medians:
        offsets = np.arange(-_TYPICAL_DATE_RADIUS_DAYS, _TYPICAL_DATE_RADIUS_DAYS + 1)
        days = medians["trend"] // SECONDS_PER_DAY + offsets
    else:
        days = np.arange(len(_LEAP_CYCLE_DAYS), dtype=float)
    distances = np.abs(days - days.mean()) / _TIE_BREAK_DIVISOR
    for feature_name, cycle in _CALENDAR_CYCLES.items():
        if feature_name in medians:
            feature_values = compute_date_feature(days * SECONDS_PER_DAY, feature_name)
            distances += np.abs(feature_values - medians[feature_name]) / cycle.max()
    return float(days[distances.argmin()] * SECONDS_PER_DAY + medians.get("hour", 0) * _SECONDS_PER_HOUR)
