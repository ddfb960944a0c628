"""Masking the order statistics that a model stores, so that no individual's value is stored verbatim."""

from typing import Any

import numpy as np

from cuvee.utils.arrays import Float64Array

_MIN_PUBLIC_ROW_COUNT = 5
_MIN_IDENTIFIER_MAGNITUDE = 1e6  # a number this large could be a phone or account number, however often it recurs
_MAX_EXTENSION_FRACTION = 2.0**-7  # of the range
_NEIGHBOR_COUNT = 8
_MIN_FLOAT64_EXPONENT = -1074
_MIN_GAP_ULP_COUNT = 4


def mask_order_statistics(sorted_values: Float64Array, statistics: Any) -> Float64Array:
    """Return `statistics`, which are elements of `sorted_values`, with each rare or large one replaced.

    The substitute is a number of few significant bits in the gap above the value, or below it for the minimum.
    So the order of the values is preserved, and the extremes still enclose every element.
    """
    end_indices = sorted_values.searchsorted(statistics, "right")
    row_counts = end_indices - sorted_values.searchsorted(statistics)
    is_private = (row_counts < _MIN_PUBLIC_ROW_COUNT) | (np.abs(statistics) >= _MIN_IDENTIFIER_MAGNITUDE)
    if not is_private.any():
        return np.asarray(statistics)
    gaps = _compute_gaps(sorted_values, statistics, end_indices)
    _, gap_exponents = np.frexp(gaps)
    steps = np.ldexp(1.0, np.maximum(gap_exponents - 2, _MIN_FLOAT64_EXPONENT))  # a power of two, up to half the gap
    substitutes = np.round((statistics + gaps / 2) / steps) * steps
    is_gap_usable = np.abs(gaps) > _MIN_GAP_ULP_COUNT * np.spacing(np.abs(statistics))
    return np.asarray(np.where(is_private & is_gap_usable, substitutes, statistics))


def _compute_gaps(sorted_values: Float64Array, statistics: Any, end_indices: Any) -> Any:
    """Return the signed distance from each of `statistics` to the next larger value, which is at `end_indices`.

    For the minimum and the maximum, the gap points outward, and is the mean spacing of the nearest values.
    """
    low = sorted_values[0]
    high = sorted_values[-1]
    if low == high:
        return _MAX_EXTENSION_FRACTION * np.abs(statistics)
    above_low = sorted_values[min(sorted_values.searchsorted(low, "right") + _NEIGHBOR_COUNT, len(sorted_values)) - 1]
    below_high = sorted_values[max(sorted_values.searchsorted(high) - _NEIGHBOR_COUNT, 0)]
    max_extension = _MAX_EXTENSION_FRACTION * (high - low)
    gaps = sorted_values.take(end_indices, mode="clip") - statistics
    gaps[statistics == low] = -min((above_low - low) / _NEIGHBOR_COUNT, max_extension)
    gaps[statistics == high] = min((high - below_high) / _NEIGHBOR_COUNT, max_extension)
    return gaps
