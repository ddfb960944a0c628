"""Detection of a total row, at the start or end of a table, by its column sums."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from cuvee.data.io.body import TableBody
from cuvee.data.missing_values import is_missing_marker
from cuvee.data.number_parsing import LONG_INTEGER_THRESHOLD, parse_number, parse_numeric_values
from cuvee.utils.arrays import Float64Array

ChunkReader: TypeAlias = Callable[[], Iterable[TableBody]]

_FIRST_ROW = 0
_LAST_ROW = -1
_TOTAL_LABEL = re.compile(r"(grand |sub)?totals?\b:?|sum:?|summe|gesamt", re.IGNORECASE)
_MAX_COLUMN_COUNT = 64
"""Only this many leading columns decide whether a row is a total."""
_NEIGHBOR_COUNT = 8
_SAMPLE_ROW_COUNT = 1000
_MAX_RELATIVE_ERROR = 0.1
_MIN_NEIGHBOR_SUM_FRACTION = 0.9
_MIN_LABELED_SUM_FRACTION = 0.45
"""A row labeled as a total needs only this fraction of a column's sum, because subtotal rows double the sum."""
_MAX_COLUMN_MATCH_PROBABILITY = 0.5
_MAX_COINCIDENCE_PROBABILITY = 1e-3
_MAX_ISOLATED_MATCH_PROBABILITY = 1e-6
"""The threshold when one column matches, and the row's remaining values look like data."""
_ROUNDING_UNITS = [10.0**exponent for exponent in range(6, -7, -1)]


@dataclass
class _ColumnStatistics:
    """Running statistics of the numbers in one column."""

    total: float = 0.0
    value_count: int = 0
    nonzero_count: int = 0
    max_magnitude: float = 0.0
    rounding_unit: float = _ROUNDING_UNITS[0]

    def add_values(self, values: Float64Array) -> None:
        self.total += float(values.sum())
        self.value_count += len(values)
        self.nonzero_count += int(np.count_nonzero(values))
        self.max_magnitude = max(self.max_magnitude, float(np.abs(values).max(initial=0)))
        self.rounding_unit = min(self.rounding_unit, _find_rounding_unit(values[values != 0][:_SAMPLE_ROW_COUNT]))

    def compute_tolerance(self, value: float) -> float:
        """Return the rounding error of `value`, plus about three standard deviations of that of the sum."""
        value_error = min(_find_rounding_unit(np.array([value])), 1) / 2
        return value_error + self.rounding_unit * math.sqrt(self.value_count)

    def compute_coincidence_probability(self, value: float) -> float:
        """Return the probability that a data row is as close to the sum as `value` is, or 1 if it is not the sum."""
        error = abs(value - self.total)
        tolerance = self.compute_tolerance(value)
        is_exact = math.isclose(value, self.total, rel_tol=1e-11)
        # In a series such as 1, 2, 4, 8, every value is about the sum of the smaller ones.
        is_doubling = abs(2 * self.max_magnitude - abs(value)) <= min(error, self.rounding_unit)
        if self.nonzero_count < 2 or is_doubling or (error > tolerance and not is_exact):
            return 1.0
        interval_width = self.rounding_unit if is_exact else 2 * tolerance
        probability = interval_width / max(abs(value), self.max_magnitude)
        if abs(value) > self.max_magnitude:  # The probability of a new maximum, under a Pareto tail.
            probability *= (self.max_magnitude / value) ** 2 / self.nonzero_count
        return min(probability, 1.0)

    def has_mean(self, value: float) -> bool:
        """Return whether `value` is the column's mean, to within rounding."""
        if not self.value_count:
            return False
        return abs(value - self.total / self.value_count) <= self.compute_tolerance(value) / 2


class _Comparison(NamedTuple):
    """A candidate row's value and the statistics of the remaining rows, for one column and one decimal mark."""

    statistics: _ColumnStatistics
    value: float


def drop_total_rows(
    body: TableBody, starts_file: bool = True, ends_file: bool = True, read_chunks: ChunkReader | None = None
) -> TableBody:
    """Drop the last row of the file, and then the first, if it is a total.

    If `body` is not the whole table, `read_chunks` reads all its chunks again. It is called only for a likely total.
    """
    min_row_count = 1 if read_chunks else 2
    if ends_file and len(body.line_numbers) >= min_row_count:
        body = _drop_trailing_total(body, read_chunks)
    may_start_with_total = starts_file and len(body.line_numbers) >= min_row_count
    if may_start_with_total and _is_total(body, _FIRST_ROW, read_chunks, has_total_label=False):
        body = _drop_row(body, _FIRST_ROW)
    return body


