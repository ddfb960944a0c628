"""The options of `cuvee fit`, resolved against a table into a task, labeled rows and an estimator."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from cuvee.data.column import Column
from cuvee.data.io.options import ReadOptions
from cuvee.data.io.reader import ReadResult
from cuvee.data.schema.dataframes import infer_file_table
from cuvee.data.schema.identifiers import drop_identifier_columns
from cuvee.data.schema.number.missing_codes import describe_missing_codes
from cuvee.data.schema.number.number_type import NumberType
from cuvee.data.schema.schema import Table
from cuvee.errors import CuveeError, MessageCallback
from cuvee.estimators.labeled_data import LabeledData, RowAttributes, find_weighted_rows, resolve_row_attributes
from cuvee.evaluation.metric_registry import parse_metric_name
from cuvee.evaluation.naive_forecasts import TimeSeriesObservations
from cuvee.evaluation.row_metadata import RowMetadata, build_row_metadata, to_sample_weights
from cuvee.evaluation.test_data import TestData, find_labeled_rows
from cuvee.training.folds import merge_groups
from cuvee.training.splitter import Splitter, TrainTestSplit
from cuvee.utils.arrays import IndexArray
from cuvee.utils.option_names import format_option
from cuvee.workflow.estimator_factory import build_estimator, resolve_positive_label
from cuvee.workflow.fit_options import FitOptions, check_column_roles
from cuvee.workflow.splits import find_ordered_date_column
from cuvee.workflow.target_columns import map_codes_to_labels, read_targets
from cuvee.workflow.task import Task, convert_targets, get_non_missing_mask, infer_task


@dataclass(frozen=True)
class FitJob:
    """The rows that have a target, and the estimator to fit to them."""

    task: Task
    table: Table
    """Every column, including those that are not features."""
    data: LabeledData
    """Its times choose the test rows, whether the user named them or they were inferred."""
    time_column: str | None
    is_forecast: bool
    """Whether the user named the time. Only then does the estimator get it."""
    row_metadata: RowMetadata
    prediction_config_fields: dict[str, Any]
    """The fields of the model's `PredictionConfig` that the estimator cannot know."""
    estimator: Any

    def build_splitter(self, extra_groups: IndexArray | None = None) -> Splitter:
        """Return the splitter for test rows. With `extra_groups`, it keeps those together too, and ignores time."""
        attributes = self.data.attributes
        if extra_groups is not None:
            groups = extra_groups if attributes.groups is None else merge_groups(extra_groups, attributes.groups)
            attributes = replace(attributes, groups=groups, times=None)
        return attributes.build_splitter(self.data.table, self.data.y, self.task.is_single_label)

    def select_training_data(self, row_indices: IndexArray | None = None) -> LabeledData:
        """Return the rows to fit: `row_indices`, or by default all."""
        data = self.data if row_indices is None else self.data.take(row_indices)
        return data if self.is_forecast else replace(data, attributes=replace(data.attributes, times=None))

    def select_test_data(self, split: TrainTestSplit) -> TestData:
        """Return the test rows of `split`."""
        data = self.data.take(split.test_indices)
        return TestData(
            table=data.table,
            y=data.y,
            weights=data.attributes.weights,
            row_numbers=self.row_metadata.row_numbers[split.test_indices],
            row_metadata=self.row_metadata,
            training_observations=self.get_past_observations(split.train_indices),
        )

    def get_past_observations(self, row_indices: IndexArray | slice) -> TimeSeriesObservations | None:
        """Return training rows for a naive forecast, or None unless the job is a regression with times."""
        times = self.data.attributes.times
        if times is None or self.task.name != "regression":
            return None
        y_true = np.asarray(self.data.y, np.float64).reshape(len(times), -1)
        return TimeSeriesObservations(
            self.data.table[row_indices], times[row_indices].astype(np.float64), y_true[row_indices]
        )


