"""The categories that a model retains for a column, and their codes. A category of a single row is never stored."""

import functools
from dataclasses import dataclass

import numpy as np

from cuvee.data.column import Column, StringColumn
from cuvee.data.schema.base import MIN_SUPPORT_ROW_COUNT
from cuvee.data.schema.text.detection import MAX_LOW_CARDINALITY, count_non_missing_rows, is_mostly_unique
from cuvee.data.schema.text.normalization import Normalization, normalize_text_column
from cuvee.utils.arrays import Float64Array, IndexArray

# A high-cardinality column one-hot encodes only its most frequent categories.
_MAX_ONE_HOT_COUNT = 96
_MIN_ONE_HOT_ROW_COUNT = 10
_MISSING_CATEGORY = ""


@dataclass(frozen=True)
class CategoryEncoder:
    """Maps a column's values to codes, which are indices into `categories`."""

    column: str
    categories: list[str]
    """In descending order of frequency."""
    one_hot_count: int
    """How many of the first categories have a one-hot input of their own. The remainder share one more input."""
    rare_fraction: float = 0.0
    """The fraction of training rows whose category was not retained, which estimates that of unseen ones later."""
    normalization: Normalization | None = None
    """For a text column, how a value is normalized before the lookup."""

    def compute_codes(self, column: Column) -> IndexArray:
        """Return each value's index in `categories`, or `len(categories)` for a rare or unseen value."""
        unseen_code = len(self.categories)
        if isinstance(column, StringColumn):
            if self.normalization:
                column = normalize_text_column(column, self.normalization)
            codes_by_category = self._codes_by_category
            codes = [codes_by_category.get(category, unseen_code) for category in column.categories]
            return np.array(codes, np.int64).take(column.codes)
        numbers, number_codes = self._sorted_numbers
        values = column.values
        nearest = np.searchsorted(numbers, values).clip(max=unseen_code - 1)
        return np.where(numbers[nearest] == values, number_codes[nearest], unseen_code)

    @functools.cached_property
    def _codes_by_category(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.categories)}

    @functools.cached_property
    def _sorted_numbers(self) -> tuple[Float64Array, IndexArray]:
        """The categories of a numeric column in ascending order, and their codes."""
        numbers = np.array(self.categories, np.float64)
        codes = np.argsort(numbers)
        return numbers[codes], codes


def fit_category_encoder(
    name: str, column: Column, normalization: Normalization | None, min_category_count: int | None = None
) -> CategoryEncoder | None:
    """Learn the categories of `column`, or return None if they cannot tell its rows apart.

    A category other than the missing one is retained only if it has `min_category_count` rows.
    Unless that is given, a text column whose values are mostly unique has no categories.
    """
    strings = column.to_string_column()
    if normalization:
        needs_repeats = min_category_count is None
        if needs_repeats and is_mostly_unique(count_non_missing_rows(strings)):
            return None
        strings = normalize_text_column(strings, normalization)
        if needs_repeats and is_mostly_unique(count_non_missing_rows(strings)):
            return None
    row_counts = dict(zip(strings.categories, strings.count_categories().tolist(), strict=True))
    if not isinstance(column, StringColumn):  # a missing number already has a missing indicator
        row_counts.pop(_MISSING_CATEGORY, None)

    min_missing_count = MIN_SUPPORT_ROW_COUNT if normalization else 2
    min_count = max(min_missing_count, min_category_count or 0)
    categories = [
        category
        for category, row_count in row_counts.items()
        if row_count >= (min_missing_count if category == _MISSING_CATEGORY else min_count)
    ]
    categories.sort(key=lambda category: (-row_counts[category], category))
    rare_row_count = sum(row_counts.values()) - sum(row_counts[category] for category in categories)
    if not categories or (len(categories) == 1 and rare_row_count < 2):
        return None

    one_hot_count = len(categories)
    if len(categories) > MAX_LOW_CARDINALITY:
        most_frequent = categories[:_MAX_ONE_HOT_COUNT]
        one_hot_count = sum(row_counts[category] >= _MIN_ONE_HOT_ROW_COUNT for category in most_frequent)
    return CategoryEncoder(name, categories, one_hot_count, rare_row_count / len(strings), normalization)
