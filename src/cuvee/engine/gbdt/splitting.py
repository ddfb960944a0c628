"""Finding one tree's splits from histograms of the gradients.

A row's gradient and Hessian are quantized into the high and low halves of one 64-bit integer. One addition then
accumulates both, and sums are exact in any order.

When node i at depth d is split, its left child has the index i and its right child has the index i + 2 ** d.
"""

from typing import Any

import numpy as np

from cuvee.engine.gbdt.buffers import BoostingBuffers
from cuvee.engine.simd.jit import jit_internal

_ONE = np.uint64(1)  # Numba does not keep an index unsigned if it is combined with a signed literal
_LCG_MULTIPLIER = np.uint64(0x2545F4914F6CDD1D)


@jit_internal
def find_splits(
    buffers: BoostingBuffers,
    column_count: int,
    row_count: int,
    l2: float,
    noise_scale: float,
    is_constrained: bool,
    seed: Any,
    splits: Any,
) -> None:
    """At every depth, find the split with the largest total gain, after adding Gaussian noise to the gains.

    Reads:  row_indices[0, :row_count], column_indices[:column_count], packed_gradients, histogram_offsets
    Writes: splits (tree depth, 2), which has each split's column and the last bin that goes left

    `l2` and `noise_scale` are in quantized units. If `is_constrained`, a node's gain is 0 for a split that violates a
    monotonic constraint.
    """
    offsets = buffers.histogram_offsets
    entry_count = offsets[column_count]
    histograms = buffers.histograms
    totals = buffers.histogram_totals
    node_ranges = buffers.node_ranges
    node_ranges[0, 0] = 0
    node_ranges[0, 1] = row_count
    for sampled_column in range(column_count if is_constrained else 0):
        for entry in range(offsets[sampled_column], offsets[sampled_column + 1]):
            buffers.entry_constraints[entry] = buffers.monotonic_constraints[buffers.column_indices[sampled_column]]

    state = seed
    for depth in range(len(splits)):
        row_indices = buffers.row_indices[depth & 1]

        # Initialize the gains with noise.
        gains = buffers.gains[:entry_count]
        state = state * _LCG_MULTIPLIER + _ONE
        noise = buffers.normal_pool[(state >> np.uint64(40)) % np.uint64(len(buffers.normal_pool) - entry_count) :]
        for entry in range(entry_count):
            gains[entry] = noise[entry] * np.float32(noise_scale)

        # Build the histogram of each parent's smaller child, and get the larger child's by subtraction.
        # At depth 0, both children are the root.
        parent_count = (1 << depth) >> 1
        for left in range(max(parent_count, 1)):
            right = left + parent_count
            left_count = node_ranges[left, 1] - node_ranges[left, 0]
            right_count = node_ranges[right, 1] - node_ranges[right, 0]
            smaller, larger = (left, right) if left_count < right_count else (right, left)
            parent_index = buffers.histogram_indices[left]
            smaller_index = right  # the first row of `histograms` that is still unused
            smaller_rows = row_indices[node_ranges[smaller, 0] : node_ranges[smaller, 1]]
            total = _build_histogram(buffers, smaller_rows, column_count, histograms[smaller_index])
            buffers.histogram_indices[smaller] = smaller_index
            totals[smaller_index] = total
            if depth:
                buffers.histogram_indices[larger] = parent_index
                totals[parent_index] -= total
                larger_histogram = histograms[parent_index]
                smaller_histogram = histograms[smaller_index]
                for entry in range(entry_count if total else 0):
                    larger_histogram[entry] -= smaller_histogram[entry]

        for index in range(1 << depth):
            if totals[index]:
                constraints = buffers.entry_constraints
                _add_gains(histograms[index], totals[index], np.float32(l2), is_constrained, constraints, gains)

        # Select the best entry, and convert it to a column and a bin.
        best_entry = 0
        best_gain = gains[0]
        for entry in range(entry_count):
            if gains[entry] > best_gain:
                best_entry = entry
                best_gain = gains[entry]
        best_column = 0
        while offsets[best_column + 1] <= best_entry:
            best_column += 1
        splits[depth, 0] = buffers.column_indices[best_column]
        splits[depth, 1] = best_entry - np.int64(offsets[best_column])
        if depth + 1 < len(splits):
            _partition_rows(buffers, depth, buffers.bins_by_column[splits[depth, 0]], splits[depth, 1])


