"""Time zones, named as in the IANA database or by a fixed offset such as +05:30. Times are in seconds since 1970."""

import datetime
import re
import zoneinfo
from collections.abc import Callable

import numpy as np

from cuvee.utils.arrays import Float64Array, IndexArray

EPOCH = datetime.datetime(1970, 1, 1)
_FIXED_OFFSET_PATTERN = re.compile(r"([-+])([01]\d):?([0-5]\d)")
_TRANSITION_STEP_SECONDS = 900  # offsets change only on a quarter of an hour
_MAX_PROBED_TRANSITION_COUNT = 100
# These timestamps are within the years that Python's datetime supports.
_MIN_SECONDS = -6e10
_MAX_SECONDS = 2.5e11


def find_time_zone(name: str) -> datetime.tzinfo | None:
    """Return the time zone called `name`, or None if it is unknown."""
    if name == "UTC":
        return datetime.UTC
    if match := _FIXED_OFFSET_PATTERN.fullmatch(name):
        sign, hours, minutes = match.groups()
        offset = datetime.timedelta(hours=int(hours), minutes=int(minutes))
        return datetime.timezone(-offset if sign == "-" else offset)
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return None


def to_utc(local_seconds: Float64Array, zone_name: str) -> Float64Array:
    """Convert `local_seconds`, which are local times in `zone_name`, to UTC."""
    if zone_name == "UTC":
        return local_seconds
    zone = find_time_zone(zone_name)
    return local_seconds - _compute_offsets(local_seconds, lambda naive: naive.replace(tzinfo=zone))


def compute_utc_offsets(utc_seconds: Float64Array, zone_name: str) -> Float64Array:
    """Return the seconds by which `zone_name` is ahead of UTC at `utc_seconds`. An unknown zone counts as UTC."""
    zone = find_time_zone(zone_name) or datetime.UTC
    return _compute_offsets(utc_seconds, lambda naive: naive.replace(tzinfo=datetime.UTC).astimezone(zone))


def _compute_offsets(seconds: Float64Array, localize: Callable[[datetime.datetime], datetime.datetime]) -> Float64Array:
    """Return the UTC offset of `localize(time)` for each time, calling it once per distinct quarter of an hour."""
    steps = np.nan_to_num(seconds).clip(_MIN_SECONDS, _MAX_SECONDS) // _TRANSITION_STEP_SECONDS
    distinct_steps, step_indices = np.unique(steps, return_inverse=True)
    offsets = (
        localize(EPOCH + datetime.timedelta(seconds=step * _TRANSITION_STEP_SECONDS)).utcoffset()
        for step in distinct_steps.tolist()
    )
    return np.array([offset.total_seconds() if offset else 0.0 for offset in offsets])[step_indices]


def infer_time_zone(utc_seconds: Float64Array, offsets: Float64Array) -> str:
    """Return a zone name for times `utc_seconds` that were written with UTC `offsets`, in seconds.

    It is their offset if that is constant, or else the first zone whose daylight saving time explains them, or UTC.
    """
    if offsets.min() == offsets.max():
        return _format_fixed_offset(offsets[0])
    order = np.argsort(utc_seconds)
    transition_indices = np.flatnonzero(np.diff(offsets[order]))[:_MAX_PROBED_TRANSITION_COUNT]
    # The times on either side of a transition distinguish zones best.
    probe_indices = order[np.r_[0, transition_indices, transition_indices + 1, -1]]

    def matches_offsets(zone_name: str, indices: IndexArray) -> bool:
        return np.array_equal(compute_utc_offsets(utc_seconds[indices], zone_name), offsets[indices])

    for zone_name in sorted(zoneinfo.available_timezones()):
        # Two probes reject most zones cheaply.
        if matches_offsets(zone_name, probe_indices[:2]) and matches_offsets(zone_name, probe_indices):
            return zone_name
    return "UTC"


def _format_fixed_offset(offset_seconds: float) -> str:
    """Return a zone name such as +05:30, or UTC for an offset of 0."""
    if not offset_seconds:
        return "UTC"
    sign = "-" if offset_seconds < 0 else "+"
    hours, minutes = divmod(abs(int(offset_seconds)) // 60, 60)
    return f"{sign}{hours:02}:{minutes:02}"
