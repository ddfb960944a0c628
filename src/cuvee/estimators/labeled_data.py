"""Parsed training rows with their weights, groups and times, which the estimators and the command both build."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cuvee.data.schema.schema import Table
from cuvee.estimators.row_weights import compute_row_weights
from cuvee.training.folds import compute_strata, encode_groups, parse_time_values
from cuvee.training.splitter import Splitter
from cuvee.utils.arrays import Float64Array, IndexArray


@dataclass(frozen=True)
class RowAttributes:
    """Each row's sample weight, group code and time. Each is an array of shape (rows,), or None."""

    weights: Float64Array | None = None
    groups: IndexArray | None = None
    times: Any = None

    def take(self, row_indices: IndexArray | slice) -> "RowAttributes":
        """Return the attributes of the rows at `row_indices`."""
        return RowAttributes(
            weights=None if self.weights is None else self.weights[row_indices],
            groups=None if self.groups is None else self.groups[row_indices],
            times=None if self.times is None else self.times[row_indices],
        )

    def build_splitter(self, table: Table, y: Any, is_classification: bool) -> Splitter:
        """Return a splitter for the rows of `table` that is stratified by `y` and respects the groups and times."""
        return Splitter(table, compute_strata(y, is_classification), is_classification, self.groups, self.times)


def resolve_row_attributes(
    row_count: int, sample_weight: Any = None, groups: Any = None, time: Any = None
) -> RowAttributes:
    """Validate and encode `sample_weight`, `groups` and `time`. The last two may be array-likes or parsed columns."""
    return RowAttributes(
        weights=compute_row_weights(sample_weight, row_count),
        groups=None if groups is None else encode_groups(groups, row_count),
        times=None if time is None else parse_time_values(time, row_count),
    )


def find_weighted_rows(weights: Float64Array | None) -> IndexArray | slice:
    """Return the indices of the rows of nonzero weight, or a full slice if no weight is zero.

    Rows of zero weight must not affect the schema, the scaling or the bins.
    """
    if weights is None or weights.all():
        return slice(None)
    return np.flatnonzero(weights)


@dataclass(frozen=True)
class LabeledData:
    """Parsed and validated rows, which an estimator encodes as `TrainingData`.

    It holds nothing that depends on the subset being fitted, such as class weights, a fold's classes or the target's
    scale, so it is built once and `take` returns each split's rows.
    """

    table: Table
    y: Any
    """A NumPy array of shape (rows,) or (rows, targets)."""
    target_names: list[str]
    attributes: RowAttributes
    class_order: list[Any] | None = None
    """The categories of the target's dtype, if it is an ordered categorical."""

    def take(self, row_indices: IndexArray) -> Self:
        """Return the rows at `row_indices`."""
        return replace(
            self,
            table=self.table[row_indices],
            y=self.y[row_indices],
            attributes=self.attributes.take(row_indices),
        )