def _drop_trailing_total(body: TableBody, read_chunks: ChunkReader | None) -> TableBody:
    """Drop the last row of `body` if it is a total, or add a warning if it has only the label of one."""
    label_index = _find_total_label(body.dataframe)
    has_total_label = label_index is not None and label_index < _MAX_COLUMN_COUNT
    if _is_total(body, _LAST_ROW, read_chunks, has_total_label):
        return _drop_row(body, _LAST_ROW)
    if label_index is None:
        return body
    line_number = body.line_numbers[_LAST_ROW]
    warning = f"Line {line_number} is labelled as a total, but holds no column sum, so it is read as data."
    return replace(body, warnings=[*body.warnings, warning])


def _drop_row(body: TableBody, row_index: int) -> TableBody:
    """Drop the total at `row_index`, which is `_FIRST_ROW` or `_LAST_ROW`, with a warning."""
    remaining_rows = slice(1, None) if row_index == _FIRST_ROW else slice(-1)
    return replace(
        body,
        dataframe=body.dataframe[remaining_rows],
        line_numbers=body.line_numbers[remaining_rows],
        warnings=[*body.warnings, f"Line {body.line_numbers[row_index]}: skipped as a total."],
    )


def _find_total_label(dataframe: pl.DataFrame) -> int | None:
    """Return the index of the first column in which only the last row has a label such as `Total`, or None."""
    for index, value in enumerate(dataframe.row(_LAST_ROW)):
        if isinstance(value, str) and _TOTAL_LABEL.fullmatch(value.strip()) and value not in dataframe[:-1, index]:
            return index
    return None


def _is_total(body: TableBody, row_index: int, read_chunks: ChunkReader | None, has_total_label: bool) -> bool:
    """Return whether the row at `row_index`, which is `_FIRST_ROW` or `_LAST_ROW`, is a total of the remaining rows."""
    dataframe = body.dataframe
    if dataframe.width > _MAX_COLUMN_COUNT:
        dataframe = dataframe[:, :_MAX_COLUMN_COUNT]
    row = dataframe.row(row_index, named=True)
    if row_index == _FIRST_ROW:
        remaining_rows = dataframe.slice(1)
        nearest_rows = remaining_rows.head(_SAMPLE_ROW_COUNT)
    else:
        remaining_rows = dataframe.head(-1)
        nearest_rows = remaining_rows.tail(_SAMPLE_ROW_COUNT).reverse()
    samples = nearest_rows.to_dict()
    numeric_values = {name: value for name, value in row.items() if _parse_value(value, ".")}

    if not has_total_label:
        is_complete = read_chunks is None and len(nearest_rows) == len(remaining_rows)
        # One matching column is enough here, so the tolerance falls with the number that could match by chance.
        tolerance = _MAX_RELATIVE_ERROR / max(len(numeric_values), 1)
        if not any(_may_be_sum(value, samples[name], is_complete, tolerance) for name, value in numeric_values.items()):
            return False

    has_gap = any(_is_gap(value, samples[name]) for name, value in row.items())
    if has_total_label and (has_gap or not numeric_values):
        return True
    if not has_gap and _has_only_recurring_labels(row, remaining_rows):
        return False

    chunks: Iterable[pl.DataFrame] = [remaining_rows]
    if read_chunks:
        line_number = body.line_numbers[row_index]
        chunks = (chunk.dataframe.filter(chunk.line_numbers != line_number) for chunk in read_chunks())
    column_comparisons = _compare_with_columns(numeric_values, chunks)
    if has_total_label:  # There is no upper bound, because omitted rows reduce the sum of a column.
        point_comparisons = (comparisons["."] for comparisons in column_comparisons)
        return any(
            abs(value) > _MIN_LABELED_SUM_FRACTION * abs(statistics.total) for statistics, value in point_comparisons
        )
    return _are_column_sums(column_comparisons, has_gap)


def _has_only_recurring_labels(row: dict[str, Any], remaining_rows: pl.DataFrame) -> bool:
    """Return whether `row` has labels, and each one occurs in the same column of `remaining_rows`."""
    labels = {name: value for name, value in row.items() if _is_label(value)}
    return bool(labels) and all(label in remaining_rows[name] for name, label in labels.items())


def _compare_with_columns(values: dict[str, Any], chunks: Iterable[pl.DataFrame]) -> list[dict[str, _Comparison]]:
    """Compare each of `values`, by column name, with that column of `chunks`. Return the results by decimal mark."""
    comparisons_by_name = {
        name: {
            decimal: _Comparison(_ColumnStatistics(), _parse_value(value, decimal))
            for decimal in _list_decimal_marks(value)
        }
        for name, value in values.items()
    }
    for chunk in chunks:
        for name, comparisons in comparisons_by_name.items():
            for decimal, comparison in comparisons.items():
                comparison.statistics.add_values(_parse_column(chunk[name], decimal))
    return list(comparisons_by_name.values())


