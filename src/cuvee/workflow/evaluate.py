"""Evaluation and drift detection of a saved model on a file."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cuvee.data.column import Column, format_category
from cuvee.data.io.options import ReadOptions
from cuvee.data.io.reader import read_source
from cuvee.data.schema.base import ColumnType
from cuvee.data.schema.category import CategoryType
from cuvee.data.schema.context import ParseContext
from cuvee.data.schema.inference import DATAFRAME_COLUMN_TYPES, infer_table
from cuvee.data.schema.number.number_type import NumberType
from cuvee.data.schema.schema import Table, coerce_columns, find_column_indices
from cuvee.data.table import RawTable
from cuvee.errors import CuveeError, MessageCallback
from cuvee.evaluation.drift_report import DriftReport, build_drift_report
from cuvee.evaluation.model_evaluation import evaluate_test_data
from cuvee.evaluation.naive_forecasts import TimeSeriesObservations
from cuvee.evaluation.report.document import Report
from cuvee.evaluation.row_metadata import find_metadata_column_indices
from cuvee.evaluation.test_data import TestData, build_test_data, find_labeled_rows, select_role_columns
from cuvee.model.saved_model import SavedModel
from cuvee.model.targets import ClassificationTarget
from cuvee.utils.option_names import format_option
from cuvee.workflow.task import convert_targets, get_non_missing_mask


def evaluate_file(
    saved: SavedModel,
    source: Any,
    options: ReadOptions,
    on_warning: MessageCallback,
    by: Sequence[str] = (),
    training_observations: TimeSeriesObservations | None = None,
) -> Report:
    """Evaluate `saved` on the table `source`, scoring the segments of each column in `by` too."""
    data = replace(read_test_data(saved, source, options, on_warning, by), training_observations=training_observations)
    description = f"those of {Path(source).name}" if isinstance(source, str | os.PathLike) else "those given"
    return evaluate_test_data([(saved, data)], description)


def read_test_data(
    saved: SavedModel, source: Any, options: ReadOptions, on_warning: MessageCallback, by: Sequence[str]
) -> TestData:
    """Read the features, the targets and the role columns of `saved` from `source`."""
    schema = saved.model.schema
    target_spec = saved.model.target_spec
    config = saved.prediction_config
    target_types = {name: _get_role_column_type(saved, name) for name in target_spec.names}
    read_options = options.with_model_schema(schema.column_types | target_types, schema.missing_markers)
    raw_table = _read_raw_table(source, read_options, on_warning)

    role_names = [*target_spec.names, config.weight_column] if config.weight_column else target_spec.names
    role_indices = find_column_indices(role_names, raw_table.column_names)
    for name in target_spec.names:
        if name not in role_indices:
            raise CuveeError(f"To score the model, the table needs its target column {name!r}.")
    feature_table = raw_table
    if not schema.has_names:  # the features are matched by position
        feature_table = raw_table.drop_columns([raw_table.column_names[index] for index in role_indices.values()])
    raw_columns = schema.select_columns(feature_table)
    raw_columns |= {name: raw_table.get_column(index) for name, index in role_indices.items()}
    column_types = schema.column_types | {name: _get_role_column_type(saved, name) for name in role_indices}
    context = ParseContext(raw_table.source_info, on_warning, options, schema.missing_markers)
    columns = coerce_columns(column_types, raw_columns, context)

    float_source = pl.Series([0.5])  # so that numeric targets are not converted to integers
    targets = pl.DataFrame(
        [column_types[name].to_series(columns[name], float_source).alias(name) for name in target_spec.names]
    )
    row_indices = find_labeled_rows(get_non_missing_mask(targets), targets.columns, on_warning)
    y = convert_targets(targets[row_indices], "multilabel") if target_spec.is_multilabel else targets[row_indices]
    table = Table(columns, raw_table.row_count, schema).with_schema(schema)
    metadata_columns = _read_metadata_columns(saved, raw_table, columns, options, on_warning, by)
    return build_test_data(table, row_indices, y, select_role_columns(metadata_columns, config, by), raw_table)


def _read_metadata_columns(
    saved: SavedModel,
    raw_table: RawTable,
    coerced_columns: dict[str, Column],
    options: ReadOptions,
    on_warning: MessageCallback,
    by: Sequence[str],
) -> dict[str, Column]:
    """Return the weight, group, time and segment columns. Those not in `coerced_columns` get inferred types."""
    indices = find_metadata_column_indices(raw_table, saved.prediction_config, by, format_option("by"))
    source_names = {name: raw_table.column_names[index] for name, index in indices.items()}
    unread_names = {source_name for name, source_name in source_names.items() if name not in coerced_columns}
    inferred = infer_table(
        raw_table.drop_columns(set(raw_table.column_names) - unread_names),
        replace(options, missing=[*options.missing, *saved.model.schema.missing_markers]),
        on_warning,
        DATAFRAME_COLUMN_TYPES,
    )
    return {
        name: coerced_columns[name] if name in coerced_columns else inferred.columns[source_name]
        for name, source_name in source_names.items()
    }


def detect_file_drift(saved: SavedModel, source: Any, options: ReadOptions, on_warning: MessageCallback) -> DriftReport:
    """Compare the table `source` with the training distribution that `saved` stores."""
    schema = saved.model.schema
    read_options = options.with_model_schema(schema.column_types, schema.missing_markers)
    raw_table = _read_raw_table(source, read_options, on_warning)
    context = ParseContext(raw_table.source_info, on_warning, options, schema.missing_markers)
    columns = coerce_columns(schema.column_types, schema.select_columns(raw_table), context)
    return build_drift_report(saved, Table(columns, raw_table.row_count, schema))


def _read_raw_table(source: Any, options: ReadOptions, on_warning: MessageCallback) -> RawTable:
    read_result = read_source(source, options, ())
    for message in read_result.warnings:
        on_warning(message)
    return read_result.raw_table


def _get_role_column_type(saved: SavedModel, name: str) -> ColumnType:
    """Return the type with which to parse `name`, which is a target or the weight column."""
    target_spec = saved.model.target_spec
    if name in target_spec.names and isinstance(target_spec, ClassificationTarget):
        if target_spec.is_multilabel:
            return CategoryType(["0", "1"])
        labels = target_spec.labels
        is_exact_in_float64 = labels.dtype.kind in "iuf" and np.abs(labels).max() < 2**53
        if not is_exact_in_float64:
            return CategoryType([format_category(label) for label in labels.tolist()])
    return saved.prediction_config.number_formats.get(name, NumberType(unit=None))
