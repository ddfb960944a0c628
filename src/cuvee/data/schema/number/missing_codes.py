"""The detection of target values that look like codes for a missing value, such as -9999."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from cuvee.data.column import format_category
from cuvee.utils.arrays import Float64Array, IndexArray
from cuvee.utils.option_names import format_option

_CONVENTIONAL_CODE_PATTERN = re.compile(r"-1|-?(9+|9+[78]|9+\.9+|8{2,}|7{2,})")
_MAX_CODES_PER_END = 3
_MIN_REPEAT_COUNT = 3
_MIN_REPEAT_FRACTION = 0.002  # of the rows
_MIN_DISTINCT_COUNT = 10
"""With fewer ordinary values, only a conventional code is distinguishable from them."""


def describe_missing_codes(y: Any, names: Sequence[str]) -> list[str]:
    """Return a warning for each likely missing-value code in `y`, of shape (rows,) or (rows, len(names))."""
    messages = []
    for name, values in zip(names, np.asarray(y, np.float64).reshape(-1, len(names)).T, strict=True):
        codes = find_missing_codes(values)
        for code in codes:
            ordinary_values = values[~np.isin(values, codes)]
            code_text = format_category(code)
            messages.append(
                f"The target {name!r} is exactly {code_text} in {np.count_nonzero(values == code):,} of"
                f" {len(values):,} rows, far from its other values"
                f" ({ordinary_values.min():g} to {ordinary_values.max():g}). If that is a code for a missing value,"
                f" drop those rows, or read the table with {format_option('missing', code_text)}."
            )
    return messages


def find_missing_codes(values: Float64Array) -> list[float]:
    """Return the nonzero extremes of `values` that a wide gap separates from the ordinary ones, in ascending order.

    A zero-inflated target repeats zero and a capped one has no gap, so neither has a code.
    """
    distinct_values, row_counts = np.unique(values[np.isfinite(values)], return_counts=True)
    low_codes = _find_leading_codes(distinct_values, row_counts)
    high_codes = _find_leading_codes(distinct_values[::-1], row_counts[::-1])
    return sorted({*low_codes, *high_codes})


def _find_leading_codes(distinct_values: Float64Array, row_counts: IndexArray) -> list[float]:
    """Return the codes at the start of `distinct_values`, which is sorted in either direction and has `row_counts`."""
    min_repeat_count = max(_MIN_REPEAT_COUNT, _MIN_REPEAT_FRACTION * row_counts.sum())
    # The opposite end may hold codes too, which must not widen the range.
    end = len(distinct_values) - min(_MAX_CODES_PER_END, len(distinct_values) // 5)
    max_code_count = min(_MAX_CODES_PER_END, end - 2)  # a range needs two ordinary values
    for code_count in range(max_code_count, 0, -1):
        candidates: list[float] = distinct_values[:code_count].tolist()
        ordinary_values = distinct_values[code_count:end]
        if all(
            _is_code(candidate, row_count >= min_repeat_count, ordinary_values)
            for candidate, row_count in zip(candidates, row_counts[:code_count].tolist(), strict=True)
        ):
            return candidates
    return []


def _is_code(value: float, is_repeated: bool, ordinary_values: Float64Array) -> bool:
    """Return whether `value` is far enough from the distinct `ordinary_values`, which are sorted from the nearest.

    A conventional code, a repeated value and the only negative value each need a smaller gap.
    """
    gap = abs(value - ordinary_values[0])
    value_range = abs(ordinary_values[-1] - ordinary_values[0])
    spacing = np.median(np.abs(np.diff(ordinary_values[:_MIN_DISTINCT_COUNT])))
    is_only_negative = value < 0 <= ordinary_values[0]
    if _CONVENTIONAL_CODE_PATTERN.fullmatch(format_category(value)):
        if not is_repeated:
            return bool(gap > 5 * value_range)
        if is_only_negative:
            return bool(gap > 2 * min(spacing, 1))  # not the -1 of a scale that continues 0, 1, 2
        return bool(gap > max(2 * spacing, 0.2 * value_range))
    if value == 0 or not is_repeated or len(ordinary_values) < _MIN_DISTINCT_COUNT:
        return False
    return bool(gap > value_range or (is_only_negative and gap > 5 * spacing))
