"""The lookup that the learners' default hyperparameters use to depend on the table's size."""

from collections.abc import Mapping


def select_by_row_count(row_count: int, value_by_min_row_count: Mapping[int, int]) -> int:
    """Return the value of the largest key that does not exceed `row_count`.

    For example, `{0: 8, 5000: 4}` gives 8 below 5,000 rows, and 4 from 5,000 rows.
    """
    return value_by_min_row_count[max(minimum for minimum in value_by_min_row_count if minimum <= row_count)]
