"""Fitting the model of an ensemble's prediction intervals to its out-of-fold errors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cuvee.data.column import SparseColumn, StringColumn
from cuvee.data.conversion import mask_values
from cuvee.data.schema.schema import Table
from cuvee.engine.data import ArrayDataset
from cuvee.engine.workspace import Loss
from cuvee.model.ensemble import Ensemble
from cuvee.model.intervals import IntervalModel, LocalCalibration, MissingValueErrors, is_missing_or_unseen
from cuvee.model.links import apply_link
from cuvee.model.members.base import Member
from cuvee.model.targets import RegressionTarget
from cuvee.training.assembly import average_out_of_fold_predictions, build_fold_ensemble
from cuvee.training.candidates import SelectedCandidate
from cuvee.training.data import EncodedDataset, ValidationSplit
from cuvee.training.learner import Learner
from cuvee.training.runner import Runner
from cuvee.training.targets import EncodedTargets
from cuvee.utils.arrays import Float64Array

_MAX_ROW_COUNT = 50_000
_MAX_QUANTILE_COUNT = 999
# Sample weights are capped at a multiple of a quantile, or a few rows would determine the conformity quantiles.
_WEIGHT_CAP_FACTOR = 2.0
_WEIGHT_CAP_QUANTILE = 0.8

# The error member's targets, in mean absolute errors, are capped and offset so that no single row dominates its loss.
_ERROR_CAP_QUANTILE = 0.995
_MIN_ERROR_CAP = 8
_ERROR_OFFSET = 0.05

_MIN_LOCAL_CALIBRATION_ROW_COUNT = 180
_ROWS_PER_BIN = 120
_MIN_BIN_COUNT = 3
_MAX_BIN_COUNT = 12
_TAIL_PROBABILITIES = np.array([0.05, 0.95])
_MIN_HALF_WIDTH = 1e-3

_PROBED_CANDIDATE_COUNT = 3
_PROBED_FOLD_MODEL_COUNT = 2
_MIN_LEARNED_MISSING_COUNT = 50  # with this many missing values in training, the error member accounts for them
_MAX_PROBE_VALUE_COUNT = 100_000
_MIN_PROBE_ROW_COUNT = 4
_MAX_PROBE_ROW_COUNT = 48
_UNPROBED_ERROR_FACTOR = 3  # times a column's equal fraction of the maximum error
_ALL_MISSING_ERROR_FACTOR = 1.3  # a row of missing values is not predicted at the mean
_SMALL_SAMPLE_ERROR_FACTOR = 1.1  # a small sample misses large errors
_CHANGE_QUANTILE = 0.93
_NORMAL_90_PERCENT_Z_SCORE = 1.645


def fit_intervals(
    dataset: EncodedDataset,
    table: Table,
    selected: list[SelectedCandidate],
    learner_factory: Callable[[int], Learner],
    rng: np.random.Generator,
) -> IntervalModel | None:
    """Fit a member to the absolute out-of-fold errors, and compute the quantiles of the errors' ratios to it.

    `table` is the training table, and `learner_factory` takes a row count. Return None for a classifier.
    """
    target_spec = dataset.targets.target_spec
    if not isinstance(target_spec, RegressionTarget):
        return None
    row_indices = min((candidate.result.row_indices for candidate in selected), key=len)
    encoded_targets, _ = dataset.get_validation_targets(row_indices)
    y_true = target_spec.inverse_transform(encoded_targets).T
    y_pred = average_out_of_fold_predictions(dataset, selected, len(row_indices))
    sample_positions = rng.permutation(len(row_indices))[:_MAX_ROW_COUNT]
    errors = (y_true - y_pred)[:, sample_positions]
    predictions = y_pred[:, sample_positions]
    data = dataset.splits[0].data.take(row_indices[sample_positions])
    weights = _cap_weights(data.get_weights_or_ones())
    data = replace(data, targets=None, weights=weights.astype(np.float32))

    error_scale = np.maximum(np.average(np.abs(errors), axis=1, weights=weights), 1e-300)
    scaled_errors = errors / error_scale[:, None]
    error_member = _fit_error_member(dataset, data, scaled_errors, learner_factory(len(data)), rng)
    conformity_scores = scaled_errors / apply_link("exp", error_member.predict_scores(data))
    local_calibration = _fit_local_calibration(predictions, conformity_scores, weights)
    if local_calibration is not None:
        centers, half_widths = local_calibration.interpolate(predictions)
        conformity_scores = (conformity_scores - centers) / half_widths
    probabilities = np.linspace(0, 1, min(len(data), _MAX_QUANTILE_COUNT) + 2)[1:-1]
    quantiles = np.array([_compute_quantiles(scores, weights, probabilities) for scores in conformity_scores])

    ensemble = build_fold_ensemble(dataset, selected[:_PROBED_CANDIDATE_COUNT], _PROBED_FOLD_MODEL_COUNT)
    fitted_table = table.with_schema(dataset.encoder.schema)
    missing_value_errors = _estimate_missing_value_errors(ensemble, fitted_table, predictions, rng)
    return IntervalModel(error_member, error_scale, quantiles, local_calibration, missing_value_errors)


def _cap_weights(weights: Float64Array) -> Float64Array:
    """Return `weights` with the largest ones capped, all positive, and scaled to mean 1."""
    capped = np.minimum(weights, _WEIGHT_CAP_FACTOR * np.quantile(weights, _WEIGHT_CAP_QUANTILE)) + 1e-30
    return np.asarray(capped / capped.mean())


def _fit_error_member(
    dataset: EncodedDataset, data: ArrayDataset, scaled_errors: Float64Array, learner: Learner, rng: np.random.Generator
) -> Member:
    """Fit a member whose scores are the logarithm of the mean absolute `scaled_errors`, shape (targets, rows).

    The Poisson loss fits a mean through a log link. The first quarter of `data`, which is shuffled, is held out.
    """
    absolute_errors = np.abs(scaled_errors)
    max_error = max(np.quantile(absolute_errors, _ERROR_CAP_QUANTILE), _MIN_ERROR_CAP)
    target_values = np.ascontiguousarray((np.minimum(absolute_errors, max_error) + _ERROR_OFFSET).T, np.float32)
    error_data = replace(data, targets=target_values)

    row_indices = np.arange(len(data))
    validation_count = max(len(data) // 4, 1)
    held_out_mask = row_indices < min(validation_count, len(data) - 1)  # a single row both trains and validates
    splits = [ValidationSplit(held_out_mask, error_data, row_indices[:validation_count])]
    error_dataset = replace(
        dataset,
        data=error_data,
        targets=EncodedTargets(dataset.targets.target_spec, Loss("poisson"), target_values),
        initial_bias=np.zeros(len(scaled_errors)),
        splits=splits,
        monotonic_constraints=np.zeros_like(dataset.monotonic_constraints),
    )
    (member,) = learner.cross_fit(error_dataset, splits, rng, Runner()).members
    return member


def _fit_local_calibration(
    predictions: Float64Array, conformity_scores: Float64Array, weights: Float64Array
) -> LocalCalibration | None:
    """Fit the tail quantiles of `conformity_scores` as functions of `predictions`, or return None for too few rows.

    Both have shape (targets, rows). The knots are overlapping windows of the rows, in order of their predictions.
    """
    row_count = len(weights)
    if row_count < _MIN_LOCAL_CALIBRATION_ROW_COUNT:
        return None
    bin_count = int(np.clip(row_count // _ROWS_PER_BIN, _MIN_BIN_COUNT, _MAX_BIN_COUNT))
    bin_edges = np.linspace(0, row_count, bin_count + 1).astype(np.int64)
    knot_count = bin_count + 1
    knots, low, high = np.empty((3, len(predictions), knot_count))
    for target_index, (y_pred, scores) in enumerate(zip(predictions, conformity_scores, strict=True)):
        order = y_pred.argsort(kind="stable")
        for knot_index in range(knot_count):
            # A window spans two bins, but only one at either end, where the errors change fastest.
            window = order[bin_edges[max(knot_index - 1, 0)] : bin_edges[min(knot_index + 1, bin_count)]]
            knot = target_index, knot_index
            knots[knot] = np.median(y_pred[window])
            low[knot], high[knot] = _compute_quantiles(scores[window], weights[window], _TAIL_PROBABILITIES)
    return LocalCalibration(knots, (low + high) / 2, np.maximum((high - low) / 2, _MIN_HALF_WIDTH))


def _estimate_missing_value_errors(
    ensemble: Ensemble, table: Table, predictions: Float64Array, rng: np.random.Generator
) -> MissingValueErrors:
    """Measure how far predictions move without each column that is seldom missing in `table`.

    The spread of `predictions`, shape (targets, rows), bounds the total. In a table that is too wide or too short
    to probe, each column gets an equal part of that bound.
    """
    sample = table[rng.permutation(len(table))[:_MAX_ROW_COUNT]]
    names = [
        name
        for name, column in sample.columns.items()
        if not isinstance(column, SparseColumn)
        and is_missing_or_unseen(ensemble.encoder, name, column).sum() < _MIN_LEARNED_MISSING_COUNT
    ]
    magnitudes = np.abs(predictions).max(axis=1, keepdims=True) + 1e-300  # so that squares do not overflow or underflow
    max_deviations = _ALL_MISSING_ERROR_FACTOR * (predictions / magnitudes).std(axis=1) * magnitudes[:, 0]
    column_count = max(len(sample.columns), 1)
    row_count = min(_MAX_PROBE_VALUE_COUNT // (len(names) + 1) // column_count, _MAX_PROBE_ROW_COUNT, len(sample))
    if row_count < _MIN_PROBE_ROW_COUNT:
        fractions = np.full(len(names), _UNPROBED_ERROR_FACTOR / column_count)
        return MissingValueErrors(names, np.outer(max_deviations, fractions), max_deviations)

    probes = ensemble.encoder.transform(_build_missing_value_probes(sample, names, row_count))
    probe_predictions = ensemble.predict_encoded(probes).reshape(len(predictions), -1, row_count)
    scaled_predictions = probe_predictions / magnitudes[..., None]
    changes = np.abs(scaled_predictions[:, 1:] - scaled_predictions[:, :1])
    # Both estimate a normal error's standard deviation. The second suits a column that moves a few rows far,
    # as a rare category does.
    root_mean_squares = np.sqrt(np.square(changes).mean(axis=2))
    tail_estimates = np.quantile(changes, _CHANGE_QUANTILE, axis=2) / _NORMAL_90_PERCENT_Z_SCORE
    deviations = np.maximum(root_mean_squares, tail_estimates) * magnitudes * _SMALL_SAMPLE_ERROR_FACTOR
    return MissingValueErrors(names, deviations, max_deviations)


def _build_missing_value_probes(table: Table, names: list[str], row_count: int) -> Table:
    """Return the first `row_count` rows of `table`, followed by a copy with each of the columns `names` missing."""
    copy_count = len(names) + 1
    probes = table[np.tile(np.arange(row_count), copy_count)]
    copy_indices = np.arange(copy_count).repeat(row_count)
    for copy_index, name in enumerate(names, start=1):
        column = probes.columns[name]
        if isinstance(column, StringColumn):
            column = column.take_rows(np.arange(len(copy_indices)))  # drops the categories that no probe has
        probes.columns[name] = mask_values(column, copy_indices == copy_index)
    return probes


def _compute_quantiles(values: Float64Array, weights: Float64Array, probabilities: Float64Array) -> Float64Array:
    """Return the weighted quantiles of `values` at `probabilities`.

    With equal weights, the k-th of n values is at k / (n + 1), the probability that a new value falls below it.
    """
    order = np.argsort(values)
    sorted_weights = weights[order]
    mean_weight = weights.mean()
    positions = (np.cumsum(sorted_weights) - (sorted_weights - mean_weight) / 2) / (weights.sum() + mean_weight)
    return np.asarray(np.interp(probabilities, positions, values[order]))
