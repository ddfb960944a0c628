"""The groups, times, segments and weights of test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cuvee.data.column import Column, NumericColumn, format_category
from cuvee.data.conversion import get_category_order
from cuvee.data.io.options import check_columns_exist
from cuvee.data.schema.schema import find_column_indices
from cuvee.data.table import RawTable
from cuvee.errors import CuveeError
from cuvee.estimators.labeled_data import RowAttributes
from cuvee.model.saved_model import PredictionConfig
from cuvee.utils.arrays import Float64Array, IndexArray
from cuvee.utils.option_names import format_option


@dataclass(frozen=True)
class RowMetadata:
    """The attributes of test rows other than their features, targets and weights."""

    row_numbers: IndexArray
    """Each row's number in the user's table. `select_rows` needs them in increasing order."""
    groups: IndexArray | None = None
    times: Float64Array | None = None
    is_datetime: bool = False
    segments: Mapping[str, Column] = field(default_factory=dict)
    category_orders: Mapping[str, list[str]] = field(default_factory=dict)
    """The categories of each column that has an ordered categorical type."""

    def select_rows(self, row_numbers: IndexArray) -> "RowMetadata":
        """Return the metadata of the rows `row_numbers`. Its `times` is None if they all have the same time."""
        indices = np.searchsorted(self.row_numbers, row_numbers)
        groups = None if self.groups is None else self.groups[indices]
        segments = {name: column[indices] for name, column in self.segments.items()}
        times = None
        if self.times is not None and np.ptp(self.times[indices]):
            times = self.times[indices]
        return replace(self, row_numbers=row_numbers, groups=groups, times=times, segments=segments)


def build_row_metadata(
    row_numbers: IndexArray,
    attributes: RowAttributes,
    time: Column | None,
    segments: Mapping[str, Column],
    raw_table: RawTable,
) -> RowMetadata:
    """Return the metadata of the rows `row_numbers`.

    `time` is the column from which `attributes.times` was parsed. `raw_table` supplies the order of categories.
    """
    for name, column in segments.items():
        if len(column) != len(row_numbers):
            raise CuveeError(
                f"{format_option('by')} must name a column, or give one value for each of the {len(row_numbers)} rows,"
                f" but {name!r} has {len(column)} values."
            )
    category_orders = {}
    for name, native_column in zip(raw_table.column_names, raw_table.native_columns, strict=False):
        order = None if isinstance(native_column, np.ndarray) else get_category_order(native_column)
        if order:
            category_orders[name] = [format_category(category) for category in order]
    return RowMetadata(
        row_numbers=row_numbers,
        groups=attributes.groups,
        times=None if attributes.times is None else attributes.times.astype(np.float64),
        is_datetime=isinstance(time, NumericColumn) and time.is_date,
        segments=segments,
        category_orders=category_orders,
    )


def find_metadata_column_indices(
    raw_table: RawTable, config: PredictionConfig, required_names: Sequence[str], option: str
) -> dict[str, int]:
    """Return the indices of `required_names` and, where present, of the training weight, group and time columns.

    The error for a missing required column starts with `option`.
    """
    role_names = [name for name in (config.weight_column, config.group_column, config.time_column) if name]
    indices = find_column_indices([*required_names, *role_names], raw_table.column_names)
    check_columns_exist((name for name in required_names if name not in indices), raw_table.column_names, option)
    return indices


def to_sample_weights(column: Column, name: str) -> Float64Array:
    """Return the values of the weight column `name`, or raise CuveeError if they are not valid weights."""
    if isinstance(column, NumericColumn) and not column.is_date and (column.values >= 0).all() and column.values.any():
        return column.values.astype(np.float64)
    raise CuveeError(
        f"{format_option('weight')}: every value of {name!r} must be a number that is not negative, and some must be"
        " positive."
    )
