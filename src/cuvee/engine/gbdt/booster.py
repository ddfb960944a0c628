"""The Python interface to the boosting kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuvee.engine.gbdt.boosting import BoostingConfig, boost_trees
from cuvee.engine.gbdt.buffers import LEAF_COPY_COUNT, NODE_FIELD_COUNT, SAMPLE_FIELD_COUNT, BoostingBuffers
from cuvee.engine.simd.host import pad_length
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray

_EXTRA_RANDOM_COUNT = 4099  # beyond what one tree needs, so that even on small data each tree has a different offset


class Booster:
    """Trains one boosted model.

    Parameters
    ----------
    bins : (column_count, row_count), from `bin_columns`. Rows after the first training_count are validation rows.
    targets : (output_count, training_count)
    weights : (training_count,)
    initial_bias : (output_count,), the scores before the first tree.
    monotonic_constraints : (column_count,) or a scalar: 1 for increasing, -1 for decreasing and 0 for unconstrained.

    Attributes
    ----------
    scores : (output_count, row_count), the current scores of the training and validation rows.
    """

    def __init__(
        self,
        bins: NDArray[np.uint8],
        targets: Float64Array,
        weights: Float64Array,
        initial_bias: Float64Array,
        depth: int,
        config: BoostingConfig,
        rng: np.random.Generator,
        monotonic_constraints: Any = 0,
    ) -> None:
        column_count, row_count = bins.shape
        output_count, training_count = targets.shape
        padded_count = pad_length(row_count)
        node_count = 1 << (depth - 1)
        bin_counts = bins.max(axis=1).astype(np.uint64) + np.uint64(1)
        histogram_size = int(np.sort(bin_counts)[-config.sampled_column_count :].sum())

        buffers = BoostingBuffers(
            bins_by_row=np.ascontiguousarray(bins.T),
            bins_by_column=bins,
            bin_counts=bin_counts,
            monotonic_constraints=np.full(column_count, monotonic_constraints, np.float32),
            targets=np.zeros((output_count, padded_count), np.float32),
            weights=np.zeros((1, padded_count), np.float32),
            scores=np.zeros((output_count, padded_count), np.float32),
            gradients=np.zeros((output_count, padded_count), np.float32),
            hessians=np.zeros((output_count, padded_count), np.float32),
            uniform_pool=rng.random((1, 2 * row_count + _EXTRA_RANDOM_COUNT), np.float32),
            normal_pool=rng.standard_normal(2 * histogram_size + _EXTRA_RANDOM_COUNT, np.float32),
            sample=np.zeros((SAMPLE_FIELD_COUNT, padded_count), np.float32),
            packed_gradients=np.zeros(padded_count, np.int64),
            row_indices=np.zeros((2, padded_count + 1), np.uint32),
            column_indices=np.arange(column_count, dtype=np.uint64),
            histogram_offsets=np.zeros(column_count + 1, np.uint64),
            histograms=np.zeros((node_count, histogram_size), np.int64),
            histogram_totals=np.zeros(node_count, np.int64),
            histogram_indices=np.zeros(node_count, np.int64),
            node_ranges=np.zeros((node_count, 2), np.int64),
            entry_constraints=np.zeros(histogram_size, np.float32),
            gains=np.zeros(histogram_size, np.float32),
            leaf_indices=np.zeros(row_count, np.uint16),
            node_sums=np.zeros(((LEAF_COPY_COUNT + 1) << depth, NODE_FIELD_COUNT), np.float32),
        )
        buffers.targets[:, :training_count] = targets
        buffers.weights[:, :training_count] = weights
        self.scores: Float32Array = buffers.scores[:, :row_count]
        self.scores[...] = initial_bias[:, None]

        self._buffers = buffers
        self._config = config
        self._rng = rng
        self._depth = depth
        self._split_blocks: list[IndexArray] = []
        self._leaf_blocks: list[Float32Array] = []

    def grow_trees(self, tree_count: int) -> None:
        """Add `tree_count` trees, and update `scores`."""
        splits = np.zeros((tree_count, self._depth, 2), np.int64)
        leaf_values = np.zeros((tree_count, len(self.scores), 1 << self._depth), np.float32)
        self._split_blocks.append(splits)
        self._leaf_blocks.append(leaf_values)
        seeds = self._rng.bit_generator.random_raw(tree_count)
        boost_trees(self._buffers, self._config, seeds, splits, leaf_values)

    def get_trees(self, tree_count: int) -> tuple[IndexArray, IndexArray, Float32Array]:
        """Return the first `tree_count` trees.

        Returns
        -------
        column_indices : (tree_count, depth), the column of each split.
        last_left_bins : (tree_count, depth), the last bin that goes left.
        leaf_values : (tree_count, output_count, 2 ** depth)
        """
        splits = np.concatenate(self._split_blocks)[:tree_count]
        return splits[..., 0], splits[..., 1], np.concatenate(self._leaf_blocks)[:tree_count].copy()
