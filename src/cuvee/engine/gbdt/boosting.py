"""The boosting iteration: compute derivatives, sample rows and columns, find splits, fit leaves and update scores."""

from typing import Any, NamedTuple

import numpy as np

from cuvee.engine.gbdt.buffers import (
    LEAF_COPY_COUNT,
    NODE_FIELD_COUNT,
    NODE_GRADIENT,
    NODE_HESSIAN,
    NODE_ROW_COUNT,
    BoostingBuffers,
)
from cuvee.engine.gbdt.sampling import sample_columns, sample_rows
from cuvee.engine.gbdt.splitting import find_splits
from cuvee.engine.simd.elementary import exp
from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_internal, jit_kernel
from cuvee.engine.simd.memory import load_from_array, store_to_array
from cuvee.engine.simd.tiles import broadcast, minimum

LINK_NAMES = ("identity", "exp", "logistic", "softmax")
IDENTITY_LINK = LINK_NAMES.index("identity")
_EXP_LINK = LINK_NAMES.index("exp")
_LOGISTIC_LINK = LINK_NAMES.index("logistic")
_SOFTMAX_LINK = LINK_NAMES.index("softmax")

_MAX_EXPONENT = 40.0  # keeps the means and their sums finite
_MAX_NEWTON_STEP = 4.0  # for every link but the identity
_POOLING_ITERATION_COUNT = 20


class BoostingConfig(NamedTuple):
    """The settings of the boosting kernel. A field must have its annotated type, or the kernel is compiled again."""

    link: int
    """An index into `LINK_NAMES`."""
    learning_rate: float
    l2: float
    smoothing: float
    """A node's value is regularized toward this fraction of its parent's value."""
    split_noise: float
    """The standard deviation of the noise on a split's gain, relative to the gain of an uninformative split."""
    sampled_row_count: float
    sampled_column_count: int
    tweedie_power: float = 1.0
    """For the "exp" link: 1 gives the Poisson loss and 2 gives the Gamma loss."""
    is_monotonic: bool = False


@jit_kernel
def boost_trees(buffers: BoostingBuffers, config: BoostingConfig, seeds: Any, splits: Any, leaf_values: Any) -> None:
    """Fit one tree for each of `seeds` (tree_count,).

    Writes:  splits (tree_count, depth, 2), leaf_values (tree_count, output_count, 2 ** depth)
    Updates: buffers.scores (output_count, padded_count)
    """
    for tree in range(len(seeds)):
        seed = seeds[tree]
        _compute_derivatives(buffers, config.link, config.tweedie_power)
        row_count, null_gain, hessian_scale = sample_rows(buffers, config.sampled_row_count, seed)
        sample_columns(buffers, config.sampled_column_count, seed)

        l2 = config.l2 * hessian_scale
        noise_scale = config.split_noise * null_gain
        # Multiple outputs are summed with random signs, so their split search cannot check a direction.
        is_constrained = config.is_monotonic and len(buffers.scores) == 1
        tree_splits = splits[tree]
        find_splits(buffers, config.sampled_column_count, row_count, l2, noise_scale, is_constrained, seed, tree_splits)

        # Assign every row to its leaf, including the rows that were not sampled.
        leaf_indices = buffers.leaf_indices
        for row in range(len(leaf_indices)):
            leaf_indices[row] = 0
        for depth in range(splits.shape[1]):
            bins = buffers.bins_by_column[splits[tree, depth, 0]]
            last_left_bin = np.uint8(splits[tree, depth, 1])
            bit = np.uint16(1 << depth)
            for row in range(len(leaf_indices)):
                leaf_indices[row] |= bit if bins[row] > last_left_bin else np.uint16(0)

        for output in range(len(buffers.scores)):
            values = leaf_values[tree, output]
            scores = buffers.scores[output]
            _fit_leaf_values(buffers, output, config, values)
            if config.is_monotonic:
                _enforce_monotonicity(buffers, tree_splits, config.l2, values)
            for row in range(len(leaf_indices)):
                scores[row] += values[leaf_indices[row]]


@jit_internal
def _compute_derivatives(buffers: BoostingBuffers, link: int, tweedie_power: float) -> None:
    """Compute the weighted gradient and Hessian of the loss with respect to the scores.

    Reads:  scores and targets (output_count, padded_count), weights (1, padded_count)
    Writes: gradients and hessians (output_count, padded_count)

    With a canonical link, the gradient is the mean minus the target, and the Hessian is the variance. The Tweedie
    loss's link is not canonical, which multiplies the gradient and the expected Hessian by mean ** (1 - tweedie_power).
    """
    output_count = len(buffers.scores)
    for row in range(0, buffers.scores.shape[1], LANE_COUNT):
        weight = load_from_array(buffers.weights, 0, row)

        # Store the means in `gradients`. For softmax, they are not normalized yet.
        normalizer = broadcast(0.0)
        for output in range(output_count):
            mean = load_from_array(buffers.scores, output, row)
            if link != IDENTITY_LINK:
                mean = exp(minimum(mean, _MAX_EXPONENT))
                normalizer = mean + (normalizer if link == _SOFTMAX_LINK else broadcast(1.0))
            store_to_array(buffers.gradients, output, row, mean / normalizer if link == _LOGISTIC_LINK else mean)

        for output in range(output_count):
            mean = load_from_array(buffers.gradients, output, row)
            if link == _SOFTMAX_LINK:
                mean = mean / normalizer
            if link == IDENTITY_LINK:
                variance = broadcast(1.0)
            elif link == _EXP_LINK:
                variance = mean
            else:
                variance = mean * (1.0 - mean)
            if tweedie_power == 1:
                factor = weight
            else:
                factor = weight * exp(load_from_array(buffers.scores, output, row) * (1 - tweedie_power))
            error = mean - load_from_array(buffers.targets, output, row)
            store_to_array(buffers.gradients, output, row, error * factor)
            store_to_array(buffers.hessians, output, row, variance * factor)


