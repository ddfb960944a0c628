"""The detection of columns that identify rows, which a model must neither use nor store."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuvee.data.column import Column, NumericColumn, SparseColumn, StringColumn
from cuvee.data.schema.base import MIN_SUPPORT_ROW_COUNT, ColumnType, IgnoredColumn
from cuvee.data.schema.category import CategoryType
from cuvee.data.schema.column_names import (
    MEASUREMENT_NAME_PATTERN,
    SAVED_INDEX_PATTERN,
    has_ambiguous_name,
    has_identifier_name,
)
from cuvee.data.schema.number.number_type import NumberType
from cuvee.data.schema.schema import Table
from cuvee.data.schema.text.detection import are_single_tokens, count_non_missing_rows, is_mostly_unique
from cuvee.data.schema.text.text_type import TextType

_PREFIX_ROW_COUNT = 200
_MIN_DISTINCT_FRACTION = 0.95
_MIN_COUNTER_ROW_COUNT = 10
_MAX_COUNTER_SPAN_RATIO = 1.5  # the range of a counter's values, over their count
_MIN_YEAR = 1500
_MAX_YEAR = 2200
_IGNORED_ROW_NUMBERS = IgnoredColumn("row numbers or identifiers are not features unless declared numeric")
_IGNORED_UNIQUE_VALUES = IgnoredColumn("every row has a value of its own, as identifiers do")


def drop_identifier_columns(
    table: Table, rows: Any = slice(None), times: Any = None, unnamed_columns: Collection[str] = ()
) -> Table:
    """Return `table` with its identifier columns ignored, or retyped where they may carry information.

    Parameters
    ----------
    table : the training table
    rows : the indices of the rows to decide from, or a slice for every row
    times : the time of each row, if any. A column that equals it is not an identifier.
    unnamed_columns : the columns with an empty header. The first column, if it is among them, may be a saved index.
    """
    replacements: dict[str, ColumnType | IgnoredColumn] = {}
    result = table
    for index, (name, full_column) in enumerate(table.columns.items()):
        column_type = table.schema.column_types[name]
        column = full_column if isinstance(rows, slice) else full_column[rows]
        if isinstance(column, StringColumn):
            if not isinstance(column_type, TextType) and _has_only_unique_values(column):
                replacements[name] = _IGNORED_UNIQUE_VALUES
            continue
        assert isinstance(full_column, NumericColumn)
        if not isinstance(column_type, NumberType) or column_type.is_declared:
            continue
        if not is_integer_column(column) or np.array_equal(full_column.data, times):
            continue
        has_index_name = SAVED_INDEX_PATTERN.fullmatch(name) is not None or (index == 0 and name in unnamed_columns)
        is_saved_index = has_index_name and not _are_years(column)
        may_be_counter = len(table.columns) > 1 and (table.schema.has_names or index == 0)
        if not is_saved_index and not _is_identifier(name, column, may_be_counter):
            continue
        if not is_saved_index and _may_be_measurement(name, column):
            replacements[name] = replace(column_type, may_be_identifier=True)
        elif np.count_nonzero(np.isnan(column.values)) >= MIN_SUPPORT_ROW_COUNT:
            # Whether a row has an identifier may predict the target. As a category, its order cannot be used.
            replacements[name] = CategoryType()
            result = result.with_column(name, full_column.to_string_column())
        else:
            replacements[name] = _IGNORED_ROW_NUMBERS
    return result.with_schema(table.schema.replace_columns(replacements))


def is_integer_column(column: NumericColumn) -> bool:
    """Return whether `column` has only integers without a unit, and is not entirely missing."""
    if column.is_date or column.unit or isinstance(column, SparseColumn):
        return False
    if any((values > np.floor(values)).any() for values in _iterate_prefix_then_all(column)):
        return False
    return not np.isnan(column.values).all()


def has_unique_tokens(column: Column) -> bool:
    """Return whether the values are distinct integers or distinct single tokens, as an identifier's are."""
    if isinstance(column, StringColumn):
        return bool(count_non_missing_rows(column).max(initial=0) == 1) and are_single_tokens(column.sample_values())
    if column.is_date or isinstance(column, SparseColumn):
        return False
    return all(
        np.array_equal(values, np.floor(values)) and len(np.unique(values)) == len(values)
        for values in _iterate_prefix_then_all(column)
    )


def _iterate_prefix_then_all(column: NumericColumn) -> Iterator[NDArray[Any]]:
    """Yield the first values of `column` and then all of them, so that a check usually fails on the cheap prefix."""
    yield column[:_PREFIX_ROW_COUNT].values
    yield column.values


def _drop_missing(values: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(values[~np.isnan(values)])


def _has_only_unique_values(column: StringColumn) -> bool:
    """Return whether no category, not even the missing one, has enough rows to be learned."""
    return bool(column.count_categories().max(initial=0) < 2) and is_mostly_unique(count_non_missing_rows(column))


def _are_years(column: NumericColumn) -> bool:
    return bool(np.nanmin(column.values) > _MIN_YEAR and np.nanmax(column.values) < _MAX_YEAR)


def _is_identifier(name: str, column: NumericColumn, may_be_counter: bool) -> bool:
    """Return whether an integer `column` rarely repeats, and has an identifier's `name` or the values of a counter."""
    has_name = has_identifier_name(name)
    if not has_name and (not may_be_counter or MEASUREMENT_NAME_PATTERN.fullmatch(name)):
        return False
    for values in map(_drop_missing, _iterate_prefix_then_all(column)):
        if len(np.unique(values)) < _MIN_DISTINCT_FRACTION * len(values):
            return False
    return has_name or _is_counter(column)


def _may_be_measurement(name: str, column: NumericColumn) -> bool:
    """Return whether a column that resembles an identifier could be a measurement, such as `price_index`."""
    return has_ambiguous_name(name) and not _is_counter(column) and not _is_sorted(column)


def _is_counter(column: NumericColumn) -> bool:
    """Return whether the values fill two thirds of a range that starts near 0, or above any year."""
    values = _drop_missing(column.values)
    start = values.min()
    span = np.ptp(values) + 1
    max_start = 4 if span > len(values) else 1  # a counter with gaps may also lack its first few values
    has_counter_start = 0 <= start <= max_start or start > _MAX_YEAR
    is_dense = span <= _MAX_COUNTER_SPAN_RATIO * len(values)
    return bool(len(values) >= _MIN_COUNTER_ROW_COUNT and has_counter_start and is_dense)


def _is_sorted(column: NumericColumn) -> bool:
    """Return whether the values are monotonic, and so would reveal the order of the rows."""
    steps = np.diff(_drop_missing(column.values).astype(np.float64))
    return bool((steps >= 0).all() or (steps <= 0).all())