def _are_column_sums(column_comparisons: list[dict[str, _Comparison]], has_gap: bool) -> bool:
    """Return whether too many of a row's values equal their column's sum for a coincidence."""
    match_probabilities = []
    mean_count = 0
    for comparisons in column_comparisons:
        pairs = comparisons.values()
        probability = min(statistics.compute_coincidence_probability(value) for statistics, value in pairs)
        if probability < _MAX_COLUMN_MATCH_PROBABILITY:
            match_probabilities.append(probability)
        if any(statistics.has_mean(value) for statistics, value in pairs):
            mean_count += 1

    column_count = len(column_comparisons)
    match_count = len(match_probabilities)
    # Proportional columns have equal probabilities, and count once.
    joint_probability = math.prod({float(f"{probability:.6g}") for probability in match_probabilities})
    is_isolated_match = match_count == 1 and not has_gap and column_count - mean_count > 2
    max_probability = _MAX_ISOLATED_MATCH_PROBABILITY if is_isolated_match else _MAX_COINCIDENCE_PROBABILITY
    return joint_probability * math.comb(column_count, match_count) < max_probability


def _may_be_sum(value: Any, sample: pl.Series, is_complete: bool, relative_tolerance: float) -> bool:
    """Return False if a `sample` of its column, nearest rows first, shows cheaply that `value` is not the sum.

    `is_complete` is true if the sample has all the remaining rows, which are then few enough to sum in any case.
    """
    if is_complete and sample.dtype.is_numeric():
        total = np.nansum(sample.to_numpy(), dtype=np.float64)
        return bool(abs(value - total) <= relative_tolerance * abs(value))
    for decimal in _list_decimal_marks(value):
        magnitude = abs(_parse_value(value, decimal))
        neighbors = [_parse_value(neighbor, decimal) for neighbor in sample.head(_NEIGHBOR_COUNT)]
        exceeds_neighbors = magnitude >= _MIN_NEIGHBOR_SUM_FRACTION * sum(map(abs, neighbors))
        if is_complete and (exceeds_neighbors or min(neighbors) < 0 < max(neighbors)):
            return True
        if exceeds_neighbors and magnitude > np.abs(_parse_column(sample, decimal)).max(initial=0):
            return True
    return False


def _is_gap(value: Any, sample: pl.Series) -> bool:
    """Return whether `value` is missing in a complete column, or a label in a numeric one, as in a total row."""
    neighbors = sample.head(_NEIGHBOR_COUNT).to_list()
    if value is None:
        return None not in neighbors
    return _is_label(value) and all(_parse_value(neighbor, ".") for neighbor in neighbors)


def _is_label(value: Any) -> bool:
    """Return whether `value` is a string that is neither a missing marker nor a number."""
    if not isinstance(value, str):
        return False
    text = value.strip()
    return not is_missing_marker(text) and parse_number(text) is None


def _list_decimal_marks(value: Any) -> tuple[str, ...]:
    """Return the decimal marks to try for `value`. That of a string column is unknown until its type is inferred."""
    return (".", ",") if isinstance(value, str) else (".",)


def _parse_value(value: Any, decimal: str) -> float:
    """Parse `value` with the `decimal` mark. Return 0 unless it is a number that is small enough to sum."""
    number = value
    if isinstance(value, str):
        number = next(iter(parse_numeric_values([value.strip()], decimal)), None)
    if isinstance(number, int | float) and abs(number) < LONG_INTEGER_THRESHOLD:
        return float(number)
    return 0.0


def _parse_column(column: pl.Series, decimal: str) -> Float64Array:
    """Return the non-null values of `column` that are small enough to sum. An unparsable string becomes 0."""
    values = column.drop_nulls()
    if values.dtype == pl.String:
        numbers_by_text = {text: _parse_value(text, decimal) for text in values.unique()}
        values = values.replace_strict(numbers_by_text, return_dtype=pl.Float64)
    numbers: Float64Array = values.cast(pl.Float64).to_numpy()
    return numbers[np.abs(numbers) < LONG_INTEGER_THRESHOLD]


def _find_rounding_unit(values: Float64Array) -> float:
    """Return the largest power of ten in `_ROUNDING_UNITS` that divides all `values`, or else the smallest."""
    for unit in _ROUNDING_UNITS:
        multiples = values / unit
        if (np.abs(multiples - multiples.round()) <= 1e-12 * np.abs(multiples)).all():
            return unit
    return _ROUNDING_UNITS[-1]