@jit_internal
def _build_histogram(buffers: BoostingBuffers, row_indices: Any, column_count: int, histogram: Any) -> Any:
    """Fill `histogram` for the rows at `row_indices`, and return their packed sum.

    An entry is the packed sum over the rows in that bin or a lower bin of the same column. If the total is 0, the
    caller skips the histogram, so the cumulative sums are not computed.
    """
    offsets = buffers.histogram_offsets
    column_indices = buffers.column_indices
    packed_gradients = buffers.packed_gradients
    bins_by_row = buffers.bins_by_row
    total = 0
    for entry in range(offsets[column_count]):
        histogram[entry] = 0
    for index in range(0, len(row_indices), 2):  # two rows at a time, to load each column's offset half as often
        first_row = row_indices[index]
        second_row = row_indices[min(index + 1, len(row_indices) - 1)]
        has_second_row = index + 1 < len(row_indices)
        first_value = packed_gradients[first_row]
        second_value = packed_gradients[second_row] * has_second_row  # branchless
        total += first_value + second_value
        for sampled_column in range(np.uint64(column_count)):
            offset = offsets[sampled_column]
            column = column_indices[sampled_column]
            histogram[offset + bins_by_row[first_row, column]] += first_value
            histogram[offset + bins_by_row[second_row, column]] += second_value
    for sampled_column in range(1, column_count):  # makes a single cumulative sum restart at every column
        histogram[offsets[sampled_column]] -= total
    cumulative_sum = 0
    for entry in range(offsets[column_count] if total else _ONE):
        cumulative_sum += histogram[entry]
        histogram[entry] = cumulative_sum
    return total


@jit_internal
def _add_gains(histogram: Any, total: Any, l2: Any, is_constrained: bool, constraints: Any, gains: Any) -> None:
    """Add one node's gain for every candidate split to `gains` (entry_count,).

    The Newton step of a leaf with the sums G and H reduces the loss in proportion to G² / (H + l2). The gain is that
    of the two children minus that of the node, or 0 if their steps violate a constraint.
    """
    gradient = np.float32(np.int32(total >> 32))
    hessian = np.float32(np.int32(total))
    node_score = gradient * gradient / (hessian + l2)
    for entry in range(len(gains)):
        left_gradient = np.float32(np.int32(histogram[entry] >> 32))
        left_hessian = np.float32(np.int32(histogram[entry]))
        right_gradient = gradient - left_gradient
        left_denominator = left_hessian + l2
        right_denominator = hessian - left_hessian + l2
        left_term = left_gradient * left_gradient * right_denominator
        right_term = right_gradient * right_gradient * left_denominator
        gain = (left_term + right_term) / (left_denominator * right_denominator) - node_score
        if is_constrained:
            # This has the sign of the right child's step minus the left child's.
            step_difference = left_gradient * right_denominator - right_gradient * left_denominator
            gain = np.float32(0) if constraints[entry] * step_difference < 0 else gain
        gains[entry] += gain


@jit_internal
def _partition_rows(buffers: BoostingBuffers, depth: int, bins: Any, last_left_bin: int) -> None:
    """Split every node at `depth` by `bins` (row_count,), into the next buffer of `row_indices` and `node_ranges`."""
    source = buffers.row_indices[depth & 1]
    target = buffers.row_indices[1 - (depth & 1)]
    node_ranges = buffers.node_ranges
    for node in range(1 << depth):
        start = np.uint64(node_ranges[node, 0])
        stop = np.uint64(node_ranges[node, 1])
        left_stop = start
        right_start = stop
        for index in range(start, stop):
            row = source[index]
            is_right = np.uint64(bins[row] > last_left_bin)
            # Write the row to both sides to avoid a branch. A later row overwrites the unused copy.
            target[left_stop] = row
            target[right_start - _ONE] = row
            left_stop += _ONE - is_right
            right_start -= is_right
        right_child = node + (1 << depth)
        node_ranges[node, 1] = left_stop
        node_ranges[right_child, 0] = left_stop
        node_ranges[right_child, 1] = stop
