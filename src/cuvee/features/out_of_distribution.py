"""Counting the values that lie outside a model's training distribution, and formatting warnings about them."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

OUT_OF_RANGE_MARGIN = 0.5
"""How far outside the training range a value must be to be counted, in widths of that range."""
MIN_SHIFT_ROW_COUNT = 10
"""The rows that are needed to report that a column has shifted as a whole."""

# Unseen categories are reported above this fraction of the rows, plus a multiple of the fraction rare in training.
_MAX_UNSEEN_FRACTION = 0.05
_RARE_FRACTION_FACTOR = 1.5
_MAX_MISSING_FRACTION = 0.7
_MAX_RESCALED_FRACTION = 0.9
_MAX_EXAMPLE_LENGTH = 40


@dataclass
class _UnseenCategories:
    """The rows of one column whose category the model lacks."""

    first_example: str
    rare_fraction: float
    """The fraction of training rows whose category was not retained."""
    row_count: int = 0


@dataclass
class _ShiftCounts:
    """The totals of `add_shift_counts` for one column."""

    row_count: int = 0
    missing_count: int = 0
    comparable_count: int = 0
    too_small_count: int = 0
    too_large_count: int = 0


class OutOfDistributionCounter:
    """Accumulates counts by column name. It is thread-safe, so the blocks of a table can be encoded in parallel."""

    def __init__(self) -> None:
        self._row_count = 0
        self._unseen_categories: dict[str, _UnseenCategories] = {}
        self._out_of_range_counts: Counter[str] = Counter()
        self._shift_counts: defaultdict[str, _ShiftCounts] = defaultdict(_ShiftCounts)
        self._lock = threading.Lock()

    def add_rows(self, row_count: int) -> None:
        with self._lock:
            self._row_count += row_count

    def add_unseen_categories(self, name: str, row_count: int, example: str, rare_fraction: float) -> None:
        """Count rows with an unseen category, such as `example`. In training, `rare_fraction` had a rare one."""
        with self._lock:
            unseen = self._unseen_categories.setdefault(name, _UnseenCategories(example, rare_fraction))
            unseen.row_count += row_count

    def add_out_of_range_values(self, name: str, row_count: int) -> None:
        with self._lock:
            self._out_of_range_counts[name] += row_count

    def add_shift_counts(
        self,
        name: str,
        row_count: int,
        missing_count: int,
        comparable_count: int,
        too_small_count: int,
        too_large_count: int,
    ) -> None:
        """Count, among `row_count` sampled rows, the newly missing values and those comparable to the training median.

        A comparable value is too small below 0.1x the median, and too large above 10x.
        """
        with self._lock:
            totals = self._shift_counts[name]
            totals.row_count += row_count
            totals.missing_count += missing_count
            totals.comparable_count += comparable_count
            totals.too_small_count += too_small_count
            totals.too_large_count += too_large_count

    def format_warnings(self) -> Iterator[str]:
        """Yield the warnings for shifted columns, then for unseen categories, and then for out-of-range values."""
        yield from self._format_shift_warnings()
        for name, unseen in sorted(self._unseen_categories.items()):
            max_fraction = _MAX_UNSEEN_FRACTION + _RARE_FRACTION_FACTOR * unseen.rare_fraction
            if unseen.row_count > max_fraction * self._row_count:
                description = "unseen or rare" if unseen.rare_fraction > 0 else "unseen"
                yield (
                    f"Column {name!r}: {unseen.row_count:,} of {self._row_count:,} rows have a value {description}"
                    f" in training, such as {unseen.first_example[:_MAX_EXAMPLE_LENGTH]!r}."
                )
        for name, row_count in sorted(self._out_of_range_counts.items()):
            yield (
                f"Column {name!r}: {row_count:,} of {self._row_count:,} rows are far outside the training range,"
                " so trust their predictions less."
            )

    def _format_shift_warnings(self) -> Iterator[str]:
        for name, totals in sorted(self._shift_counts.items()):
            rescaled_count = max(totals.too_small_count, totals.too_large_count)
            if totals.missing_count > _MAX_MISSING_FRACTION * totals.row_count:
                missing_fraction = totals.missing_count / totals.row_count
                yield f"Column {name!r} is missing in {missing_fraction:.0%} of the rows, and seldom was in training."
            elif (
                totals.comparable_count >= MIN_SHIFT_ROW_COUNT
                and rescaled_count > _MAX_RESCALED_FRACTION * totals.comparable_count
                and name not in self._out_of_range_counts
            ):
                ratio = "under a tenth of" if totals.too_small_count > totals.too_large_count else "over ten times"
                yield f"Column {name!r}: nearly every value is {ratio} the training median. Has its unit changed?"
