"""Binning columns for training, and predictions and attributions from fitted trees.

A forest is three arrays: `feature_indices` and `thresholds`, both (tree_count, depth), and `leaf_values`
(tree_count, output_count, 2 ** depth). The input `columns` is (column_count, row_count).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuvee.engine.simd.jit import inline_ir, jit_kernel
from cuvee.utils.arrays import Float32Array

_BINNING_BLOCK_ROW_COUNT = 2048
_PREDICTION_BLOCK_ROW_COUNT = 256


def bin_columns(columns: Float32Array, thresholds: Float32Array) -> NDArray[np.uint8]:
    """Return the number of its column's thresholds that each value exceeds, with the shape of `columns`.

    `thresholds` is (column_count, threshold_count), with at most 255 finite values per column.
    """
    bins = np.zeros(columns.shape, np.uint8)
    _bin_columns_kernel(columns, thresholds, bins)
    return bins


@jit_kernel
def _bin_columns_kernel(columns: Any, thresholds: Any, bins: Any) -> None:
    """Compare a block of values with one threshold at a time, which is faster than a binary search per value."""
    for column in range(len(columns)):
        for start in range(0, columns.shape[1], _BINNING_BLOCK_ROW_COUNT):
            values = columns[column, start : start + _BINNING_BLOCK_ROW_COUNT]
            block_bins = bins[column, start:]
            for index in range(thresholds.shape[1]):
                threshold = thresholds[column, index]
                for row in range(len(values) if threshold < np.inf else 0):
                    block_bins[row] += np.uint8(values[row] > threshold)


def predict_trees(
    columns: Float32Array, feature_indices: Any, thresholds: Float32Array, leaf_values: Float32Array
) -> Float32Array:
    """Return the scores (output_count, row_count): the sum over the trees of each row's leaf value."""
    scores = np.zeros((leaf_values.shape[1], columns.shape[1]), np.float32)
    leaf_indices = np.empty(_PREDICTION_BLOCK_ROW_COUNT, np.uint32)
    _predict_trees_kernel(columns, feature_indices, thresholds, leaf_values, scores, leaf_indices)
    return scores


@jit_kernel
def _predict_trees_kernel(
    columns: Any, feature_indices: Any, thresholds: Any, leaf_values: Any, scores: Any, leaf_indices: Any
) -> None:
    """Add the leaf values to `scores`. `leaf_indices` is scratch space for one block of rows."""
    for start in range(0, columns.shape[1], _PREDICTION_BLOCK_ROW_COUNT):
        row_count = min(_PREDICTION_BLOCK_ROW_COUNT, columns.shape[1] - start)
        for tree in range(len(leaf_values)):
            _find_leaves(columns, start, row_count, feature_indices[tree], thresholds[tree], leaf_indices)
            for output in range(len(scores)):
                values = leaf_values[tree, output]
                block_scores = scores[output, start:]
                for row in range(row_count):
                    block_scores[row] += values[leaf_indices[row]]


@inline_ir
def _find_leaves(
    columns: Any, start: int, row_count: int, feature_indices: Any, thresholds: Any, leaf_indices: Any
) -> None:
    """Fill leaf_indices[:row_count] for the rows from `start`, in one tree with `thresholds` of shape (depth,)."""
    for row in range(row_count):
        leaf_indices[row] = 0
    for depth in range(len(feature_indices)):
        values = columns[feature_indices[depth], start:]
        threshold = thresholds[depth]
        bit = np.uint32(1 << depth)
        for row in range(row_count):
            leaf_indices[row] |= bit if values[row] > threshold else np.uint32(0)


class SingleRowForestPredictor:
    """Predicts one row with several forests, in one kernel call. It is not thread-safe.

    Every argument has one array per forest.
    """

    def __init__(
        self, feature_indices: list[Any], thresholds: list[Float32Array], leaf_values: list[Float32Array]
    ) -> None:
        self._forest_shapes = np.array([indices.shape for indices in feature_indices], np.uint64)
        self._feature_indices = np.concatenate(feature_indices, axis=None).astype(np.uint32)
        self._thresholds = np.concatenate(thresholds, axis=None)
        self._leaf_values = np.concatenate(leaf_values, axis=None)
        max_tree_count = max(len(indices) for indices in feature_indices)
        self._leaf_offsets = np.empty(max_tree_count, np.uint64)
        output_count = leaf_values[0].shape[1]
        self._scores = np.empty((len(leaf_values), output_count), np.float32)

    def __call__(self, values: Float32Array) -> Float32Array:
        """Return the scores (forest_count, output_count) of `values` (column_count,). The next call overwrites them."""
        _predict_row_kernel(
            values,
            self._forest_shapes,
            self._feature_indices,
            self._thresholds,
            self._leaf_values,
            self._leaf_offsets,
            self._scores,
        )
        return self._scores