def build_fit_job(
    read_result: ReadResult, read_options: ReadOptions, options: FitOptions, on_warning: MessageCallback
) -> FitJob:
    """Infer the column types and the task, and select the rows that have a target."""
    check_column_roles(options, read_result.raw_table.column_names)
    options = replace(options, weight=options.weight or read_result.weight_column)
    numeric_names = [*options.increasing, *options.decreasing, options.weight]
    read_result = read_result.with_label_codes([name for name in read_result.label_codes if name in numeric_names])
    table = infer_file_table(read_result, read_options, on_warning)
    features = _select_features(table, read_result, options)

    requested_task = options.resolve_requested_task()
    target_names = list(dict.fromkeys(options.targets))
    targets = read_targets(read_result, table, features, target_names, requested_task, on_warning)
    row_indices = find_labeled_rows(get_non_missing_mask(targets), targets.columns, on_warning)
    if len(row_indices) < len(table):
        table = table[row_indices]
        features = features[row_indices]
        targets = targets[row_indices]
    task = infer_task(targets, features, options)
    y = convert_targets(targets, task.name)
    if all(dtype.is_numeric() for dtype in targets.dtypes):
        for message in describe_missing_codes(targets.cast(pl.Float64).to_numpy(), targets.columns):
            on_warning(message)

    time_column = options.time or _infer_time_column(features, options, on_warning)
    time_values = None if time_column is None else table.columns[time_column]
    attributes = _resolve_attributes(table, options, time_values)

    labels = sorted(y.unique().to_list()) if task.is_single_label else []
    labels_by_code = map_codes_to_labels(read_result, targets.columns[0])
    positive_label = resolve_positive_label(options.positive, y, labels, attributes.weights, labels_by_code)
    metric = None
    if options.metric:
        metric = parse_metric_name(options.metric, task.name != "regression", len(labels) == 2)
    estimator = build_estimator(task, targets, labels, options, positive_label, labels_by_code)
    for option in ("categorical", "text", "numeric"):
        declared_names = [name for name in features.columns if name in getattr(read_options, option)]
        estimator.set_params(**{option: declared_names or None})

    features = drop_identifier_columns(
        features,
        find_weighted_rows(attributes.weights),
        attributes.times,
        read_result.raw_table.source_info.unnamed_columns,
    )
    segments = {name: table.columns[name] for name in options.by}
    return FitJob(
        task=task,
        table=table,
        data=estimator.build_labeled_data(features, y, attributes),
        time_column=time_column,
        is_forecast=options.time is not None,
        row_metadata=build_row_metadata(row_indices + 1, attributes, time_values, segments, read_result.raw_table),
        prediction_config_fields={
            "number_formats": _get_number_formats(table, options),
            "weight_column": options.weight,
            "group_column": options.group,
            "time_column": time_column,
            "metric": metric,
        },
        estimator=estimator,
    )


def _select_features(table: Table, read_result: ReadResult, options: FitOptions) -> Table:
    """Return the columns of `table` that have no other role, or raise CuveeError if a column is unusable."""
    for name, dtype in read_result.dataframe.schema.items():
        if name not in table.columns and name not in options.drop:
            advice = f"Leave it out with {format_option('drop')}"
            if name in options.targets:
                advice = "Predict a number or a class instead"
            raise CuveeError(f"Column {name!r} has the type {dtype}. {advice}.")
    role_names = {*options.targets, *options.drop, options.group, options.weight, read_result.weight_column}
    feature_types = {
        name: column_type for name, column_type in table.schema.column_types.items() if name not in role_names
    }
    if not feature_types:
        raise CuveeError(
            f"No column is left to predict from. If the file was read as one column, give {format_option('separator')}."
        )
    return table.with_schema(replace(table.schema, columns=dict(feature_types)))


def _infer_time_column(features: Table, options: FitOptions, on_warning: MessageCallback) -> str | None:
    """Return the date column by which the rows are sorted, unless `options` choose another kind of split."""
    if options.random_split or options.group:
        return None
    name = find_ordered_date_column(features)
    if name:
        on_warning(
            f"The rows run in the order of {name!r}, so the latest are held out. {format_option('random_split', True)}"
            f" turns that off, and {format_option('time')} also trains the model to forecast."
        )
    return name


def _resolve_attributes(table: Table, options: FitOptions, time_values: Column | None) -> RowAttributes:
    weights = None if options.weight is None else to_sample_weights(table.columns[options.weight], options.weight)
    groups = None if options.group is None else table.columns[options.group]
    return resolve_row_attributes(len(table), sample_weight=weights, groups=groups, time=time_values)


def _get_number_formats(table: Table, options: FitOptions) -> dict[str, NumberType]:
    """Return the types of the numeric targets and the weight column, with which evaluation parses them."""
    column_types = {name: table.schema.column_types[name] for name in (*options.targets, options.weight) if name}
    return {name: column_type for name, column_type in column_types.items() if isinstance(column_type, NumberType)}