@jit_internal
def _fit_leaf_values(buffers: BoostingBuffers, output: int, config: BoostingConfig, values: Any) -> None:
    """Compute each leaf's Newton step over all training rows, with every node regularized toward its parent.

    Reads:  gradients[output], hessians[output], leaf_indices (row_count,)
    Writes: values (leaf_count,), node_sums
    """
    sums = buffers.node_sums
    leaf_indices = buffers.leaf_indices
    leaf_count = len(values)
    for node in range(len(sums)):
        sums[node, NODE_GRADIENT] = 0
        sums[node, NODE_HESSIAN] = 0
        sums[node, NODE_ROW_COUNT] = 0

    # Accumulate the rows into the copies of the leaves, then add the later copies to the first.
    gradients = buffers.gradients[output]
    hessians = buffers.hessians[output]
    for row in range(len(leaf_indices)):
        copy_index = row & (LEAF_COPY_COUNT - 1)
        leaf_node = np.uint64(leaf_count * (1 + copy_index)) + leaf_indices[row]
        sums[leaf_node, NODE_GRADIENT] += gradients[row]
        sums[leaf_node, NODE_HESSIAN] += hessians[row]
        sums[leaf_node, NODE_ROW_COUNT] += np.float32(hessians[row] > 0)
    for node in range(2 * leaf_count, (LEAF_COPY_COUNT + 1) * leaf_count):
        for field in range(NODE_FIELD_COUNT):
            sums[leaf_count + (node & (leaf_count - 1)), field] += sums[node, field]

    # Sum the children of the internal nodes, bottom up. The `width` nodes at one depth start at row `width`.
    width = leaf_count >> 1
    while width:
        for node in range(width, 2 * width):
            for field in range(NODE_FIELD_COUNT):
                sums[node, field] = sums[node + width, field] + sums[node + 2 * width, field]
        width >>= 1

    # Compute the steps, top down. In reverse order, a parent's value is overwritten only after its last use.
    values[0] = 0
    width = 1
    while width <= leaf_count:
        for node in range(width - 1, -1, -1):
            prior = values[node & ((width >> 1) - 1)] * config.smoothing if width > 1 else 0.0
            numerator = prior * config.l2 - sums[width + node, NODE_GRADIENT]
            step = numerator / (sums[width + node, NODE_HESSIAN] + config.l2)
            # A node with one row gets the prior, so that the model does not reveal that row's target.
            values[node] = step if sums[width + node, NODE_ROW_COUNT] > 1 else prior
        width <<= 1

    max_step = np.inf if config.link == IDENTITY_LINK else _MAX_NEWTON_STEP
    for leaf in range(leaf_count):
        values[leaf] = config.learning_rate * min(max(values[leaf], -max_step), max_step)


@jit_internal
def _enforce_monotonicity(buffers: BoostingBuffers, splits: Any, l2: float, values: Any) -> None:
    """Adjust `values` (leaf_count,) in place to satisfy the monotonic constraints of `splits` (depth, 2).

    If two leaves differ only in a constrained split and are in the wrong order, both get their weighted mean. That can
    create violations in other pairs, so it is repeated. The last iteration instead raises the leaf that should be
    higher, which creates no violation at a smaller depth.
    """
    leaf_count = len(values)
    for remaining_count in range(_POOLING_ITERATION_COUNT, -1, -1):
        for depth in range(len(splits)):
            direction = buffers.monotonic_constraints[splits[depth, 0]]
            bit = 1 << depth
            for leaf in range(leaf_count if direction else 0):
                if not leaf & bit:
                    low, high = (leaf, leaf + bit) if direction > 0 else (leaf + bit, leaf)
                    if values[low] > values[high]:
                        if remaining_count:
                            low_weight = buffers.node_sums[leaf_count + low, NODE_HESSIAN] + l2
                            high_weight = buffers.node_sums[leaf_count + high, NODE_HESSIAN] + l2
                            weighted_sum = values[low] * low_weight + values[high] * high_weight
                            values[low] = weighted_sum / (low_weight + high_weight)
                        values[high] = values[low]
