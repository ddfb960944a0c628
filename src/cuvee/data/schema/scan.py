"""The first pass over a column, before its decimal mark or its order of day and month is resolved."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cuvee.data.column import Column, StringColumn
from cuvee.data.missing_values import is_missing_marker
from cuvee.data.schema.format_votes import FormatVotes
from cuvee.utils.arrays import Float64Array, IndexArray

MAX_CATEGORICAL_DISTINCT_COUNT = 20
"""A column with up to this many distinct numbers or dates, and some text, is plausibly categorical."""
_MAX_WORD_COUNT = 24


@dataclass
class ColumnScan:
    """A column, and the evidence in it for its format."""

    column: Column
    format_option: str | None = None
    """The option that would resolve its ambiguous values: "decimal" or "date_order"."""
    votes: FormatVotes | None = None
    ambiguous_value: str | None = None
    """One value that is valid in both formats, if there is any."""
    training_format: str | None = None
    """The decimal mark or the date order that the column had in training."""


@dataclass(kw_only=True)
class StringScan(ColumnScan):
    """The scan of strings that hold numbers or dates.

    Values in a machine format are parsed in bulk. The remaining rows form the fallback column, whose distinct values
    are parsed one at a time.
    """

    column: StringColumn
    values: Float64Array
    """Shape (rows,): the results of the bulk parse, which are not finite in the fallback rows."""
    fallback_row_indices: IndexArray
    fallback_column: StringColumn
    parsed_values: list[Any]
    """For each category of `fallback_column`, its ParsedNumber or ParsedDate, or None."""
    category_row_counts: list[int]
    """For each category of `fallback_column`, its number of rows."""
    missing_category_indices: set[int] = field(default_factory=set)
    """The categories of `fallback_column` that mean missing."""

    @classmethod
    def from_column(
        cls,
        format_option: str,
        column: StringColumn,
        values: Float64Array,
        parse_value: Callable[[str], Any],
        missing_markers: Collection[str],
    ) -> "StringScan":
        """Scan `column`, whose bulk parse gave `values`. `parse_value` returns None for an unparsable string."""
        row_indices = np.flatnonzero(~np.isfinite(values))
        fallback_column = column.take_rows(row_indices)
        texts = [category.strip() for category in fallback_column.categories]
        missing_indices = {
            index for index, text in enumerate(texts) if text in missing_markers or is_missing_marker(text)
        }
        return cls(
            column=column,
            format_option=format_option,
            values=values,
            fallback_row_indices=row_indices,
            fallback_column=fallback_column,
            parsed_values=[None if index in missing_indices else parse_value(text) for index, text in enumerate(texts)],
            category_row_counts=fallback_column.count_categories().tolist(),
            missing_category_indices=missing_indices,
        )

    def get_parsed_counts(self) -> list[tuple[Any, int]]:
        """Return each parsed fallback value with its row count."""
        pairs = zip(self.parsed_values, self.category_row_counts, strict=True)
        return [(parsed_value, row_count) for parsed_value, row_count in pairs if parsed_value is not None]

    def mark_unparsable(self, is_rejected: Callable[[Any], bool]) -> None:
        """Treat the parsed fallback values for which `is_rejected` is true as unparsable."""
        self.parsed_values = [None if value is None or is_rejected(value) else value for value in self.parsed_values]

    def mark_words_missing(self, words: Collection[str]) -> None:
        """Treat the normalized `words` as missing values, not as unparsable ones."""
        if words:
            self.missing_category_indices.update(
                index for index, text in enumerate(self.fallback_column.categories) if normalize_word(text) in words
            )

    def count_unparsable_values(self) -> Counter[str]:
        """Return the row count of each value that is neither parsed nor missing."""
        return Counter(
            {
                self.fallback_column.categories[index]: self.category_row_counts[index]
                for index, parsed_value in enumerate(self.parsed_values)
                if parsed_value is None and index not in self.missing_category_indices
            }
        )

    def count_parsed_rows(self) -> int:
        """Return the number of rows that were parsed, in bulk or individually."""
        bulk_row_count = len(self.values) - len(self.fallback_row_indices)
        return bulk_row_count + sum(row_count for _, row_count in self.get_parsed_counts())

    def count_words(self) -> Counter[str]:
        """Return the row count of each unparsable value that has no digit, such as "unknown", normalized."""
        row_counts: Counter[str] = Counter()
        for text, row_count in self.count_unparsable_values().items():
            if _is_word(text):
                row_counts[normalize_word(text)] += row_count
        return row_counts

    def find_recurring_words(self) -> tuple[str, ...]:
        """Return the most frequent words that occur more than once, in sorted order."""
        frequent_words = self.count_words().most_common(_MAX_WORD_COUNT)
        return tuple(sorted(word for word, row_count in frequent_words if row_count > 1))

    def has_tolerable_errors(self) -> bool:
        """Return whether the unparsable values are typos or recurring words, not a sign of a categorical column."""
        parsed_row_count = self.count_parsed_rows()
        if not parsed_row_count:
            return False
        unparsable_counts = self.count_unparsable_values()
        max_error_count = compute_max_error_count(parsed_row_count)
        max_typo_repeat_count = max(2, parsed_row_count / 50)
        has_frequent_value = max(unparsable_counts.values(), default=0) > max_typo_repeat_count
        if unparsable_counts.total() <= max_error_count and not has_frequent_value:
            return True
        words = self.find_recurring_words()
        typo_count = sum(count for text, count in unparsable_counts.items() if normalize_word(text) not in words)
        if typo_count > max_error_count:
            return False
        # Among few distinct values, a recurring word is one more category, as in 0, 1, 2, many.
        distinct_count = len(np.unique(self.values[np.isfinite(self.values)])) + len(self.get_parsed_counts())
        return distinct_count > MAX_CATEGORICAL_DISTINCT_COUNT

    def fill_fallback_values(self, values_by_category: Sequence[float | None]) -> Float64Array:
        """Complete `self.values` from one value for each category of `fallback_column`, and return it.

        A category whose value is None or not finite becomes NaN, and is no longer counted as parsed.
        """
        category_values = np.array(values_by_category, np.float64)
        for index in np.flatnonzero(~np.isfinite(category_values)).tolist():
            self.parsed_values[index] = None
            category_values[index] = np.nan
        self.values[self.fallback_row_indices] = category_values[self.fallback_column.codes]
        return self.values


def compute_max_error_count(valid_row_count: int) -> float:
    """Return how many invalid rows are tolerated: a tenth of `valid_row_count`, and at least one if that is over 2."""
    return max(valid_row_count / 10, 1 if valid_row_count > 2 else 0)


def normalize_word(text: str) -> str:
    """Return `text` in Unicode form NFC, stripped and case-folded."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def _is_word(text: str) -> bool:
    return not any(map(str.isdigit, text))


def is_sample_parsable(
    column: StringColumn, parse_value: Callable[[str], Any], missing_markers: Collection[str]
) -> bool:
    """Return whether `parse_value` accepts half of a sample of `column`. This spares most text columns a full scan.

    Missing values and recurring words count neither way.
    """
    # An upper bound on parsed rows minus unparsable rows, which starts by assuming that every row parses.
    margin = sum(row_count for _, row_count in column.sample_value_counts)
    has_words = False
    for text, row_count in column.sample_value_counts:
        if text in missing_markers or is_missing_marker(text):
            margin -= row_count
        elif parse_value(text) is None:
            is_recurring_word = row_count > 1 and _is_word(text)
            has_words |= is_recurring_word
            margin -= row_count if is_recurring_word else 2 * row_count
        if margin < 0:
            return False
    return margin > 0 or not has_words
