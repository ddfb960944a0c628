"""The detection of digit strings that are codes, such as postal codes and account numbers, not quantities."""

import re

import numpy as np

from cuvee.data.number_parsing import LONG_INTEGER_THRESHOLD
from cuvee.data.schema.scan import StringScan

LONG_INTEGER_PATTERN = r"^\s*-?[0-9]{16,}\s*$"
_LEADING_ZERO_PATTERN = r"^\s*0[0-9]+\s*$"
_MULTIPLE_OF_1000_PATTERN = r"000\s*$"
_LETTER_PREFIX_PATTERN = re.compile(r"\s*[A-Z]{1,3}-?[0-9.]+\s*")
_MIN_CONSISTENT_FRACTION = 0.9  # of the rows, for a format to count as the column's
_MIN_DISTINCT_FRACTION = 0.95


def are_digit_codes(scan: StringScan) -> bool:
    """Return whether the numbers in `scan` are codes, so that the column is categorical."""
    row_count = scan.count_parsed_rows()
    return (
        _has_zero_padded_codes(scan, row_count)
        or _has_letter_prefixed_codes(scan, row_count)
        or _has_long_codes(scan, row_count)
    )


def _has_zero_padded_codes(scan: StringScan, row_count: int) -> bool:
    """Return whether leading zeros pad the values to a fixed width, or are too frequent to be typos."""
    column = scan.column
    padded_row_indices = np.flatnonzero(column.match_pattern(_LEADING_ZERO_PATTERN))
    if not len(padded_row_indices):
        return False
    width = len(column.take_rows(padded_row_indices[:1]).categories[0].strip())
    if width > 2:
        fixed_width_count = np.count_nonzero(column.match_pattern(rf"^\s*[0-9]{{{width}}}\s*$"))
        if fixed_width_count > _MIN_CONSISTENT_FRACTION * row_count:
            return True
    max_typo_count = max(row_count / 50, 1 if row_count >= 20 else 0)
    return len(padded_row_indices) > max_typo_count


def _has_letter_prefixed_codes(scan: StringScan, row_count: int) -> bool:
    """Return whether several values such as V57 recur among the numbers."""
    code_row_counts = [
        count for text, count in scan.count_unparsable_values().items() if _LETTER_PREFIX_PATTERN.fullmatch(text)
    ]
    distinct_count = len(code_row_counts)
    return distinct_count > 2 and sum(code_row_counts) > max(2 * distinct_count, row_count / 200)


def _has_long_codes(scan: StringScan, row_count: int) -> bool:
    """Return whether integers are too long for a float, and repeat once they are rounded to one."""
    if not (np.abs(scan.values) >= LONG_INTEGER_THRESHOLD).any():
        return False
    if not scan.column.match_pattern(LONG_INTEGER_PATTERN).any():
        return False
    round_row_count = np.count_nonzero(scan.column.match_pattern(_MULTIPLE_OF_1000_PATTERN))
    if round_row_count > _MIN_CONSISTENT_FRACTION * row_count:  # as timestamps in nanoseconds are
        return False
    return len(np.unique(scan.values)) <= _MIN_DISTINCT_FRACTION * row_count
