"""Fitting the linear trends that an ensemble extrapolates past the training range."""

from dataclasses import replace

import numpy as np

from cuvee.data.column import Column, NumericColumn
from cuvee.data.schema.schema import Table
from cuvee.engine.data import ArrayDataset
from cuvee.engine.ops.encoding import RANGE_CENTER, RANGE_MAX, RANGE_MIN, RANGE_SCALE, encode_numbers
from cuvee.features.encoder import TableEncoder
from cuvee.features.scaling import invert_soft_clip
from cuvee.features.transformers.whitened_pca import WhitenedPCA
from cuvee.model.extrapolation import TrendExtrapolator
from cuvee.training.assembly import build_fold_ensemble
from cuvee.training.candidates import SelectedCandidate
from cuvee.training.data import EncodedDataset
from cuvee.utils.arrays import IndexArray

_GRID = np.linspace(0, 1, 4)  # as fractions of a feature's training range
_MAX_GRID_VALUE_COUNT = 1 << 23  # features x grid points x dense inputs
_PROBE_ROW_BUDGET = 512
_MIN_SAMPLE_ROW_COUNT = 2
_MAX_SAMPLE_ROW_COUNT = 16
_MAX_FOLD_MODEL_COUNT = 4
_MAX_END_SLOPE_RATIO = 1.5


def fit_extrapolation_trend(
    dataset: EncodedDataset, best: SelectedCandidate, rng: np.random.Generator
) -> TrendExtrapolator | None:
    """Fit a slope for each feature whose partial dependence, under the `best` candidate, is monotonic on `_GRID`.

    Return None for a classifier, and if there are no features with a range or too many.
    """
    encoder = dataset.encoder
    binned_features = encoder.features[: len(encoder.bin_counts)]
    feature_indices = np.flatnonzero([feature.has_training_range for feature in binned_features])
    point_count = len(feature_indices) * len(_GRID)
    if not dataset.targets.is_regression or not 0 < point_count * encoder.dense_input_count <= _MAX_GRID_VALUE_COUNT:
        return None

    sample_row_count = int(np.clip(_PROBE_ROW_BUDGET // point_count, _MIN_SAMPLE_ROW_COUNT, _MAX_SAMPLE_ROW_COUNT))
    row_indices = rng.integers(len(dataset.data), size=sample_row_count)
    probes = _build_probes(dataset, feature_indices, row_indices)
    predictions = build_fold_ensemble(dataset, [best], _MAX_FOLD_MODEL_COUNT).predict_encoded(probes)
    curves = predictions.reshape(-1, len(feature_indices), len(_GRID), sample_row_count).mean(axis=3)

    slopes = np.diff(curves) / np.diff(_GRID)
    is_monotonic = (slopes > 0).all(axis=2) | (slopes < 0).all(axis=2)
    mean_slopes = slopes.mean(axis=2) * is_monotonic
    signs = np.sign(mean_slopes)
    magnitudes = np.abs(mean_slopes)
    # A curve that flattens toward one end is not extrapolated much more steeply than its slope there.
    max_magnitudes = _MAX_END_SLOPE_RATIO * np.abs(slopes)
    return TrendExtrapolator(
        feature_indices=feature_indices,
        slopes_below=signs * np.minimum(magnitudes, max_magnitudes[..., 0]),
        slopes_above=signs * np.minimum(magnitudes, max_magnitudes[..., -1]),
        persistent_flags=np.abs(dataset.monotonic_constraints[feature_indices]),
    )


def _build_probes(dataset: EncodedDataset, feature_indices: IndexArray, row_indices: IndexArray) -> ArrayDataset:
    """Copy the training rows `row_indices` with each of `feature_indices` in turn set to each point of `_GRID`.

    The result is ordered by feature, then by grid point, and then by row.
    """
    encoder = dataset.encoder
    low = encoder.ranges[:, RANGE_MIN, None]
    high = encoder.ranges[:, RANGE_MAX, None]
    grid_values = low + (high - low) * _GRID
    grid_dense = np.empty((len(_GRID), encoder.dense_input_count), np.float32)
    grid_positions = np.empty((len(_GRID), len(encoder.bin_counts)), np.float32)
    encode_numbers(grid_values, encoder.ranges, encoder.bin_edges, encoder.bin_counts, grid_dense, grid_positions)

    feature_count = len(feature_indices)
    probes = dataset.data.take(np.tile(row_indices, feature_count * len(_GRID)))
    assert probes.bin_positions is not None
    for inputs, grid_inputs in ((probes.dense, grid_dense), (probes.bin_positions, grid_positions)):
        view = inputs.reshape(feature_count, len(_GRID), len(row_indices), -1)
        view[np.arange(feature_count), :, :, feature_indices] = grid_inputs.T[feature_indices, :, None]
    _update_components(encoder, probes)
    return replace(probes, targets=None)


def _update_components(encoder: TableEncoder, probes: ArrayDataset) -> None:
    """Recompute the principal components of `probes` in place.

    They are clipped to the training range too, so a column's effect through them belongs in its trend.
    """
    assert probes.bin_positions is not None
    binned_count = len(encoder.bin_counts)
    ranges = encoder.ranges[:binned_count]
    raw = invert_soft_clip(probes.dense[:, :binned_count]) * ranges[:, RANGE_SCALE] + ranges[:, RANGE_CENTER]
    columns: dict[str, Column] = {
        feature.column: NumericColumn(values)
        for feature, values in zip(encoder.features[:binned_count], raw.T, strict=True)
        if feature.has_training_range and feature.column is not None
    }
    inputs = encoder.build_inputs(Table(columns, len(probes), encoder.schema))
    for pca, selected_outputs in encoder.find_selected_outputs(WhitenedPCA):
        output_indices = [output for output, index in selected_outputs.items() if index < binned_count]
        indices = [selected_outputs[output] for output in output_indices]
        components = pca.transform(inputs)[output_indices]
        dense = np.empty((len(probes), len(indices)), np.float32)
        bin_positions = np.empty_like(dense)
        edges = encoder.bin_edges[indices]
        encode_numbers(components, ranges[indices], edges, encoder.bin_counts[indices], dense, bin_positions)
        probes.dense[:, indices] = dense
        probes.bin_positions[:, indices] = bin_positions
