"""The arrays that the boosting kernels read and write."""

from typing import Any, NamedTuple

# The rows of `sample`.
SAMPLE_WEIGHT = 0  # first a row's importance, then its inverse sampling probability, or 0 if it is not sampled
SAMPLE_GRADIENT = 1
SAMPLE_HESSIAN = 2
SAMPLE_FIELD_COUNT = 3

# The columns of `node_sums`.
NODE_GRADIENT = 0
NODE_HESSIAN = 1
NODE_ROW_COUNT = 2  # of rows with a positive Hessian
NODE_FIELD_COUNT = 3

LEAF_COPY_COUNT = 4
"""The number of accumulators per leaf, so that consecutive rows in one leaf do not wait for the same addition."""


class BoostingBuffers(NamedTuple):
    """The data and scratch arrays of one fit.

    padded_count is row_count rounded up to full vectors, with padding rows of weight 0. A histogram concatenates the
    bins of the sampled columns, and histogram_size is its maximum length. node_count is 2 ** (depth - 1).
    """

    # The data.
    bins_by_row: Any  # (row_count, column_count)
    bins_by_column: Any  # (column_count, row_count)
    bin_counts: Any  # (column_count,)
    monotonic_constraints: Any  # (column_count,): 1 for increasing, -1 for decreasing, and 0 for unconstrained
    targets: Any  # (output_count, padded_count)
    weights: Any  # (1, padded_count)

    # The current model.
    scores: Any  # (output_count, padded_count)
    gradients: Any  # (output_count, padded_count)
    hessians: Any  # (output_count, padded_count)

    # Random numbers that are drawn once. Every tree reads them from a different offset.
    uniform_pool: Any  # (1, more than 2 * row_count)
    normal_pool: Any  # (more than 2 * histogram_size,)

    # One tree's sample: see sampling.py.
    sample: Any  # (SAMPLE_FIELD_COUNT, padded_count)
    packed_gradients: Any  # (padded_count,): the quantized gradient and Hessian, in the high and low 32 bits
    row_indices: Any  # (2, padded_count + 1): the sampled rows grouped by node, in buffer `depth % 2`
    column_indices: Any  # (column_count,): a permutation that starts with the sampled columns
    histogram_offsets: Any  # (column_count + 1,): the first histogram entry of each sampled column

    # The split search: see splitting.py.
    histograms: Any  # (node_count, histogram_size): cumulative sums of `packed_gradients`
    histogram_totals: Any  # (node_count,): the sum of `packed_gradients` over each histogram's rows
    histogram_indices: Any  # (node_count,): each node's row of `histograms`
    node_ranges: Any  # (node_count, 2): each node's start and stop in `row_indices`
    entry_constraints: Any  # (histogram_size,): the monotonic constraint of each entry's column
    gains: Any  # (histogram_size,)

    # The leaves.
    leaf_indices: Any  # (row_count,)
    node_sums: Any  # ((LEAF_COPY_COUNT + 1) * 2 ** depth, NODE_FIELD_COUNT): depth d starts at row 2 ** d
