"""Finding columns whose repeated values predict the target: numeric category codes, and repeated identifiers."""

import re
from typing import Any, NamedTuple

import numpy as np

from cuvee.data.column import Column, NumericColumn, StringColumn
from cuvee.data.number_parsing import LONG_INTEGER_THRESHOLD
from cuvee.data.schema.column_names import has_identifier_name
from cuvee.data.schema.identifiers import is_integer_column
from cuvee.data.schema.schema import Table
from cuvee.data.schema.text.detection import MAX_LOW_CARDINALITY
from cuvee.utils.arrays import BoolArray, Float64Array, IndexArray

_ENTITY_NAME_PATTERN = re.compile(
    r"(patient|subject|participant|person|customer|client|user|account|household|employee|student|animal|device)"
    r"[\W_]?(no|nr|num|number|code|name|#)?\.?",
    re.IGNORECASE,
)
_MAX_SAMPLE_ROW_COUNT = 200_000
_MIN_ENTITY_UNIQUE_COUNT = 8
_MIN_REPEAT_COUNT = 20
_MIN_EFFECTIVE_VALUE_COUNT = 4
_MIN_NONSMOOTH_Z_SCORE = 4

# The minimum statistics of a numeric column that is also encoded as categories.
_CATEGORICAL_REPEATED_FRACTION = 0.5
_CATEGORICAL_NONSMOOTH_FRACTION = 0.1
_CATEGORICAL_NONSMOOTH_FACTOR = 15  # divided by the number of unique values, it is a second minimum fraction

# The minimum statistics of a repeated identifier.
_IDENTIFIER_REPEATED_FRACTION = 0.1
_IDENTIFIER_EXPLAINED_FRACTION = 0.9
_NAMED_ENTITY_EXPLAINED_FRACTION = 0.6
_IDENTIFIER_NONSMOOTH_FRACTION = 0.3


class RepeatStatistics(NamedTuple):
    """How closely the targets agree among the rows that have the same value in a column."""

    unique_count: int
    repeated_row_fraction: float
    """The fraction of the non-missing rows whose value occurs in another row too."""
    explained_variance_fraction: float
    """1 minus the ratio of the targets' variance within each value to their total variance."""
    nonsmooth_variance_fraction: float
    """The fraction of that total which no smooth function of the value could explain, or 0 if it is not significant."""

    @property
    def is_categorical(self) -> bool:
        """Whether a number's exact value matters, as a store number's does. Bins suffice for a few unique values."""
        if self.unique_count <= MAX_LOW_CARDINALITY or self.repeated_row_fraction < _CATEGORICAL_REPEATED_FRACTION:
            return False
        min_fraction = max(_CATEGORICAL_NONSMOOTH_FRACTION, _CATEGORICAL_NONSMOOTH_FACTOR / self.unique_count)
        return self.nonsmooth_variance_fraction > min_fraction


def compute_repeat_statistics(
    table: Table, targets: Float64Array, row_indices: IndexArray
) -> dict[str, RepeatStatistics]:
    """Return the statistics of each string or integer column that has enough unique and repeated values.

    `targets` has shape (targets, rows). Only `row_indices` are used, and no two of them may be duplicate rows.
    """
    if len(row_indices) > _MAX_SAMPLE_ROW_COUNT:
        row_indices = np.sort(np.random.default_rng(0).choice(row_indices, _MAX_SAMPLE_ROW_COUNT, replace=False))
    result = {}
    for name, column in table.columns.items():
        statistics = _compute_column_statistics(name, column, targets, row_indices)
        if statistics is not None:
            result[name] = statistics
    return result


def find_repeated_identifier(
    table: Table, statistics_by_column: dict[str, RepeatStatistics], is_temporal: bool
) -> str | None:
    """Return the column, if any, by whose values a model could memorize the target instead of using other columns."""

    def is_identifier(name: str) -> bool:
        statistics = statistics_by_column[name]
        if statistics.repeated_row_fraction < _IDENTIFIER_REPEATED_FRACTION:
            return False
        if has_entity_name(name):
            # A forecast is meant to learn each entity's mean, so it needs stronger evidence.
            min_fraction = _IDENTIFIER_EXPLAINED_FRACTION if is_temporal else _NAMED_ENTITY_EXPLAINED_FRACTION
            return statistics.explained_variance_fraction > min_fraction
        is_nominal = (
            isinstance(table.columns[name], StringColumn)
            or statistics.nonsmooth_variance_fraction > _IDENTIFIER_NONSMOOTH_FRACTION
        )
        return is_nominal and statistics.explained_variance_fraction > _IDENTIFIER_EXPLAINED_FRACTION

    names = [name for name in statistics_by_column if is_identifier(name)]
    return max(names, key=lambda name: (has_entity_name(name), statistics_by_column[name].unique_count), default=None)


