"""The rows that a model is evaluated on, from Python, from a file or from the splits of a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cuvee.data.column import Column, NumericColumn
from cuvee.data.schema.schema import Table
from cuvee.data.table import RawTable
from cuvee.errors import CuveeError, MessageCallback
from cuvee.estimators.labeled_data import resolve_row_attributes
from cuvee.evaluation.naive_forecasts import TimeSeriesObservations
from cuvee.evaluation.row_metadata import RowMetadata, build_row_metadata, to_sample_weights
from cuvee.model.saved_model import PredictionConfig
from cuvee.utils.arrays import Float64Array, IndexArray


@dataclass(frozen=True)
class TestData:
    """Test rows that have a target."""

    __test__ = False  # pytest would collect it by its name

    table: Table
    y: Any
    weights: Float64Array | None
    row_numbers: IndexArray
    """Each row's number in the user's table, from 1."""
    row_metadata: RowMetadata
    """It covers the whole of the user's table, and is indexed by row number."""
    training_observations: TimeSeriesObservations | None = None
    """The rows that a forecast was trained on, if they are available."""
    probabilities: Float64Array | None = None
    """The output of a calibrating wrapper, which replaces the model's predictions."""


@dataclass(frozen=True)
class RoleColumns:
    """The columns that weight, group, order and segment the test rows. Each covers the whole of the user's table."""

    weight_name: str | None
    weight: Column | None
    groups: Column | None
    time: Column | None
    segments: Mapping[str, Column]


def select_role_columns(
    columns: Mapping[str, Column], config: PredictionConfig, segment_names: Sequence[str]
) -> RoleColumns:
    """Return the segment columns, and those of `columns` that had a role in training."""
    return RoleColumns(
        weight_name=config.weight_column,
        weight=columns.get(config.weight_column or ""),
        groups=columns.get(config.group_column or ""),
        time=columns.get(config.time_column or ""),
        segments={name: columns[name] for name in segment_names},
    )


def build_test_data(
    table: Table, labeled_indices: IndexArray, y: Any, roles: RoleColumns, source: RawTable, sample_weight: Any = None
) -> TestData:
    """Return the rows `labeled_indices` of `table`, whose targets are `y`.

    `sample_weight` covers all of `table`, and replaces `roles.weight`. `source` supplies the order of categories.
    """
    row_count = len(table)
    time = roles.time
    if isinstance(time, NumericColumn) and len(time) == row_count and np.isnan(time.values).all():
        time = None
    attributes = resolve_row_attributes(row_count, sample_weight, roles.groups, time)
    row_metadata = build_row_metadata(np.arange(1, row_count + 1), attributes, time, roles.segments, source)
    weights = attributes.take(labeled_indices).weights
    if weights is None and roles.weight is not None:
        weights = to_sample_weights(roles.weight[labeled_indices], str(roles.weight_name))
    labeled_table = table[labeled_indices] if len(labeled_indices) < row_count else table
    return TestData(labeled_table, y, weights, row_numbers=labeled_indices + 1, row_metadata=row_metadata)


def find_labeled_rows(labeled_mask: Any, target_names: list[str], on_warning: MessageCallback) -> IndexArray:
    """Return the indices in `labeled_mask`. Warn if some rows have no target, and raise CuveeError if none has one."""
    labeled_indices = np.flatnonzero(labeled_mask)
    if not len(labeled_indices):
        raise CuveeError(f"No row has a value for {', '.join(map(repr, target_names))}.")
    if unlabeled_count := len(labeled_mask) - len(labeled_indices):
        on_warning(f"Left out {unlabeled_count:,} of {len(labeled_mask):,} rows, which lack a target.")
    return labeled_indices