@jit_kernel
def _predict_row_kernel(
    values: Any,
    forest_shapes: Any,
    feature_indices: Any,
    thresholds: Any,
    leaf_values: Any,
    leaf_offsets: Any,
    scores: Any,
) -> None:
    """Fill `scores` from flattened, concatenated forests. A row of `forest_shapes` is (tree_count, depth).

    All of a forest's leaves are located before any is loaded, so that the cache misses overlap.
    """
    split_offset = np.uint64(0)
    tree_offset = np.uint64(0)  # into `leaf_values`
    for forest in range(len(forest_shapes)):
        tree_count = forest_shapes[forest, 0]
        tree_depth = forest_shapes[forest, 1]
        for tree in range(tree_count):
            leaf = np.uint64(0)
            for depth in range(tree_depth):
                split = split_offset + depth
                leaf |= np.uint64(values[feature_indices[split]] > thresholds[split]) << depth
            leaf_offsets[tree] = tree_offset + leaf
            split_offset += tree_depth
            tree_offset += np.uint64(scores.shape[1]) << tree_depth
        for output in range(np.uint64(scores.shape[1])):
            score = np.float32(0)
            for tree in range(tree_count):
                score += leaf_values[leaf_offsets[tree] + (output << tree_depth)]
            scores[forest, output] = score


def compute_tree_attributions(
    columns: Float32Array,
    reference: Float32Array,
    feature_indices: Any,
    thresholds: Float32Array,
    leaf_values: Float32Array,
) -> Float32Array:
    """Attribute the difference between each row's scores and those of `reference` (column_count, 1) to the columns.

    In every tree, the columns are switched from the reference's values to the row's, one at a time, in the order of
    the splits and in the reverse order. The mean of the two equals the Shapley value unless three or more columns
    interact. Return an array of shape (output_count, column_count, row_count).
    """
    depths = np.arange(feature_indices.shape[1])
    bits = 1 << depths
    # A column's splits switch together. Its first split has the bits of all of them, and its later splits have 0.
    is_same_column = feature_indices[:, :, None] == feature_indices[:, None]
    is_first_split = is_same_column.argmax(axis=2) == depths
    column_masks = np.where(is_first_split, is_same_column @ bits, 0)
    reference_leaves = (reference[feature_indices, 0] > thresholds) @ bits

    _, output_count, leaf_count = leaf_values.shape
    attributions = np.zeros((output_count, *columns.shape), np.float32)
    scratch = (np.empty(columns.shape[1], np.uint32), np.empty(leaf_count, np.float32))
    _attribute_trees_kernel(
        columns, feature_indices, thresholds, leaf_values, column_masks, reference_leaves, attributions, scratch
    )
    return attributions


@jit_kernel
def _attribute_trees_kernel(
    columns: Any,
    feature_indices: Any,
    thresholds: Any,
    leaf_values: Any,
    column_masks: Any,
    reference_leaves: Any,
    attributions: Any,
    scratch: Any,
) -> None:
    """Add every tree's contribution to `attributions` (output_count, column_count, row_count).

    `column_masks` is (tree_count, depth) and `reference_leaves` is (tree_count,). `scratch` has an array for each
    row's leaf index and one for each leaf's attribution.
    """
    leaf_indices, leaf_attributions = scratch
    for tree in range(len(leaf_values)):
        _find_leaves(columns, 0, len(leaf_indices), feature_indices[tree], thresholds[tree], leaf_indices)
        reference_leaf = np.uint32(reference_leaves[tree])
        earlier_mask = np.uint32(0)
        for depth in range(feature_indices.shape[1]):
            column_mask = np.uint32(column_masks[tree, depth])
            for output in range(len(attributions) if column_mask else 0):
                values = leaf_values[tree, output]
                column_attributions = attributions[output, feature_indices[tree, depth]]
                for leaf in range(np.uint32(len(leaf_attributions))):
                    # The bits in which the leaf differs from the reference's, for this column and for earlier ones.
                    column_bits = (leaf ^ reference_leaf) & column_mask
                    earlier_bits = (leaf ^ reference_leaf) & earlier_mask
                    leaf_before_switch = reference_leaf ^ earlier_bits
                    forward_effect = values[leaf_before_switch ^ column_bits] - values[leaf_before_switch]
                    reverse_effect = values[leaf ^ earlier_bits] - values[leaf ^ earlier_bits ^ column_bits]
                    leaf_attributions[leaf] = np.float32(0.5) * (forward_effect + reverse_effect)
                for row in range(len(column_attributions)):
                    column_attributions[row] += leaf_attributions[leaf_indices[row]]
            earlier_mask |= column_mask
