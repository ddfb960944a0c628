"""Fitting a term projection for each text or sparse column of a training table."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from cuvee.data.column import Column, StringColumn
from cuvee.data.schema.base import TermMatrixType
from cuvee.data.schema.schema import Table
from cuvee.data.schema.text.detection import count_non_missing_rows, is_mostly_unique
from cuvee.features.encoder_fitting import IGNORED_UNINFORMATIVE_TERMS, EncoderConfig, fit_encoder
from cuvee.features.term_projection_fitting import (
    ProjectionFolds,
    ProjectionResult,
    ProjectionTargets,
    fit_term_projection,
)
from cuvee.model.baselines import compute_linear_scores
from cuvee.training.baselines import fit_linear_model
from cuvee.training.mlp.blas import limit_blas_threads
from cuvee.training.runner import Runner
from cuvee.training.splitter import FoldAssignment
from cuvee.training.targets import EncodedTargets, encode_regression_targets
from cuvee.utils.arrays import Float32Array, Float64Array

_MAX_SCORED_OUTPUT_COUNT = 200
_MAX_SCORE_VALUE_COUNT = 50_000_000  # rows x columns x scored outputs
_MAX_EXTRA_TARGET_OUTPUT_COUNT = 3
_MAX_SYMMETRIC_SKEWNESS = 1.5
_MAX_RESIDUAL_VARIANCE_FRACTION = 0.8


def fit_text_features(
    table: Table,
    targets: EncodedTargets,
    weights: Float64Array,
    folds: FoldAssignment,
    seed: int,
    runner: Runner,
    interactions: Mapping[str, Float64Array] | None = None,
) -> list[ProjectionResult]:
    """Fit a projection for each text or sparse column whose terms predict `targets`.

    `interactions` maps column names to one more score target each. If it is passed, only those columns are fitted.
    """
    column_types = table.schema.column_types
    term_types = {
        name: column_type for name, column_type in column_types.items() if isinstance(column_type, TermMatrixType)
    }
    if not term_types:
        return []
    if folds.period_indices is None:
        projection_folds = ProjectionFolds.from_random_folds(folds.fold_indices)
    else:
        projection_folds = ProjectionFolds.from_time_periods(folds.period_indices)
    affordable_output_count = max(_MAX_SCORE_VALUE_COUNT // (len(table) * len(term_types)), 1)
    output_indices = targets.rank_outputs()[: min(affordable_output_count, _MAX_SCORED_OUTPUT_COUNT)].tolist()
    compute_target = lru_cache(_MAX_EXTRA_TARGET_OUTPUT_COUNT)(partial(_compute_score_target, targets, weights))

    with limit_blas_threads():  # the sums would otherwise depend on the number of cores
        residuals = []
        remaining_types = {name: column_type for name, column_type in column_types.items() if name not in term_types}
        if remaining_types and targets.output_count <= _MAX_EXTRA_TARGET_OUTPUT_COUNT:
            remaining_table = table.with_schema(replace(table.schema, columns=dict(remaining_types)))
            target_values = np.array([compute_target(index) for index in output_indices])
            residuals = _compute_linear_residuals(remaining_table, target_values, weights, folds)

        def project_column(name: str) -> ProjectionResult | None:
            extra_targets = list(residuals)
            if interactions:
                extra_targets.append(interactions[name])
            if term_types[name].is_additive and targets.is_regression:
                extra_targets += _list_skewed_targets(targets, weights)
            return fit_term_projection(
                name=name,
                column_type=term_types[name],
                column=table.columns[name],
                targets=ProjectionTargets(list(output_indices), compute_target, extra_targets),
                weights=weights,
                folds=projection_folds,
                rng=np.random.default_rng(seed),
            )

        results = runner.run_local_jobs(partial(project_column, name) for name in interactions or term_types)
    return [result for result in results if result is not None]


def ignore_uninformative_text_columns(table: Table, projected_columns: set[str]) -> Table:
    """Ignore each text or sparse column outside `projected_columns`, unless it is usable as categories.

    Return `table` itself if there is no such column.
    """
    ignored_columns = {
        name: IGNORED_UNINFORMATIVE_TERMS
        for name, column_type in table.schema.column_types.items()
        if isinstance(column_type, TermMatrixType)
        and name not in projected_columns
        and not _has_repeated_strings(table.columns[name])
    }
    return table.with_schema(table.schema.replace_columns(ignored_columns)) if ignored_columns else table


def _has_repeated_strings(column: Column) -> bool:
    return isinstance(column, StringColumn) and not is_mostly_unique(count_non_missing_rows(column))


def _compute_score_target(targets: EncodedTargets, weights: Float64Array, output_index: int) -> Float64Array:
    """Return a centered class indicator or a standardized regression target, with shape (rows,).

    A skewed target is converted to normal scores, because a few rows would otherwise dominate the regression.
    """
    column = targets.values[:, 0] == output_index if targets.is_softmax else targets.values[:, output_index]
    values = column.astype(np.float64)
    if not targets.is_regression:
        return _center_values(values, weights)
    if _is_skewed(values):
        values = ndtri(rankdata(values) / (len(values) + 1))
    return _standardize_values(values, weights)


def _list_skewed_targets(targets: EncodedTargets, weights: Float64Array) -> list[Float64Array]:
    """Return the skewed targets on their original scale, where they can be sums of terms, unlike normal scores."""
    return [
        _standardize_values(values.astype(np.float64), weights)
        for values in targets.values.T[:_MAX_EXTRA_TARGET_OUTPUT_COUNT]
        if _is_skewed(values)
    ]


def _is_skewed(values: Float64Array | Float32Array) -> bool:
    values = values.astype(np.float64)
    third_moment = np.mean((values - values.mean()) ** 3)
    return bool(abs(third_moment) > _MAX_SYMMETRIC_SKEWNESS * values.std() ** 3)


def _center_values(values: Float64Array, weights: Float64Array) -> Float64Array:
    return np.asarray(values - np.average(values, weights=weights))


def _standardize_values(values: Float64Array, weights: Float64Array) -> Float64Array:
    return _center_values(values / (values.std() or 1), weights)


def _compute_linear_residuals(
    table: Table, target_values: Float64Array, weights: Float64Array, folds: FoldAssignment
) -> list[Float64Array]:
    """Fit a linear model of `table` to `target_values`, shape (targets, rows), and return its residuals.

    A target is left out unless the model explains enough of its variance for the residual to differ from it.
    """
    encoder, data = fit_encoder(table, target_values, weights, folds.fold_indices, EncoderConfig(max_bin_count=2))
    if not encoder.input_count:
        return []
    target_count = len(target_values)
    targets = encode_regression_targets(target_values.T, names=[""] * target_count)
    data = replace(data, targets=targets.values, weights=weights.astype(np.float32))
    one_hot_count = int(encoder.category_offsets[-1])
    coefficients, bias = fit_linear_model(data, one_hot_count, targets, initial_bias=np.zeros(target_count))
    residuals = target_values - targets.target_spec.decode_scores(compute_linear_scores(data, coefficients, bias))
    is_explained = residuals.var(axis=1) < _MAX_RESIDUAL_VARIANCE_FRACTION * target_values.var(axis=1)
    return list(residuals[is_explained])
