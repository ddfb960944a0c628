"""Finding duplicate rows, so that no split tests a model on a row that it was trained on."""

from typing import NamedTuple

import numpy as np

from cuvee.data.column import Column, NumericColumn, StringColumn
from cuvee.data.schema.identifiers import has_unique_tokens, is_integer_column
from cuvee.data.schema.number.number_type import NumberType
from cuvee.data.schema.schema import Table
from cuvee.data.schema.text.detection import count_non_missing_rows, is_mostly_unique
from cuvee.features.row_hashing import hash_rows
from cuvee.utils.arrays import IndexArray

# A row that occurs more often than both limits, such as all zeros, is a common value and would dominate a fold.
_MAX_GROUP_SIZE = 50
_MAX_GROUP_DIVISOR = 20  # of the row count

_MIN_UNIQUE_ROW_COUNT = 8
_MAX_SINGLE_COLUMN_GROUP_SIZE = 10  # on average
_MAX_SAMPLE_ROW_COUNT = 20_000
# Limits on the ratio of the collisions that independent columns would cause to those observed.
_NEGLIGIBLE_CHANCE_RATIO = 0.01
_MAX_CHANCE_RATIO = 0.3


class DuplicateGroups(NamedTuple):
    """A partition of a table's rows into groups of duplicates."""

    group_codes: IndexArray
    """Shape (rows,): equal for the rows that duplicate each other."""
    is_low_cardinality: bool
    """Whether rows are equal by chance. If so, none counts as a duplicate."""

    def get_unique_row_indices(self) -> IndexArray:
        """Return the index of each group's first row, in ascending order."""
        _, first_indices = np.unique(self.group_codes, return_index=True)
        return np.sort(first_indices)


def select_key_columns(table: Table) -> list[str]:
    """Return the columns that duplicates must agree on, which are all but those that may be row identifiers."""
    return [name for name in table.columns if not _may_identify_rows(table, name)]


def _may_identify_rows(table: Table, name: str) -> bool:
    column = table.columns[name]
    column_type = table.schema.column_types[name]
    if column_type.name == "category" and is_mostly_unique(count_non_missing_rows(column.to_string_column())):
        return True
    return (isinstance(column_type, NumberType) and column_type.may_be_identifier) or has_unique_tokens(column)


def find_duplicates(table: Table, key_columns: list[str] | None = None) -> DuplicateGroups:
    """Group the rows that agree on `key_columns`, which defaults to `select_key_columns(table)`."""
    if key_columns is None:
        key_columns = select_key_columns(table)
    columns = [table.columns[name] for name in key_columns]
    row_count = len(table)
    _, group_codes, group_sizes = np.unique(hash_rows(columns, row_count), return_inverse=True, return_counts=True)
    row_indices = np.arange(row_count)
    if len(group_sizes) == row_count:
        return DuplicateGroups(row_indices, is_low_cardinality=False)
    if _is_low_cardinality(columns, group_sizes):
        return DuplicateGroups(row_indices, is_low_cardinality=True)
    is_common = group_sizes[group_codes] > max(_MAX_GROUP_SIZE, row_count // _MAX_GROUP_DIVISOR)
    return DuplicateGroups(np.where(is_common, row_count + row_indices, group_codes), is_low_cardinality=False)


def _is_low_cardinality(columns: list[Column], group_sizes: IndexArray) -> bool:
    """Return whether `columns` have so few values that chance would explain groups of equal rows of `group_sizes`."""
    row_count = int(group_sizes.sum())
    if len(group_sizes) < _MIN_UNIQUE_ROW_COUNT:
        return True
    if len(columns) == 1:
        has_large_groups = len(group_sizes) < row_count / _MAX_SINGLE_COLUMN_GROUP_SIZE
        return has_large_groups or isinstance(columns[0], StringColumn) or is_integer_column(columns[0])

    # Both are the mean number of other rows that a row is equal to.
    observed_collisions = float(_count_ordered_pairs(group_sizes) / row_count)
    expected_collisions = float(row_count)
    sample_step = row_count // _MAX_SAMPLE_ROW_COUNT + 1
    for column in columns:
        values = column.values if isinstance(column, NumericColumn) else column.codes
        _, counts = np.unique(values[::sample_step], return_counts=True)
        sample_size = counts.sum()
        expected_collisions *= float(_count_ordered_pairs(counts) / (sample_size * (sample_size - 1.0)))
        if expected_collisions < _NEGLIGIBLE_CHANCE_RATIO * observed_collisions:
            return False
    return expected_collisions > _MAX_CHANCE_RATIO * observed_collisions or observed_collisions > _MAX_GROUP_SIZE


def _count_ordered_pairs(group_sizes: IndexArray) -> float:
    """Return the number of ordered pairs of different rows in the same group."""
    return float((group_sizes * (group_sizes - 1.0)).sum())