def has_entity_name(name: str) -> bool:
    """Return whether the column `name` suggests an identifier or an entity, such as `user_id` or `patient`."""
    return has_identifier_name(name) or _ENTITY_NAME_PATTERN.fullmatch(name) is not None


def _compute_column_statistics(
    name: str, column: Column, targets: Float64Array, row_indices: IndexArray
) -> RepeatStatistics | None:
    """Run a one-way analysis of variance of `targets` by the values of `column`. Return None if it does not apply."""
    min_unique_count = _MIN_ENTITY_UNIQUE_COUNT if has_entity_name(name) else MAX_LOW_CARDINALITY + 1
    if (encoded := _encode_values(column, row_indices, min_unique_count)) is None:
        return None
    codes, is_present = encoded
    counts = np.bincount(codes)
    repeat_count = len(codes) - len(counts)
    if len(counts) < min_unique_count or repeat_count < _MIN_REPEAT_COUNT:
        return None

    present_targets = targets[:, row_indices[is_present]]
    means = np.array([np.bincount(codes, target) for target in present_targets]) / counts
    within_squares: Any = np.bincount(codes, np.square(present_targets - means[:, codes]).sum(axis=0))
    is_repeated = counts > 1
    grand_means = np.average(means, axis=1, weights=counts * is_repeated)
    between_squares = (np.square(means - grand_means[:, None]).sum(axis=0) * counts)[is_repeated]
    repeated_row_count = int(counts[is_repeated].sum())
    variance = (between_squares.sum() + within_squares.sum()) / (repeated_row_count - 1)
    if not variance > 1e-12:
        return None

    # Several values must contribute, because the rows of a rare class can have the same value by chance.
    is_widespread = between_squares.sum() ** 2 > _MIN_EFFECTIVE_VALUE_COUNT * np.square(between_squares).sum()
    within_variance = within_squares.sum() / repeat_count
    return RepeatStatistics(
        unique_count=len(counts),
        repeated_row_fraction=repeated_row_count / len(codes),
        explained_variance_fraction=1 - within_variance / variance if is_widespread else 0.0,
        nonsmooth_variance_fraction=_estimate_nonsmooth_variance(means, within_squares, counts) / variance,
    )


def _encode_values(
    column: Column, row_indices: IndexArray, min_unique_count: int
) -> tuple[IndexArray, BoolArray] | None:
    """Return order-preserving codes for the non-missing values at `row_indices`, and a mask of those rows.

    Return None if `column` cannot have `min_unique_count` values, or has numbers that are not short integers.
    """
    if isinstance(column, NumericColumn):
        if not is_integer_column(column):
            return None
        values = column.values[row_indices]
        range_width = np.fmax.reduce(values) - np.fmin.reduce(values)
        if not range_width >= min_unique_count - 1 or np.fmax.reduce(np.abs(values)) >= LONG_INTEGER_THRESHOLD:
            return None
        is_present = ~np.isnan(values)
    elif len(column.categories) < min_unique_count:
        return None
    else:
        values = column.codes[row_indices]
        is_present = np.array([bool(category) for category in column.categories])[values]
    _, codes = np.unique(values[is_present], return_inverse=True)
    return codes, is_present


def _estimate_nonsmooth_variance(means: Float64Array, within_squares: Float64Array, counts: IndexArray) -> float:
    """Return the variance of each value's mean about that of its two neighbors, beyond the sampling variance.

    `means` has shape (targets, unique values), in the order of the values. The result is 0 unless it is significant.
    """
    degrees_of_freedom = np.convolve(counts - 1, [1, 1, 1], "valid")
    is_estimable = degrees_of_freedom > 0
    noise_variances = np.convolve(within_squares, [1, 1, 1], "valid")[is_estimable] / degrees_of_freedom[is_estimable]
    # A deviation weights three consecutive means by 0.5, -1 and 0.5, whose squares are 0.25, 1 and 0.25.
    precisions = 1 / np.convolve(1 / counts, [0.25, 1, 0.25], "valid")[is_estimable]
    squared_deviations = np.square(np.diff(means, 2) / 2).sum(axis=0)[is_estimable]
    excess = float((precisions * squared_deviations - noise_variances).sum())
    # Under the null hypothesis each term's variance is 2 noise_variance², and the overlap of the terms doubles that.
    standard_error = np.sqrt(4 * np.square(noise_variances).sum())
    if excess > _MIN_NONSMOOTH_Z_SCORE * standard_error:
        return excess / (1.5 * float(precisions.sum()))  # 1.5 is the sum of the squared weights
    return 0.0
